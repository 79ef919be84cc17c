#include "runtime/file/reader.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "graph_generated.h"
#include "runtime/file/allowance.hpp"
#include "runtime/file/header.hpp"
#include "runtime/file/weights_check.hpp"
#include "runtime/ir/declarations.hpp"
#include "runtime/ir/stream_form.hpp"
#include "runtime/memory.hpp"
#include "runtime/ops/registry.hpp"

namespace gmill {
namespace {

using Weights = std::vector<std::shared_ptr<const Weight>>;

constexpr int max_nesting = 32;

template <class Enum>
Enum enumerator(std::uint8_t value, const char* kind) {
  expect(value < static_cast<std::uint8_t>(Enum::Count), "the ", kind, " ", value, " is not known");
  return static_cast<Enum>(value);
}

auto& entry(auto& table, std::uint64_t index, const char* kind) {
  expect(index < table.size(), kind, " ", index, " does not exist");
  return table[index];
}

FileHeader read_header(std::span<const std::byte> file) {
  FileHeader header;
  expect(!file.empty(), "it is empty, and not a graph file");
  const size_t known = std::min(file.size(), header.magic.size());
  expect(std::memcmp(file.data(), header.magic.data(), known) == 0,
         "it is not a graph file; `graphmill compile` makes one from a model");
  expect(file.size() >= sizeof header, "it is truncated: ", file.size(),
         " bytes are too few for a graph file's header");
  std::memcpy(&header, file.data(), sizeof header);
  expect(header.header_checksum == header.own_checksum(), "it is damaged: the checksum of its header is wrong");
  if (header.version > FileHeader::current_version) {
    fail(GMILL_UNSUPPORTED, "it has format version ", header.version, ", but this version of Graphmill reads up to ",
         FileHeader::current_version);
  }
  expect(header.version > 0, "it has no format version");
  expect(header.description_size % alignment == 0 && header.description_size < FLATBUFFERS_MAX_BUFFER_SIZE &&
             header.weights_size < INT64_MAX,
         "its header gives impossible sizes");
  const std::uint64_t size = sizeof header + header.description_size + header.weights_size;
  expect(file.size() == size, file.size() < size ? "it is truncated" : "it is too long", ": it has ", file.size(),
         " bytes, but should have ", size);
  return header;
}

class FunctionReader {
 public:
  FunctionReader(const file::Function& stored, const Weights& weights, Allowance& copy)
      : stored_(stored), weights_(weights), copy_(copy) {}

  Function read() {
    for (const file::Symbol* symbol : copy_.items(stored_.symbols())) {
      expect(-Range::unlimited <= symbol->min() && symbol->min() <= symbol->max(), "a symbol has an empty range");
      const auto id = static_cast<int>(symbols_.size());
      symbols_.emplace_back(
          std::make_shared<Symbol>(id, copy_.text(symbol->name()), Range{symbol->min(), symbol->max()}));
    }
    for (const file::Dim* dim : copy_.items(stored_.dims())) dims_.push_back(read(*dim));
    const auto& bodies = *stored_.bodies();
    expect(!bodies.empty(), "a function has no body");
    for (unsigned i = 0; i + 1 < bodies.size(); ++i) {
      Body body = std::make_shared<Function>(read(*bodies[i], true));
      bodies_.emplace_back(std::move(body), nesting_);
    }
    Function function = read(*bodies[bodies.size() - 1], false);
    function.name = copy_.text(stored_.name());
    for (const Dim& symbol : symbols_) function.symbols.push_back(symbol.symbol());
    if (const file::Stream* stream = stored_.stream()) {
      expect(!stream->step()->stream(), "the step of a stream cannot have a stream");
      function.stream = std::make_shared<StreamForm>(FunctionReader(*stream->step(), weights_, copy_).read(*stream));
    }
    function.declared = std::make_shared<Declarations>(declarations(function));
    return function;
  }

