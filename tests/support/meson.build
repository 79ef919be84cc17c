support_dep = declare_dependency(
  link_whole: static_library(
    'test-support',
    'allocations.cpp',
    'array.cpp',
    'definitions.cpp',
    'products.cpp',
    'session.cpp',
    'trial.cpp',
    '../../compiler/file/writer.cpp',
    dependencies: [catch2_dep, runtime_core_dep],
  ),
  dependencies: [catch2_dep, graphmill_dep, runtime_core_dep],
)
