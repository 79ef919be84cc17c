# A host that loads the libraries itself, and stands in for parts of the C library.
guest_hosts = []
if host_machine.system() == 'linux'
  guest_hosts += executable(
    'host',
    'host.c',
    'stand_ins.c',
    is_sanitized ? [] : 'allocator.c',
    c_args: '-D_GNU_SOURCE',
    include_directories: public_includes,
    dependencies: [dependency('threads'), dependency('dl')],
    export_dynamic: true,
  )
endif
