replayers = []
if not is_variable('command')
  subdir_done()
endif

# name: [sources, mutator]
fuzz_targets = {
  'graph': [['graph.cpp'], ['graph_mutator.cpp']],
  'onnx': [['onnx.cpp'], ['wire_mutator.cpp']],
  'package': [['package.cpp'], ['wire_mutator.cpp']],
  'mil': [['mil.cpp'], ['wire_mutator.cpp']],
  'tensor': [['tensor.cpp'], []],
  'calls': [['calls.cpp', 'builder_calls.cpp', 'runtime_calls.cpp'], ['calls_mutator.cpp']],
}
fuzz_settings = {
  'include_directories': project_includes,
  'dependencies': [graphmill_compile_dep, runtime_core_dep, protobuf_dep],
  # Coverage of the harness would only mislead the fuzzer.
  'cpp_args': get_option('fuzzers') ? '-fno-sanitize=fuzzer-no-link' : [],
}
harness = static_library('fuzz-harness', 'compiling.cpp', 'exercise.cpp', 'wire.cpp', kwargs: fuzz_settings)

foreach name, sources : fuzz_targets
  settings = fuzz_settings
  if name == 'tensor'
    settings += {
      'dependencies': command_dependencies,
      'objects': command.extract_objects('array.cpp', 'array_files.cpp', 'image.cpp', 'npy.cpp', 'sound.cpp'),
    }
  endif
  target = static_library('fuzz-' + name + '-target', sources[0], kwargs: settings)
  settings += {'objects': [], 'link_whole': target, 'link_with': harness}
  replayers += executable('replay-' + name, 'replay.cpp', kwargs: settings)
  if get_option('fuzzers')
    executable('fuzz-' + name, sources[1], link_args: '-fsanitize=fuzzer', kwargs: settings)
  endif
endforeach
