#include "compiler/onnx/element_type.hpp"

#include "runtime/error.hpp"

namespace gmill::onnx {

ElementInfo info(ElementType type) {
  static constexpr ElementInfo by_code[] = {
      {"an undefined type"},
      {"float32", DType::F32},
      {"uint8", DType::U8},
      {"int8", DType::I8},
      {"uint16", DType::U16},
      {"int16", DType::I16},
      {"int32", DType::I32},
      {"int64", DType::I64},
      {"string"},
      {"bool", DType::Bool},
      {"float16", DType::F16},
      {"float64", DType::F64},
      {"uint32", DType::U32},
      {"uint64", DType::U64},
      {"complex64"},
      {"complex128"},
      {"bfloat16", DType::BF16},
      {"float8e4m3fn"},
      {"float8e4m3fnuz"},
      {"float8e5m2"},
      {"float8e5m2fnuz"},
      {"uint4", DType::U8, 4},
      {"int4", DType::I8, 4},
      {"float4e2m1"},
      {"float8e8m0"},
      {"uint2", DType::U8, 2},
      {"int2", DType::I8, 2},
      {"float6e2m3"},
      {"float6e3m2"},
  };
  const auto code = static_cast<size_t>(type);
  return code < std::size(by_code) ? by_code[code] : ElementInfo{};
}

DType to_dtype(ElementType type) {
  const ElementInfo element = info(type);
  if (!element.dtype || element.narrow_bits > 0) {
    fail(GMILL_UNSUPPORTED, "tensors of ", element.name, " are not supported");
  }
  return *element.dtype;
}

}  // namespace gmill::onnx
