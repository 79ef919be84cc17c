stored_tests = executable(
  'stored-tests',
  'coverage.cpp',
  'replay.cpp',
  cpp_args: '-DGMILL_STORED_FOLDER="@0@"'.format(meson.current_source_dir() / 'files'),
  dependencies: support_dep,
)
test('stored files', stored_tests, suite: 'stored', timeout: 300)
