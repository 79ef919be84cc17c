fuzz_targets = {'graph': [graphmill_dep, runtime_core_dep]}
if is_variable('graphmill_compile_dep')
  fuzz_targets += {'model': graphmill_compile_dep}
endif

replayers = []
foreach name, needs : fuzz_targets
  sources = [name + '.cpp', 'exercise.cpp']
  common = {'include_directories': project_includes, 'dependencies': needs}
  replayers += executable('replay-' + name, sources, 'replay.cpp', kwargs: common)
  if get_option('fuzzers')
    sources += name == 'graph' ? 'graph_mutator.cpp' : []
    executable('fuzz-' + name, sources, link_args: '-fsanitize=fuzzer', kwargs: common)
  endif
endforeach
