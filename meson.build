project(
  'graphmill',
  'c',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.3',
  default_options: ['cpp_std=c++20', 'c_std=c11', 'optimization=2', 'debug=false', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
# Designated initialisers leave out the fields that keep their defaults.
add_project_arguments(cpp.get_supported_arguments('-Wno-missing-field-initializers'), language: 'cpp')
is_sanitized = get_option('b_sanitize') not in ['none', '']
if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

# A wheel holds no symbolic links, so there each library is loaded by its file's full name.
library_soversion = get_option('wheel') ? meson.project_version() : meson.project_version().split('.')[0]
library_ending = (host_machine.system() == 'darwin' ? '.@0@.dylib' : '.so.@0@').format(library_soversion)

public_includes = include_directories('runtime/include')
project_includes = [include_directories('.'), public_includes]

subdir('proto')
subdir('kernels')
subdir('runtime')
if get_option('compiler').allowed()
  subdir('compiler')
endif
subdir('tools')
if not meson.is_subproject()
  subdir('tests')
endif
