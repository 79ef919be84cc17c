alias_target(
  'timer',
  shared_module(
    'timer',
    'method/timer.cpp',
    # It measures the machine that builds it.
    cpp_args: ['-march=native', '-ffp-contract=fast'],
    build_by_default: false,
  ),
  shared_module('overhead', 'suites/overhead.cpp', dependencies: graphmill_dep, build_by_default: false),
  executable(
    'start_up',
    'suites/start_up.c',
    c_args: '-D_POSIX_C_SOURCE=200809L',
    include_directories: public_includes,
    dependencies: dependency('dl'),
    build_by_default: false,
  ),
)
