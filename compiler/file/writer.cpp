#include "compiler/file/writer.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>

#include "graph_generated.h"
#include "runtime/file/header.hpp"
#include "runtime/ir/declarations.hpp"
#include "runtime/ir/stream_form.hpp"
#include "runtime/memory.hpp"

namespace gmill {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

auto each(const auto& items, auto&& convert) {
  std::vector<std::decay_t<decltype(convert(*items.begin()))>> all;
  all.reserve(items.size());
  for (const auto& item : items) all.push_back(convert(item));
  return all;
}

class WeightTable {
 public:
  std::vector<std::shared_ptr<const Weight>> stored;
  std::uint64_t size = 0;

  // Reloading overwrites it, so it shares its bytes with no other.
  void keep_apart(const Weight* weight) { apart_[weight] = std::nullopt; }

  std::uint32_t index_of(const std::shared_ptr<const Weight>& weight) {
    if (const auto apart = apart_.find(weight.get()); apart != apart_.end()) {
      if (!apart->second) apart->second = add_entry(*weight, store(weight));
      return *apart->second;
    }
    std::vector<std::uint32_t>& alike = by_checksum_[checksum(weight->bytes)];
    std::optional<std::uint64_t> offset;
    for (const std::uint32_t index : alike) {
      const auto& [other, other_offset] = entries_[index];
      if (!std::ranges::equal(other->bytes, weight->bytes)) continue;
      if (other->type == weight->type) return index;
      offset = other_offset;
    }
    return alike.emplace_back(add_entry(*weight, offset ? *offset : store(weight)));
  }

  auto write(FlatBufferBuilder& out) const {
    return out.CreateVector(each(entries_, [&](const auto& entry) {
      const auto& [type, bytes, owner] = *entry.first;
      const auto shape = out.CreateVector(each(type.shape, [](const Dim& size) { return size.value(); }));
      return file::CreateWeight(out, std::uint8_t(type.dtype), std::uint8_t(type.storage), shape, entry.second,
                                bytes.size());
    }));
  }

 private:
  std::uint64_t store(const std::shared_ptr<const Weight>& weight) {
    stored.push_back(weight);
    return std::exchange(size, size + round_up(std::ssize(weight->bytes), alignment));
  }

  std::uint32_t add_entry(const Weight& weight, std::uint64_t offset) {
    entries_.emplace_back(&weight, offset);
    return entries_.size() - 1;
  }

  std::map<const Weight*, std::optional<std::uint32_t>> apart_;
  std::vector<std::pair<const Weight*, std::uint64_t>> entries_;
  std::map<std::uint64_t, std::vector<std::uint32_t>> by_checksum_;
};

// Each call that adds to the buffer is a statement of its own, since the order of arguments varies with the compiler.
class FunctionWriter {
 public:
  FunctionWriter(FlatBufferBuilder& out, WeightTable& weights, bool debug_info)
      : out_(out), weights_(weights), debug_info_(debug_info) {}

  Offset<file::Function> write(const Function& function) {
    const auto stream = function.stream ? FunctionWriter(out_, weights_, debug_info_).write(*function.stream) : 0;
    add_body(function);
    const auto name = out_.CreateString(function.name);
    const auto symbols = out_.CreateVector(symbols_);
    const auto dims = out_.CreateVectorOfStructs(dims_);
    const Declarations declared = function.declared ? *function.declared : Declarations{};
    const auto choices =
        list(each(declared.shapes, [&](const auto& entry) { return write(entry.first, entry.second); }));
    const auto labels = list(each(declared.class_labels, [&](const auto& label) { return out_.CreateString(label); }));
    const auto images = list(each(declared.images, [&](const auto& entry) {
      return file::CreateImage(out_, out_.CreateString(entry.first), entry.second);
    }));
    return file::CreateFunction(out_, name, symbols, dims, out_.CreateVector(bodies_), stream, choices, labels, images);
  }

 private:
  Offset<file::ShapeChoices> write(const std::string& input, const ShapeChoices& choices) {
    std::vector<int64_t> sizes;
    for (const auto& shape : choices.listed) sizes.insert(sizes.end(), shape.begin(), shape.end());
    const auto usual = list(choices.usual);
    const auto listed = list(sizes);
    return file::CreateShapeChoices(out_, out_.CreateString(input), usual, listed);
  }

