# The constant swizzles of 14.0 are wrong on AVX-512, and every reduction along a line uses them.
xsimd_dep = dependency('xsimd', version: '>=14.2', include_type: 'system')

kernel_sources = files(
  'cpu/bytes.cpp',
  'cpu/cast.cpp',
  'cpu/copy.cpp',
  'cpu/decode.cpp',
  'cpu/fft.cpp',
  'cpu/gemm.cpp',
  'cpu/half_gemm.cpp',
  'cpu/integer_depthwise.cpp',
  'cpu/integer_gemm.cpp',
  'cpu/map_other.cpp',
  'cpu/paired_gemm.cpp',
  'cpu/requantize.cpp',
  'cpu/table.cpp',
  'cpu/window.cpp',
  'cpu/winograd.cpp',
)

# These have long chains of arithmetic, which GCC interleaves on x86 only when asked. Asked in the others, it would
# spill their register tiles.
chain_sources = files('cpu/cell.cpp', 'cpu/lines.cpp', 'cpu/map_float.cpp')
chain_flags = cpp.get_id() == 'gcc' ? ['-fschedule-insns', '-fsched-pressure'] : []

# namespace: [name, flags]. Extensions have only the kernels that gain from them.
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c']
  avx512_flags = avx2_flags + ['-mavx512f', '-mavx512cd', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  instruction_sets = {
    'baseline': ['sse4.2', ['-msse4.2']],
    'avx2': ['avx2', avx2_flags],
    'avx2_vnni': ['', avx2_flags + ['-mavxvnni']],
    'avx512': ['avx512', avx512_flags],
    'avx512_vnni': ['', avx512_flags + ['-mavx512vnni']],
  }
elif host_machine.cpu_family() == 'aarch64'
  # Every Mac has the dot products.
  dot_flags = host_machine.system() == 'darwin' ? [] : ['-march=armv8.2-a+dotprod']
  instruction_sets = {'baseline': ['neon', []], 'neon_dot': ['', dot_flags]}
else
  error('Graphmill has kernels for x86-64 and AArch64 only')
endif

# A multiply-add is fused only where the source says so. Otherwise the same element could round differently in a
# loop's body and in its tail, and so depend on how work is split.
kernel_flags = ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']
# GCC's own AVX-512 headers trip these.
kernel_flags += cpp.get_supported_arguments('-Wno-maybe-uninitialized', '-Wno-uninitialized')
if is_sanitized
  # Guarding every temporary vector keeps them all out of registers, and takes minutes to compile. Accesses to operands
  # are still checked, and so is arithmetic.
  kernel_flags += cpp.get_supported_arguments(
    '-fno-sanitize=null,alignment,object-size,pointer-overflow,vptr',
    '-fno-sanitize-address-use-after-scope',
  )
endif
if get_option('fuzzers')
  # Their comparisons are loop counters, which teach a fuzzer nothing.
  kernel_flags += '-fno-sanitize-coverage=trace-cmp'
endif

kernel_libraries = {}
foreach namespace, isa : instruction_sets
  flags = isa[1] + kernel_flags + [
    '-DGMILL_ISA=' + namespace,
    '-DGMILL_ISA_NAME="@0@"'.format(isa[0]),
    '-Dxsimd=xsimd_' + namespace,
  ]
  # ThreadSanitizer does not see accesses that are wider than 16 bytes, so its tests run on the baseline.
  if get_option('b_sanitize') == 'thread' and namespace != 'baseline'
    flags += '-fno-sanitize=thread'
  endif
  common = {
    'dependencies': xsimd_dep,
    'include_directories': project_includes,
    'gnu_symbol_visibility': 'inlineshidden',
    'pic': true,
  }
  sources = files('cpu/integer_depthwise.cpp', 'cpu/integer_gemm.cpp')
  if host_machine.cpu_family() == 'x86_64'
    sources += files('cpu/half_gemm.cpp')
  endif
  parts = []
  if isa[0] != ''
    sources = kernel_sources
    parts += static_library('chains-' + namespace, chain_sources, cpp_args: flags + chain_flags, kwargs: common)
  endif
  kernel_libraries += {
    namespace: static_library('kernels-' + namespace, sources, cpp_args: flags, link_whole: parts, kwargs: common),
  }
endforeach

baseline_kernels_dep = declare_dependency(
  link_with: static_library(
    'kernels-fixed',
    'baseline.cpp',
    link_with: kernel_libraries['baseline'],
    include_directories: project_includes,
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  ),
  include_directories: project_includes,
)

all_kernel_libraries = []
foreach namespace, library : kernel_libraries
  all_kernel_libraries += library
endforeach

kernels_dep = declare_dependency(
  link_with: static_library(
    'kernels',
    'select.cpp',
    link_with: all_kernel_libraries,
    dependencies: [xsimd_dep, baseline_kernels_dep],
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  ),
  dependencies: baseline_kernels_dep,
)
