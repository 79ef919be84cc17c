flatbuffers_dep = dependency('flatbuffers', include_type: 'system').partial_dependency(compile_args: true, includes: true)
xxhash_dep = dependency('libxxhash', include_type: 'system').partial_dependency(compile_args: true, includes: true)

graph_schema = custom_target(
  input: '../proto/graph.fbs',
  output: 'graph_generated.h',
  command: [find_program('flatc', native: true), '--cpp', '--cpp-std', 'c++17', '-o', '@OUTDIR@', '@INPUT@'],
)

configure_file(output: 'release.hpp', configuration: {'GMILL_RELEASE': meson.project_version().replace('.', ', ')})

# What the compiler needs too: operators and their shape rules, and enough to run them when it folds constants.
core_sources = files(
  'backends/delegate.cpp',
  'file/header.cpp',
  'file/reader.cpp',
  'file/weights_check.cpp',
  'graph/tensors.cpp',
  'ir/constraints.cpp',
  'ir/dim.cpp',
  'ir/dim_functions.cpp',
  'ir/dim_range.cpp',
  'ir/function.cpp',
  'ir/layout.cpp',
  'ir/op.cpp',
  'ir/program.cpp',
  'ir/stream_form.cpp',
  'ir/tensor_type.cpp',
  'memory.cpp',
  'ops/attention.cpp',
  'ops/bits.cpp',
  'ops/coded.cpp',
  'ops/control.cpp',
  'ops/conv.cpp',
  'ops/conv_product.cpp',
  'ops/conv_winograd.cpp',
  'ops/cumulative.cpp',
  'ops/dims.cpp',
  'ops/fft.cpp',
  'ops/gather.cpp',
  'ops/history.cpp',
  'ops/integer.cpp',
  'ops/integer_conv_step.cpp',
  'ops/lines.cpp',
  'ops/loop.cpp',
  'ops/map.cpp',
  'ops/matmul.cpp',
  'ops/movement.cpp',
  'ops/pool.cpp',
  'ops/recurrent.cpp',
  'ops/registry.cpp',
  'ops/scatter.cpp',
  'ops/search.cpp',
  'ops/unpack.cpp',
  'pages.cpp',
  'plan/arena.cpp',
  'plan/chain_plan.cpp',
  'plan/dim_program.cpp',
  'plan/in_place.cpp',
  'plan/placement.cpp',
  'plan/schedule.cpp',
  'run/chain.cpp',
  'run/constants.cpp',
  'run/evaluate.cpp',
  'run/executor.cpp',
  'run/executor_bounds.cpp',
  'run/executor_chains.cpp',
  'run/executor_checks.cpp',
  'run/executor_device.cpp',
  'steps/elementwise.cpp',
  'steps/epilogue.cpp',
  'steps/pack.cpp',
  'steps/patch.cpp',
  'steps/requantizer.cpp',
  'steps/slide.cpp',
  'steps/strips.cpp',
  'steps/weight_matrix.cpp',
  'steps/window_step.cpp',
  host_machine.system() == 'windows' ? 'system/windows.cpp' : 'system/posix.cpp',
  'threads/pool.cpp',
)

wide_hash = []
if host_machine.cpu_family() == 'x86_64'
  wide_hash += static_library('hash-avx2', 'file/hash_avx2.cpp', cpp_args: '-mavx2', dependencies: xxhash_dep, pic: true)
endif

runtime_core_dep = declare_dependency(
  link_with: static_library(
    'runtime-core',
    core_sources,
    graph_schema,
    link_with: wide_hash,
    dependencies: [baseline_kernels_dep, flatbuffers_dep, xsimd_dep, xxhash_dep],
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  ),
  sources: graph_schema,
  include_directories: include_directories('.'),
  dependencies: [baseline_kernels_dep, flatbuffers_dep, dependency('threads')],
)

# Libraries export the C API and nothing else, and bring their own C++ runtime: they then work beside any other.
library_link_args = cpp.get_supported_link_arguments(
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  '-Wl,--exclude-libs,ALL',
  '-Wl,--gc-sections',
  # Binding a function at its first call could stall a real-time thread.
  '-Wl,-z,now',
  # A host may unload it while threads of ours still run, and the C++ runtime would leak at each load.
  '-Wl,-z,nodelete',
)
if not is_sanitized
  library_link_args += cpp.get_supported_link_arguments('-static-libstdc++', '-static-libgcc')
endif

library_sources = files(
  'api/context.cpp',
  'api/graph.cpp',
  'api/library.cpp',
  'api/stream.cpp',
  'context/context.cpp',
  'context/streaming_context.cpp',
  'graph/graph.cpp',
  'graph/input_shapes.cpp',
  'graph/instance.cpp',
  'graph/instance_arguments.cpp',
  'graph/machine_choice.cpp',
  'graph/reload.cpp',
  'graph/step_descriptions.cpp',
  'streams/progress.cpp',
  'streams/push.cpp',
  'streams/snapshots.cpp',
  'streams/store.cpp',
  'streams/stream.cpp',
  'threads/queue.cpp',
)
version_define = '-DGMILL_VERSION="@0@"'.format(meson.project_version())

graphmill = shared_library(
  'graphmill',
  library_sources,
  cpp_args: version_define,
  dependencies: [runtime_core_dep, kernels_dep],
  link_args: library_link_args,
  gnu_symbol_visibility: 'inlineshidden',
  version: meson.project_version(),
  soversion: library_soversion,
  install: true,
)

graphmill_dep = declare_dependency(link_with: graphmill, include_directories: public_includes)

subdir('package')
subdir('backends/gpu')
subdir('backends/onednn')
