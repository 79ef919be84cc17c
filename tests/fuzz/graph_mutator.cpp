// Nearly any change of bytes breaks a FlatBuffer, so most changes here give one number of the description a new value.
#include <algorithm>
#include <cstring>
#include <vector>

#include "graph_generated.h"
#include "runtime/file/header.hpp"
#include "tests/fuzz/mutator.hpp"

namespace {

using namespace gmill;

// Where the numbers lie that say what a graph computes.
class Fields {
 public:
  explicit Fields(const file::Graph& graph) {
    for (const file::Function* function : *graph.functions()) add(*function);
    for (const file::Weight* weight : *graph.weights()) {
      add(weight->shape());
      add(weight, 1, {file::Weight::VT_TYPE, file::Weight::VT_STORAGE});
      add(weight, 8, {file::Weight::VT_OFFSET, file::Weight::VT_SIZE});
    }
  }

  std::vector<std::span<uint8_t>> all;

 private:
  void add(const void* field, size_t width) {
    if (field) all.emplace_back(static_cast<uint8_t*>(const_cast<void*>(field)), width);
  }
  void add(const void* table, size_t width, std::initializer_list<flatbuffers::voffset_t> fields) {
    for (const auto field : fields) add(static_cast<const flatbuffers::Table*>(table)->GetAddressOf(field), width);
  }
  // A list of structs is taken as words of 4 bytes.
  template <class T>
  void add(const flatbuffers::Vector<T>* list) {
    constexpr size_t size = sizeof(std::remove_pointer_t<T>), width = std::is_pointer_v<T> ? 4 : size;
    for (size_t at = 0; list && at < list->size() * size; at += width) add(list->Data() + at, width);
  }
  template <class T>
  static void each(const flatbuffers::Vector<T>* list, auto&& visit) {
    for (unsigned i = 0; list && i < list->size(); ++i) visit(list->Get(i));
  }

  void add(const file::Function& function) {
    add(function.dims());
    for (const file::Symbol* symbol : *function.symbols()) add(symbol, 8, {file::Symbol::VT_MIN, file::Symbol::VT_MAX});
    for (const file::Body* body : *function.bodies()) add(*body);
    if (function.stream()) add(*function.stream());
  }

  void add(const file::Body& body) {
    for (const file::Input* input : *body.inputs()) add(input->shape()), add(input, 1, {file::Input::VT_TYPE});
    for (const file::Output* output : *body.outputs()) add(output, 4, {file::Output::VT_VALUE});
    for (const file::Requirement* requirement : *body.requirements())
      add(requirement, 4, {file::Requirement::VT_LEFT, file::Requirement::VT_RIGHT});
    for (const file::Node* node : *body.nodes()) {
      add(node->inputs());
      each(node->attributes(), [&](const auto* attribute) { add(attribute->numbers()), add(attribute->dims()); });
    }
  }

  void add(const file::Stream& stream) {
    using file::Timing;
    add(*stream.step());
    add(stream.time_axes()), add(stream.counters()), add(stream.definitions());
    add(&stream, 4, {file::Stream::VT_CAPACITY, file::Stream::VT_FLUSHING});
    for (const file::State* state : *stream.states()) add(state->initial()), add(state->largest());
    each(stream.timings(), [&](const Timing* timing) {
      add(timing, 4, {Timing::VT_AXIS});
      add(timing, 8, {Timing::VT_FRAMES_OUT, Timing::VT_FRAMES_IN, Timing::VT_DELAY});
    });
  }
};

}  // namespace

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::minstd_rand random(seed);
  const size_t start = std::min(size, sizeof(FileHeader));
  flatbuffers::Verifier verifier(data + start, size - start);
  if (random() % 8 == 0 || !file::VerifyGraphBuffer(verifier)) return LLVMFuzzerMutate(data, size, capacity);
  const Fields fields(*file::GetGraph(data + start));
  if (fields.all.empty()) return LLVMFuzzerMutate(data, size, capacity);

  const std::span<uint8_t> field = fields.all[random() % fields.all.size()];
  uint64_t old = 0;
  std::memcpy(&old, field.data(), field.size());
  const uint64_t value = fuzz::other_number(old, 8 * field.size(), random);
  std::memcpy(field.data(), &value, field.size());
  return size;
}
