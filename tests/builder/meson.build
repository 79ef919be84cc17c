# Hosts may be stricter than the project is with itself.
strict = ['-pedantic', '-Wshadow', '-Wconversion', '-Wmissing-field-initializers']
builder_hosts = [
  executable('from_c', 'from_c.c', dependencies: graphmill_compile_dep, c_args: '-pedantic'),
  executable('from_cpp', 'from_cpp.cpp', dependencies: graphmill_compile_dep, cpp_args: strict),
]
test('C++ header', executable('handles', 'handles.cpp', dependencies: [graphmill_compile_dep, catch2_dep]), suite: 'builder')
