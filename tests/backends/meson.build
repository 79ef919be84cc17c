if graphmill_onednn_dep.found()
  test(
    'onednn',
    executable('onednn-tests', 'onednn.cpp', dependencies: [support_dep, graphmill_onednn_dep]),
    suite: 'backends',
    timeout: 300,
  )
endif
