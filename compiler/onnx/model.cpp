#include "compiler/onnx/model.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "compiler/import/external_data.hpp"
#include "compiler/onnx/parse.hpp"
#include "runtime/memory.hpp"

namespace gmill::onnx {
namespace {

SharedBytes owning(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {std::as_bytes(std::span(*owner)), owner};
}

// The low bytes of each number. Small types are stored one element to a number.
template <class Field>
std::string low_bytes(Field& field, size_t width) {
  const Field numbers = std::move(field);
  width = std::min(width, sizeof(typename Field::value_type));
  std::string bytes(numbers.size() * width, 0);
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return bytes;
}

std::string inline_bytes(wire::Tensor& tensor, size_t width) {
  if (tensor.float_data_size() > 0) return low_bytes(*tensor.mutable_float_data(), width);
  if (tensor.double_data_size() > 0) return low_bytes(*tensor.mutable_double_data(), width);
  if (tensor.int32_data_size() > 0) return low_bytes(*tensor.mutable_int32_data(), width);
  if (tensor.int64_data_size() > 0) return low_bytes(*tensor.mutable_int64_data(), width);
  if (tensor.uint64_data_size() > 0) return low_bytes(*tensor.mutable_uint64_data(), width);
  return std::move(*tensor.mutable_raw_data());
}

std::string unpacked(std::span<const std::byte> packed, int64_t count, const ElementInfo& element) {
  const int bits = element.narrow_bits, sign = element.dtype == DType::I8 ? 1 << (bits - 1) : 0;
  std::string codes(count, 0);
  for (int64_t i = 0; i < count; ++i) {
    const int code = (std::to_integer<int>(packed[i * bits / 8]) >> (i * bits % 8)) & ((1 << bits) - 1);
    codes[i] = static_cast<char>((code ^ sign) - sign);
  }
  return codes;
}

TensorType type_of(DType dtype, const auto& dims, const std::string& name) {
  const Shape shape(dims.begin(), dims.end());
  const auto is_valid = [](int64_t size) { return size >= 0; };
  expect(std::ranges::all_of(dims, is_valid), "the tensor '", name, "' has the shape ", shape);
  return {dtype, shape};
}

std::shared_ptr<const Weight> to_weight(const TensorType& type, const SharedBytes& data) {
  return std::make_shared<Weight>(Weight{type, data.bytes, data.owner});
}

std::string standard_domain_as_empty(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets read_opsets(const auto& imports) {
  Opsets opsets;
  for (const wire::Opset& opset : imports) opsets[standard_domain_as_empty(opset.domain())] = opset.version();
  return opsets;
}

Port read_port(const wire::ValueInfo& value) {
  Port port{.name = value.name()};
  if (!value.type().has_tensor_type()) return port;
  const wire::Type::TensorType& type = value.type().tensor_type();
  port.element = static_cast<ElementType>(type.elem_type());
  if (!type.has_shape()) return port;
  Integers& shape = port.shape.emplace();
  for (const wire::Type::Dimension& dim : type.shape().dim()) {
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : Port::dynamic);
  }
  return port;
}

// Takes the weights out of the messages that it reads.
class Reader {
 public:
  explicit Reader(const std::string& path) : external_(path, "external data") {}

  Graph read(wire::Graph& message) {
    Graph graph;
    for (const wire::ValueInfo& input : message.input()) graph.inputs.push_back(read_port(input));
    for (const wire::ValueInfo& output : message.output()) graph.outputs.push_back(read_port(output));
    for (wire::Tensor& tensor : *message.mutable_initializer()) graph.initializers[tensor.name()] = read(tensor);
    for (wire::SparseTensor& tensor : *message.mutable_sparse_initializer()) {
      graph.initializers[tensor.values().name()] = read(tensor);
    }
    for (wire::Node& node : *message.mutable_node()) graph.nodes.push_back(read(node));
    return graph;
  }

  Definition read(wire::Function& message) {
    Definition definition{.opsets = read_opsets(message.opset_import())};
    for (const std::string& name : message.input()) definition.graph.inputs.push_back({name});
    for (const std::string& name : message.output()) definition.graph.outputs.push_back({name});
    for (wire::Node& node : *message.mutable_node()) definition.graph.nodes.push_back(read(node));
    for (wire::Attribute& attribute : *message.mutable_attribute_proto())
      definition.defaults.push_back(read(attribute));
    return definition;
  }

  Constant read(wire::Tensor& message) {
    const auto code = static_cast<ElementType>(message.data_type());
    const ElementInfo element = info(code);
    if (!element.dtype) return {code};
    const TensorType type = type_of(*element.dtype, message.dims(), message.name());
    const int64_t held = byte_size(type).value(), width = size_of(type.dtype);
    const int64_t stored = element.narrow_bits > 0 ? ceil_div(Dim(held), Dim(8 / element.narrow_bits)).value() : held;
    SharedBytes data =
        message.data_location() == 1 ? read_external(message, stored) : owning(inline_bytes(message, width));
    expect(std::ssize(data.bytes) == stored, "the tensor '", message.name(), "' of ", type, " needs ", stored,
           " bytes, but has ", data.bytes.size());
    if (element.narrow_bits > 0) data = owning(unpacked(data.bytes, held, element));
    if (std::bit_cast<std::uintptr_t>(data.bytes.data()) % width != 0) data = owning(std::string(as_text(data.bytes)));
    return {code, to_weight(type, data)};
  }

