# `./dev test --aarch64` provides the headers.
catch2_dep = declare_dependency(
  link_with: static_library(
    'catch2-main',
    configure_file(input: 'catch.hpp', output: 'main.cpp', copy: true),
    cpp_args: ['-DCATCH_CONFIG_MAIN', '-w'],
    override_options: ['optimization=0'],
  ),
  include_directories: project_includes,
)
