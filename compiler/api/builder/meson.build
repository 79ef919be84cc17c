builder_api_sources = files(
  'constants.cpp',
  'elementwise.cpp',
  'functions.cpp',
  'handles.cpp',
  'indexing.cpp',
  'layers.cpp',
  'lines.cpp',
  'shapes.cpp',
  'stream_axes.cpp',
)
