# It replaces glibc's allocator, as a sanitizer would too.
api_hosts = []
if host_machine.system() == 'linux' and get_option('b_sanitize') in ['none', '']
  api_hosts += executable(
    'real_time',
    'real_time.c',
    dependencies: [graphmill_dep, dependency('threads'), dependency('dl')],
    link_args: '-Wl,-z,now',
  )
endif
