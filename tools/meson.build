if get_option('tools').disabled() or get_option('compiler').disabled()
  subdir_done()
endif

# The tools load the compiler and the back ends on need. Those are dependencies only so that the tools are built after
# them and can find them: the linker drops them, as none of their symbols is used.
tools_dep = declare_dependency(
  include_directories: project_includes,
  dependencies: [graphmill_dep, graphmill_compile_dep, graphmill_gpu_dep, graphmill_onednn_dep, dependency('dl')],
  link_with: static_library(
    'tools-common',
    'common/compiler.cpp',
    'common/device.cpp',
    'common/runner.cpp',
    'common/streamer.cpp',
    link_with: onednn_loader,
    include_directories: project_includes,
    cpp_args: [
      '-DGMILL_COMPILE_LIBRARY="libgraphmill-compile@0@"'.format(library_ending),
      '-DGMILL_GPU_LIBRARY="libgraphmill-gpu@0@"'.format(library_ending),
    ],
    gnu_symbol_visibility: 'hidden',
  ),
)
# Their own copy of the C++ library starts faster than the shared one, and cannot clash with that of a host.
tools_link_args = []
if not is_sanitized
  tools_link_args += cpp.get_supported_link_arguments('-static-libstdc++', '-static-libgcc', '-Wl,--exclude-libs,ALL')
endif
# From the package to the folder where meson-python puts the project's libraries.
wheel_rpath = '$ORIGIN/../.graphmill.mesonpy.libs'

subdir('python')
subdir('cli')
subdir('bench')
subdir('examples')
