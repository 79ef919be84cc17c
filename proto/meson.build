if get_option('compiler').allowed()
  protobuf_dep = dependency('protobuf-lite', include_type: 'system')
  protoc = find_program('protoc')

  onnx_schema = custom_target(
    input: 'onnx.proto',
    output: ['onnx.pb.cc', 'onnx.pb.h'],
    command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
  )
endif
