onednn_loader = static_library(
  'onednn-loader',
  'loader.cpp',
  'rule.cpp',
  cpp_args: [version_define, '-DGMILL_ONEDNN_LIBRARY="libgraphmill-onednn@0@"'.format(library_ending)],
  include_directories: project_includes,
  gnu_symbol_visibility: 'hidden',
  build_by_default: false,
)

graphmill_onednn_dep = dependency('', required: false)

# oneDNN ships no pkg-config file. Only a build of it for OpenMP can be held to the calling thread.
wanted = get_option('onednn')
dnnl = cpp.find_library('dnnl', has_headers: 'oneapi/dnnl/dnnl.hpp', required: wanted)
if not dnnl.found()
  subdir_done()
endif
is_suitable = cpp.compiles(
  '''#include <oneapi/dnnl/dnnl_config.h>
  #include <oneapi/dnnl/dnnl_version.h>
  static_assert(DNNL_VERSION_MAJOR == 3 && DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP);''',
  name: 'oneDNN 3 for OpenMP',
)
if not wanted.require(is_suitable, error_message: 'the back end needs oneDNN 3, built for OpenMP').allowed()
  subdir_done()
endif

# The calls to OpenMP must reach the runtime that oneDNN uses, and the compiler may have another. Linux finds the right
# one as it loads the library, if none is linked.
is_linux = host_machine.system() == 'linux'
openmp = dependency('openmp').partial_dependency(compile_args: true, link_args: not is_linux)

graphmill_onednn = shared_library(
  'graphmill-onednn',
  'backend.cpp',
  'layer.cpp',
  'rule.cpp',
  cpp_args: version_define,
  include_directories: project_includes,
  dependencies: [dnnl, openmp],
  override_options: is_linux ? ['b_lundef=false'] : [],
  link_args: library_link_args,
  gnu_symbol_visibility: 'inlineshidden',
  version: meson.project_version(),
  soversion: library_soversion,
  install: true,
)

graphmill_onednn_dep = declare_dependency(link_with: graphmill_onednn, dependencies: graphmill_dep)
import('pkgconfig').generate(
  name: 'graphmill-onednn',
  description: 'The oneDNN back end of Graphmill',
  libraries: '-lgraphmill-onednn',
  requires: 'graphmill',
)
