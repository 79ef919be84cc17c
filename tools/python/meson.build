python = import('python').find_installation(pure: false, modules: ['nanobind', 'numpy'], required: get_option('python'))
if not python.found()
  subdir_done()
endif

# nanobind comes as sources inside its Python package.
nanobind_root = run_command(python, '-c', 'import nanobind; print(nanobind.__path__[0])', check: true).stdout().strip()
nanobind_headers = declare_dependency(
  compile_args: ['-isystem' + nanobind_root / 'include', '-isystem' + nanobind_root / 'ext/robin_map/include', '-DNDEBUG'],
  dependencies: python.dependency().as_system(),
)
nanobind_dep = declare_dependency(
  dependencies: nanobind_headers,
  link_with: static_library(
    'nanobind',
    nanobind_root / 'src/nb_combined.cpp',
    dependencies: nanobind_headers,
    cpp_args: '-fno-strict-aliasing',
    gnu_symbol_visibility: 'hidden',
    override_options: ['warning_level=0', 'werror=false'],
  ),
)
numpy_headers = run_command(python, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip()
numpy_dep = declare_dependency(compile_args: '-isystem' + numpy_headers)

module_sources = files('arrays.cpp', 'buffers.cpp', 'calls.cpp', 'context.cpp', 'module.cpp', 'signals.cpp', 'stream.cpp')
subdir('graphmill')