 private:
  Declarations declarations(const Function& function) const {
    Declarations declared{.class_labels =
                              copy_.each(stored_.class_labels(), [&](const auto* label) { return copy_.text(label); })};
    for (const file::ShapeChoices* stored : copy_.each(stored_.shape_choices(), std::identity())) {
      const auto input = std::ranges::find(function.inputs, copy_.text(stored->input()), &Input::name);
      const size_t rank = input == function.inputs.end() ? 0 : function.type(input->value).shape.size();
      ShapeChoices choices{.usual = copy_.each(stored->usual(), std::identity())};
      const std::vector<int64_t> sizes = copy_.each(stored->listed(), std::identity());
      expect(rank > 0 && sizes.size() % rank == 0 && (choices.usual.empty() || choices.usual.size() == rank),
             "a default or listed shape does not fit its input");
      for (size_t at = 0; at < sizes.size(); at += rank) choices.listed.emplace_back(&sizes[at], &sizes[at] + rank);
      declared.shapes[input->name] = std::move(choices);
    }
    for (const file::Image* image : copy_.each(stored_.images(), std::identity())) {
      expect(image->color_space() <= GMILL_COLOR_BGR, "the colour space ", image->color_space(), " is not known");
      declared.images[copy_.text(image->argument())] = static_cast<gmill_color_space>(image->color_space());
    }
    return declared;
  }

  // For the reader of its step.
  StreamForm read(const file::Stream& stored) {
    StreamForm form{.step = read()};
    form.states = copy_.each(stored.states(), [&](const file::State* state) {
      return State{shape(state->initial()), shape(state->largest())};
    });
    form.capacity = dim(stored.capacity());
    form.time_axes = copy_.each(stored.time_axes(), std::identity());
    form.timings = copy_.each(stored.timings(), [](const file::Timing* timing) {
      return Timing{timing->axis(),  timing->frames_out(), timing->frames_in(),
                    timing->delay(), timing->lookahead(),  timing->receptive_field()};
    });
    form.flushing = dim(stored.flushing());
    form.counters = copy_.each(stored.counters(), [&](const file::Counter* counter) {
      return Counter{dim(counter->symbol()), dim(counter->next())};
    });
    form.definitions = copy_.each(stored.definitions(), [&](const file::Definition* definition) {
      return Definition{dim(definition->symbol()), dim(definition->value()), dim(definition->bound())};
    });
    check_form(form);
    return form;
  }

  Dim read(const file::Dim& stored) const {
    const auto op = enumerator<DimOp>(stored.op(), "size operation");
    if (op == DimOp::Constant) return stored.a();
    if (op == DimOp::Symbol) return entry(symbols_, stored.a(), "symbol");
    return combine(op, dim(stored.a()), dim(stored.b()));
  }

  Dim dim(std::uint64_t index) const { return entry(dims_, index, "size"); }
  Shape shape(const flatbuffers::Vector<std::uint32_t>* indices) const {
    return copy_.each(indices, [&](std::uint32_t index) { return dim(index); });
  }

  Body take_body(std::uint32_t index) {
    auto& [body, nesting] = entry(bodies_, index, "body");
    expect(body != nullptr, "a body is used twice");
    nesting_ = std::max(nesting_, nesting + 1);
    if (nesting_ > max_nesting) fail(GMILL_UNSUPPORTED, "bodies are nested more than ", max_nesting, " deep");
    return std::exchange(body, nullptr);
  }

  Attribute read(const file::Attribute& stored) {
    return {copy_.text(stored.name()), copy_.each(stored.numbers(), std::identity()), shape(stored.dims()),
            copy_.each(stored.bodies(), [&](std::uint32_t index) { return take_body(index); })};
  }

  Function read(const file::Body& stored, bool is_conditional) {
    Function function;
    function.constraints.conditional = is_conditional;
    nesting_ = 0;
    function.nodes.reserve(stored.nodes()->size());
    function.values.reserve(stored.inputs()->size() + stored.weights()->size() + 2 * function.nodes.capacity());
    for (const file::Requirement* requirement : copy_.items(stored.requirements())) {
      function.constraints.require(enumerator<Relation>(requirement->relation(), "relation"), dim(requirement->left()),
                                   dim(requirement->right()), copy_.text(requirement->subject()));
    }
    for (const file::Input* input : copy_.items(stored.inputs())) {
      function.add_input(copy_.text(input->name()), {enumerator<DType>(input->type(), "type"), shape(input->shape())});
    }
    for (const std::uint32_t index : copy_.items(stored.weights()))
      function.add_weight(entry(weights_, index, "weight"));
    for (const file::Node* node : copy_.items(stored.nodes())) {
      const auto attributes =
          copy_.each(node->attributes(), [&](const file::Attribute* attribute) { return read(*attribute); });
      function.add_node(make_op(copy_.text(node->op()), attributes), copy_.each(node->inputs(), std::identity()),
                        copy_.each(node->sources(), [&](const flatbuffers::String* name) { return copy_.text(name); }));
    }
    for (const file::Output* output : copy_.items(stored.outputs()))
      function.add_output(copy_.text(output->name()), output->value());
    for (unsigned i = 0; i < stored.inputs()->size(); ++i) {
      if (const int update = stored.inputs()->Get(i)->update(); update != -1) function.set_update(i, update);
    }
    return function;
  }