  Offset<file::Stream> write(const StreamForm& form) {
    const auto states = out_.CreateVector(each(form.states, [&](const State& state) {
      const auto initial = out_.CreateVector(add_dims(state.initial));
      return file::CreateState(out_, initial, out_.CreateVector(add_dims(state.largest)));
    }));
    const auto timings = list(each(form.timings, [&](const Timing& timing) {
      const auto& [axis, frames_out, frames_in, delay, lookahead, receptive_field] = timing;
      return file::CreateTiming(out_, axis, frames_out, frames_in, delay, lookahead, receptive_field);
    }));
    const auto counters = out_.CreateVectorOfStructs(each(form.counters, [&](const Counter& counter) {
      return file::Counter{add_dim(counter.symbol), add_dim(counter.next)};
    }));
    const auto definitions = out_.CreateVectorOfStructs(each(form.definitions, [&](const Definition& definition) {
      return file::Definition{add_dim(definition.symbol), add_dim(definition.value), add_dim(definition.bound)};
    }));
    const auto time_axes = list(form.time_axes);
    const std::uint32_t capacity = add_dim(form.capacity), flushing = add_dim(form.flushing);
    return file::CreateStream(out_, write(form.step), states, capacity, time_axes, timings, flushing, counters,
                              definitions);
  }

  // An empty list is left out.
  template <class T>
  Offset<flatbuffers::Vector<T>> list(const std::vector<T>& items) {
    return items.empty() ? 0 : out_.CreateVector(items);
  }

  std::uint32_t add_dim(const Dim& dim) {
    if (const auto known = dim_indices_.find(dim); known != dim_indices_.end()) return known->second;
    const auto [op, left, right] = dim.parts();
    int64_t a = dim.constant().value_or(0);
    std::uint32_t b = 0;
    if (const auto symbol = dim.symbol()) {
      a = std::ssize(symbols_);
      symbols_.push_back(
          file::CreateSymbol(out_, out_.CreateString(symbol->name), symbol->range.min, symbol->range.max));
    } else if (op != DimOp::Constant) {
      a = add_dim(left);
      b = add_dim(right);
    }
    dims_.emplace_back(a, b, static_cast<std::uint8_t>(op));
    return dim_indices_[dim] = dims_.size() - 1;
  }

  std::vector<std::uint32_t> add_dims(const Shape& shape) {
    return each(shape, [&](const Dim& dim) { return add_dim(dim); });
  }

  Offset<file::Attribute> write(const Attribute& attribute) {
    const auto bodies = list(each(attribute.bodies, [&](const Body& body) { return add_body(*body); }));
    const auto dims = list(add_dims(attribute.dims));
    const auto numbers = list(attribute.numbers);
    return file::CreateAttribute(out_, out_.CreateSharedString(attribute.name), numbers, dims, bodies);
  }

