# Small hosts, which the tests beside them run.
api_hosts = [
  executable('live_bytes', 'live_bytes.cpp', dependencies: [graphmill_dep, runtime_core_dep]),
  executable('threads', 'threads.cpp', dependencies: [graphmill_dep, dependency('threads')]),
]

# These stand in for malloc, as a sanitizer does.
if host_machine.system() == 'linux' and not is_sanitized
  foreach host : ['real_time', 'real_time_stream']
    api_hosts += executable(
      host,
      host + '.c',
      'watch.c',
      c_args: '-D_GNU_SOURCE',
      dependencies: [graphmill_dep, dependency('threads'), dependency('dl')],
      link_args: '-Wl,-z,now',
    )
  endforeach
endif