  const file::Function& stored_;
  const Weights& weights_;
  Allowance& copy_;
  Shape symbols_, dims_;
  std::vector<std::pair<Body, int>> bodies_;  // With how deep each goes.
  int nesting_ = 0;
};

Reloadable read_reloadable(const file::Reloadable& stored, const Weights& weights, Allowance& copy) {
  Reloadable read{FunctionReader(*stored.derivation(), weights, copy).read(),
                  copy.each(stored.stored(), [&](std::uint32_t index) { return entry(weights, index, "weight"); })};
  const Function& derivation = read.derivation;
  const auto fills = [&](const Output& output, const auto& weight) {
    return derivation.type(output.value) == weight->type && byte_size(weight->type) == std::ssize(weight->bytes);
  };
  expect(derivation.symbols.empty() && derivation.inputs.size() == 1 && !derivation.inputs[0].update &&
             derivation.type(derivation.inputs[0].value).rank() <= GMILL_MAX_RANK &&
             std::ranges::equal(derivation.outputs, read.stored, fills),
         "a reloadable weight does not give what is stored for it");
  return read;
}

Module read_description(std::span<const std::byte> description, const SharedBytes& data) {
  // Tables can be shared, so their count is bounded by the size.
  const flatbuffers::Verifier::Options limits{.max_tables =
                                                  static_cast<flatbuffers::uoffset_t>(description.size() / 4)};
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(description.data()), description.size(), limits);
  expect(file::VerifyGraphBuffer(verifier), "its description is malformed");

  const file::Graph& graph = *file::GetGraph(description.data());
  Allowance copy(description.size());
  const Weights weights = copy.each(graph.weights(), [&](const file::Weight* stored) {
    const std::uint64_t offset = stored->offset(), size = stored->size();
    expect(offset % alignment == 0 && offset <= data.bytes.size() && size <= data.bytes.size() - offset,
           "a weight lies outside the file");
    TensorType type{enumerator<DType>(stored->type(), "type"),
                    copy.each(stored->shape(), [](int64_t size) { return Dim(size); }),
                    enumerator<Storage>(stored->storage(), "storage")};
    return std::make_shared<const Weight>(std::move(type), data.bytes.subspan(offset, size), data.owner);
  });
  return {copy.each(graph.functions(),
                    [&](const file::Function* stored) { return FunctionReader(*stored, weights, copy).read(); }),
          graph.single_thread(), flatbuffers::GetString(graph.target()),
          copy.each(graph.reloadables(),
                    [&](const file::Reloadable* stored) { return read_reloadable(*stored, weights, copy); })};
}

}  // namespace

Module read_module(const SharedBytes& file, bool check_weights) {
  const FileHeader header = read_header(file.bytes);
  const auto description = file.bytes.subspan(sizeof header, header.description_size);
  const SharedBytes data{file.bytes.last(header.weights_size), file.owner, file.is_mapped};
  expect(checksum(description) == header.description_checksum,
         "it is damaged: the checksum of its description is wrong");
  Module module;
  try {
    module = read_description(description, data);
  } catch (const Error& error) {
    if (header.written_by <= Release::current() || error.status() == GMILL_OUT_OF_MEMORY) throw;
    // Whatever the objection is, the later release allows it.
    fail(GMILL_UNSUPPORTED, "it was written by Graphmill ", header.written_by, ", and ", Release::current(),
         " cannot read it: ", error.what());
  }
  expect(!check_weights || checksum_of_weights(data, module) == header.weights_checksum,
         "it is damaged: the checksum of its weights is wrong");
  return module;
}

}  // namespace gmill
