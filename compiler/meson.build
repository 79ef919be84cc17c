builder_sources = files(
  'builder/affine.cpp',
  'builder/bodies.cpp',
  'builder/builder.cpp',
  'builder/canonical.cpp',
  'builder/constants.cpp',
  'builder/elementwise.cpp',
  'builder/functions.cpp',
  'builder/movement.cpp',
  'builder/symbolic.cpp',
)

pass_sources = files(
  'passes/activations.cpp',
  'passes/algebra.cpp',
  'passes/attention.cpp',
  'passes/bilinear.cpp',
  'passes/coded_weights.cpp',
  'passes/codes.cpp',
  'passes/compressed_tables.cpp',
  'passes/concats.cpp',
  'passes/fusion.cpp',
  'passes/lines.cpp',
  'passes/long_filters.cpp',
  'passes/narrow.cpp',
  'passes/optimize.cpp',
  'passes/pools.cpp',
  'passes/products.cpp',
  'passes/recurrences.cpp',
  'passes/reloadable.cpp',
  'passes/rewriter.cpp',
  'passes/scatters.cpp',
  'passes/selections.cpp',
  'passes/shapes.cpp',
  'passes/siblings.cpp',
  'passes/storage.cpp',
  'passes/symmetry.cpp',
  'passes/tables.cpp',
  'passes/views.cpp',
  'passes/weights.cpp',
  'passes/windows.cpp',
)

streaming_sources = files(
  'streaming/attention.cpp',
  'streaming/derive.cpp',
  'streaming/diagonals.cpp',
  'streaming/movement.cpp',
  'streaming/periodic.cpp',
  'streaming/scans.cpp',
  'streaming/sizes.cpp',
  'streaming/states.cpp',
  'streaming/step.cpp',
  'streaming/streaming.cpp',
  'streaming/timelines.cpp',
)

subdir('api/builder')
subdir('coreml')
subdir('lower')
subdir('onnx')

graphmill_compile = shared_library(
  'graphmill-compile',
  'api/compile.cpp',
  'api/graph_layers.cpp',
  'api/model.cpp',
  'compile.cpp',
  'file/writer.cpp',
  'import/external_data.cpp',
  'import/ports.cpp',
  builder_sources,
  pass_sources,
  streaming_sources,
  lower_sources,
  coreml_sources,
  onnx_sources,
  builder_api_sources,
  dependencies: [graphmill_dep, runtime_core_dep, coreml_deps, onnx_deps],
  gnu_symbol_visibility: 'inlineshidden',
  link_args: cpp.get_supported_link_arguments(
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,-z,nodelete',
  ),
  link_depends: 'exports.map',
  version: meson.project_version(),
  soversion: library_soversion,
  install: true,
)

graphmill_compile_dep = declare_dependency(link_with: graphmill_compile, dependencies: graphmill_dep)
meson.override_dependency('graphmill-compile', graphmill_compile_dep)
import('pkgconfig').generate(
  name: 'graphmill-compile',
  description: 'Compiles neural networks to graph files',
  libraries: '-lgraphmill-compile',
  requires: 'graphmill',
)
