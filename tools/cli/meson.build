if get_option('wheel')
  command_dir = python.get_install_dir() / 'graphmill'
  command_rpath = wheel_rpath
else
  command_dir = get_option('bindir')
  command_rpath = '$ORIGIN' / import('fs').relative_to(
    get_option('prefix') / get_option('libdir'),
    get_option('prefix') / command_dir,
  )
endif

command_dependencies = [
  tools_dep,
  dependency('CLI11', version: '>=2.6', include_type: 'system'),
  dependency('libexif', include_type: 'system'),
  dependency('libpng', include_type: 'system'),
  dependency('libturbojpeg', version: '>=3', include_type: 'system'),
  dependency('miniz', include_type: 'system'),
  dependency('nlohmann_json', include_type: 'system'),
  dependency('threads'),
  dependency('sndfile', include_type: 'system'),
]

command = executable(
  'graphmill',
  'array.cpp',
  'array_files.cpp',
  'bench.cpp',
  'c_source.cpp',
  'call.cpp',
  'check.cpp',
  'compile.cpp',
  'difference.cpp',
  'divergence.cpp',
  'drawing.cpp',
  'frames.cpp',
  'image.cpp',
  'inspect.cpp',
  'main.cpp',
  'media.cpp',
  'npy.cpp',
  'output.cpp',
  'progress.cpp',
  'run.cpp',
  'sound.cpp',
  'source.cpp',
  'stream.cpp',
  'streaming_advice.cpp',
  'syntax.cpp',
  'text.cpp',
  dependencies: command_dependencies,
  link_args: tools_link_args,
  # Its time goes to the libraries, and optimising the option parser would double the time to build it.
  override_options: ['optimization=1'],
  install: true,
  install_dir: command_dir,
  install_rpath: command_rpath,
)
