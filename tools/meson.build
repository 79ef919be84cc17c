if get_option('tools').disabled() or get_option('compiler').disabled()
  subdir_done()
endif

# The tools load the compiler on need. It is a dependency only so that they are built after it and can find it: the
# linker drops it, as no symbol of it is used.
tools_dep = declare_dependency(
  include_directories: project_includes,
  dependencies: [graphmill_dep, graphmill_compile_dep, dependency('dl')],
  link_with: static_library(
    'tools-common',
    'common/compiler.cpp',
    'common/runner.cpp',
    include_directories: project_includes,
    cpp_args: '-DGMILL_COMPILE_LIBRARY="libgraphmill-compile.so.@0@"'.format(library_soversion),
    gnu_symbol_visibility: 'hidden',
  ),
)
# Their own copy of the C++ library starts faster than the shared one, and cannot clash with that of a host.
tools_link_args = cpp.get_supported_link_arguments('-static-libstdc++', '-static-libgcc', '-Wl,--exclude-libs,ALL')
# From the package to the folder where meson-python puts the project's libraries.
wheel_rpath = '$ORIGIN/../.graphmill.mesonpy.libs'

subdir('python')
subdir('cli')
subdir('bench')
