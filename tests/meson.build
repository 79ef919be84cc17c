if get_option('tests').disabled()
  subdir_done()
endif

if meson.is_cross_build()
  subdir('cross')
else
  subdir('fuzz')
  catch2_dep = dependency('catch2-with-main', version: '>=3.5', include_type: 'system', required: get_option('tests'))
endif
if not catch2_dep.found()
  subdir_done()
endif

subdir('support')
subdir('kernels')
subdir('runtime')
subdir('stored')
subdir('backends')

if is_variable('python_package')
  subdir('api')
  subdir('builder')
  subdir('host')
  subdir('sanitizers')
  pytest = import('python').find_installation(modules: ['pytest', 'onnxruntime'], required: get_option('tests'))
  if pytest.found()
    test(
      'pytest',
      pytest,
      args: ['-m', 'pytest'],
      workdir: meson.project_source_root(),
      env: {'GRAPHMILL_BUILD': meson.project_build_root()},
      depends: [python_package, command, api_hosts, amplifier_example, builder_hosts, guest_hosts, replayers],
      suite: 'python',
      timeout: 0,
    )
  endif
endif