  std::uint32_t add_body(const Function& function) {
    std::vector<int32_t> numbers(function.values.size(), -1);
    int32_t count = 0;
    std::vector<std::uint32_t> weights;
    for (const Input& input : function.inputs) numbers[input.value] = count++;
    const auto number_weight = [&](ValueId value) {
      if (!function.values[value].weight || numbers[value] >= 0) return;
      numbers[value] = count++;
      weights.push_back(weights_.index_of(function.values[value].weight));
    };
    // In the order of use, so that a run reads the file from start to end.
    for (const Node& node : function.nodes) std::ranges::for_each(node.inputs, number_weight);
    for (const Output& output : function.outputs) number_weight(output.value);
    for (const Input& input : function.inputs) number_weight(input.update.value_or(input.value));
    for (const Node& node : function.nodes) {
      for (const ValueId value : node.outputs) numbers[value] = count++;
    }

    const auto inputs = out_.CreateVector(each(function.inputs, [&](const Input& input) {
      const TensorType& type = function.type(input.value);
      const auto shape = out_.CreateVector(add_dims(type.shape));
      return file::CreateInput(out_, out_.CreateString(input.name), static_cast<std::uint8_t>(type.dtype), shape,
                               input.update ? numbers[*input.update] : -1);
    }));
    const auto nodes = out_.CreateVector(each(function.nodes, [&](const Node& node) {
      const auto attributes =
          list(each(node.op.attributes(), [&](const Attribute& attribute) { return write(attribute); }));
      const auto operands = list(each(node.inputs, [&](ValueId value) { return numbers[value]; }));
      const auto sources = !debug_info_ ? 0 : list(each(node.sources, [&](const std::string& name) {
        return out_.CreateSharedString(name);
      }));
      return file::CreateNode(out_, out_.CreateSharedString(std::string(node.op.name())), attributes, operands,
                              sources);
    }));
    const auto outputs = out_.CreateVector(each(function.outputs, [&](const Output& output) {
      return file::CreateOutput(out_, out_.CreateString(output.name), numbers[output.value]);
    }));
    const auto requirements =
        out_.CreateVector(each(function.constraints.requirements(), [&](const Requirement& requirement) {
          const std::uint32_t left = add_dim(requirement.left), right = add_dim(requirement.right);
          const std::string& subject = requirement.subject;
          return file::CreateRequirement(
              out_, static_cast<std::uint8_t>(requirement.relation), left, right,
              out_.CreateString(debug_info_ ? subject : subject.substr(0, subject.find(" at node '"))));
        }));
    bodies_.push_back(file::CreateBody(out_, inputs, out_.CreateVector(weights), nodes, outputs, requirements));
    return bodies_.size() - 1;
  }

  FlatBufferBuilder& out_;
  WeightTable& weights_;
  bool debug_info_;
  std::vector<Offset<file::Symbol>> symbols_;
  std::vector<file::Dim> dims_;
  std::unordered_map<Dim, std::uint32_t, DimHash> dim_indices_;
  std::vector<Offset<file::Body>> bodies_;
};

std::vector<std::span<const std::byte>> padded_pieces(const std::vector<std::shared_ptr<const Weight>>& weights) {
  static constexpr std::array<std::byte, alignment> zeros{};
  std::vector<std::span<const std::byte>> pieces;
  for (const auto& weight : weights) {
    pieces.push_back(weight->bytes);
    pieces.emplace_back(zeros.data(), -weight->bytes.size() % alignment);
  }
  return pieces;
}

}  // namespace

FileWriter::FileWriter(const Module& module, bool debug_info) {
  FlatBufferBuilder out;
  WeightTable table;
  for (const Reloadable& reloadable : module.reloadables) {
    for (const auto& weight : reloadable.stored) table.keep_apart(weight.get());
  }
  const auto write = [&](const Function& function) { return FunctionWriter(out, table, debug_info).write(function); };
  const auto functions = out.CreateVector(each(module.functions, write));
  const auto reloadables = out.CreateVector(each(module.reloadables, [&](const Reloadable& reloadable) {
    const auto stored =
        out.CreateVector(each(reloadable.stored, [&](const auto& weight) { return table.index_of(weight); }));
    return file::CreateReloadable(out, write(reloadable.derivation), stored);
  }));
  const auto target = out.CreateString(module.target);
  out.Finish(file::CreateGraph(out, functions, table.write(out), module.single_thread, target, reloadables));
  weights_ = std::move(table.stored);

  FileHeader header{.description_size = static_cast<std::uint64_t>(round_up(out.GetSize(), alignment)),
                    .weights_size = table.size};
  head_.resize(sizeof header + header.description_size);
  std::memcpy(&head_[sizeof header], out.GetBufferPointer(), out.GetSize());
  header.description_checksum = checksum(std::span(head_).subspan(sizeof header));
  header.weights_checksum = checksum(padded_pieces(weights_));
  header.header_checksum = header.own_checksum();
  std::memcpy(head_.data(), &header, sizeof header);
  size_ = head_.size() + table.size;
}

void FileWriter::write(const std::function<void(std::span<const std::byte>)>& sink) const {
  sink(head_);
  for (const auto piece : padded_pieces(weights_)) {
    if (!piece.empty()) sink(piece);
  }
}

}  // namespace gmill
