amplifier_example = executable('amplifier', 'amplifier.c', dependencies: graphmill_dep)