 private:
  Node read(wire::Node& message) {
    Node node{.name = message.name().empty() && message.output_size() > 0 ? message.output(0) : message.name(),
              .domain = standard_domain_as_empty(message.domain()),
              .type = message.op_type(),
              .overload = message.overload(),
              .inputs = {message.input().begin(), message.input().end()},
              .outputs = {message.output().begin(), message.output().end()}};
    for (wire::Attribute& attribute : *message.mutable_attribute()) node.attributes.push_back(read(attribute));
    return node;
  }

  Attribute read(wire::Attribute& message) {
    Attribute attribute{.name = message.name(),
                        .reference = message.ref_attr_name(),
                        .integers = {message.ints().begin(), message.ints().end()},
                        .floats = {message.floats().begin(), message.floats().end()},
                        .strings = {message.strings().begin(), message.strings().end()}};
    // Writers that use proto3 leave out a zero, and the oldest leave out the type.
    if (message.has_i() || message.type() == wire::Attribute::INT) attribute.integers.push_back(message.i());
    if (message.has_f() || message.type() == wire::Attribute::FLOAT) attribute.floats.push_back(message.f());
    if (message.has_s() || message.type() == wire::Attribute::STRING) attribute.strings.push_back(message.s());
    if (message.has_t()) attribute.tensor = read(*message.mutable_t());
    if (message.has_sparse_tensor()) attribute.tensor = read(*message.mutable_sparse_tensor());
    if (message.has_g()) attribute.graph = std::make_shared<Graph>(read(*message.mutable_g()));
    return attribute;
  }

  SharedBytes read_external(const wire::Tensor& message, int64_t length) {
    std::string location;
    std::uint64_t offset = 0;
    for (const wire::Tensor::Entry& entry : message.external_data()) {
      const std::string& text = entry.value();
      if (entry.key() == "location") location = text;
      if (entry.key() != "offset") continue;
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), offset);
      expect(error == std::errc() && *end == 0, "the tensor '", message.name(), "' has the offset '", text, "'");
    }
    return external_.read(location, offset, length);
  }

  Constant read(wire::SparseTensor& message) {
    const std::string& name = message.values().name();
    const Constant values = read(*message.mutable_values()), indices = read(*message.mutable_indices());
    if (!values.weight) return {values.element};
    expect(indices.element == ElementType::Int64, "the sparse tensor '", name, "' needs int64 indices");
    const TensorType type = type_of(values.weight->type.dtype, message.dims(), name);
    const int64_t width = size_of(type.dtype), count = std::ssize(values.weight->bytes) / width;
    const std::span<const int64_t> coordinates = indices.weight->elements<int64_t>();
    // Each index is a row of coordinates, or one position among all the elements.
    const Shape limits = indices.weight->type.rank() == 2 ? type.shape : Shape{element_count(type.shape)};
    expect(coordinates.size() == count * limits.size(), "the sparse tensor '", name, "' needs an index for each value");
    const int64_t size = byte_size(type).value();
    const auto block = std::make_shared<Block>(size);
    const std::span dense = block->bytes().first(size);
    std::ranges::fill(dense, std::byte{});
    for (int64_t i = 0, next = 0; i < count; ++i) {
      int64_t position = 0;
      for (const Dim& limit : limits) {
        const int64_t coordinate = coordinates[next++];
        expect(0 <= coordinate && coordinate < limit.value(), "the sparse tensor '", name,
               "' has an index out of range");
        position = position * limit.value() + coordinate;
      }
      std::memcpy(&dense[position * width], &values.weight->bytes[i * width], width);
    }
    return {values.element, to_weight(type, {dense, block})};
  }

  ExternalData external_;
};

}  // namespace

Model read_model(const std::string& path, std::span<const std::byte> bytes) {
  const auto owner = parse_model(path, bytes);
  wire::Model& message = *owner;
  Reader reader(path);
  Model model{.graph = reader.read(*message.mutable_graph()), .opsets = read_opsets(message.opset_import())};
  for (wire::Function& function : *message.mutable_functions()) {
    Definition definition = reader.read(function);
    definition.opsets.insert(model.opsets.begin(), model.opsets.end());
    model.definitions[{standard_domain_as_empty(function.domain()), function.name(), function.overload()}] =
        std::move(definition);
  }
  return model;
}

std::pair<std::string, std::shared_ptr<const Weight>> read_tensor(std::span<const std::byte> bytes) {
  const auto owner = parse_tensor(bytes);
  wire::Tensor& message = *owner;
  const Constant tensor = Reader("").read(message);
  if (!tensor.weight) to_dtype(tensor.element);
  return {message.name(), tensor.weight};
}

}  // namespace gmill::onnx
