if is_sanitized
  executable('python', 'python.c', dependencies: python.dependency(embed: true).as_system(), export_dynamic: true)
endif
