runtime_tests = executable(
  'runtime-tests',
  'execution.cpp',
  'file.cpp',
  'placement.cpp',
  'sizes.cpp',
  dependencies: support_dep,
)
test('runtime', runtime_tests, suite: 'runtime', timeout: 300)
