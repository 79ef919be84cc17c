#include "tools/python/stream.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gmill::tools {
namespace {

// A row-major tensor with its own copy of the elements, which needs no GIL.
struct Copy {
  explicit Copy(const gmill_tensor& source) : tensor(source), words((source.size + 7) / 8) {
    if (source.size > 0) std::memcpy(words.data(), source.data, source.size);
  }
  gmill_tensor view() {
    tensor.data = words.data();
    return tensor;
  }

  gmill_tensor tensor;
  std::vector<int64_t> words;
};

nb::object array_of(const gmill_tensor& tensor) {
  const DenseArray array(tensor);
  if (array.size() > 0) std::memcpy(array.data(), tensor.data, array.size());
  return nb::borrow(array.object());
}

// The copy is aligned.
gmill_status restore_from(gmill_stream* stream, std::string_view bytes) {
  const Copy copy({.type = GMILL_UINT8, .data = const_cast<char*>(bytes.data()), .size = bytes.size()});
  return gmill_stream_restore(stream, copy.words.data(), bytes.size());
}

}  // namespace

Stream::Stream(const gmill_graph* graph, size_t threads, const std::string& function, bool fixed_latency,
               const Shapes& shapes, int64_t capacity, const std::map<std::string, nb::object>& initial_states,
               const DeviceChoice& device)
    : streamer_(graph, function, threads, fixed_latency, device),
      input_names_(names_of(streamer_.signature().inputs)),
      output_names_(names_of(streamer_.signature().outputs)) {
  check(gmill_stream_set_cancel_callback(streamer_.handle(), SignalWatch::poll, &signals_));
  if (capacity != 0) streamer_.capacity = capacity;
  const Signature whole(graph, function);
  for (const auto& [name, value] : initial_states) {
    const size_t position = whole.find_input(name);
    const DenseArray array(nb::module_::import_("numpy").attr("asarray")(value, dtype_of(whole.inputs[position].type)));
    Copy copy(tensor_of(whole, position, array));
    for (const int64_t size : array.shape()) streamer_.capacity = std::max(streamer_.capacity, size);
    streamer_.when_prepared([this, copy]() mutable {
      const gmill_tensor tensor = copy.view();
      check(gmill_stream_set_initial_state(streamer_.handle(), &tensor));
    });
  }
  if (shapes.empty()) return;
  std::vector<gmill_tensor> bounds = streamer_.bounds();
  for (const auto& [name, sizes] : shapes) {
    const size_t input = streamer_.signature().find_input(name);
    if (sizes.size() != bounds[input].rank)
      streamer_.signature().reject_input(input, GMILL_INVALID_SHAPE, "has shape " + shape_text(sizes));
    std::ranges::copy(sizes, bounds[input].shape);
  }
  streamer_.prepare(bounds);
}

std::vector<gmill_tensor> Stream::tensors_of(nb::handle inputs, std::vector<DenseArray>& arrays) const {
  take_arrays(streamer_.signature(), input_names_, inputs, arrays);
  std::vector<gmill_tensor> tensors(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) tensors[i] = tensor_of(streamer_.signature(), i, arrays[i]);
  return tensors;
}

nb::dict Stream::collect(const std::function<void(const Streamer::Sink&)>& action) {
  std::vector<std::vector<Copy>> pieces(output_names_.size());
  {
    const nb::gil_scoped_release released;
    signals_ = {};
    action([&](std::span<const gmill_tensor> outputs) {
      for (size_t i = 0; i < outputs.size(); ++i) pieces[i].emplace_back(outputs[i]);
    });
  }
  nb::dict results;
  for (size_t i = 0; i < pieces.size(); ++i) {
    nb::list arrays;
    for (Copy& piece : pieces[i]) arrays.append(array_of(piece.view()));
    results[output_names_[i]] =
        arrays.size() == 1 ? nb::object(arrays[0])
                           : nb::module_::import_("numpy").attr("concatenate")(arrays, streamer_.timings()[i].axis);
  }
  return results;
}

nb::dict Stream::push_in_turn(nb::handle inputs) {
  std::vector<DenseArray> arrays;
  const std::vector<gmill_tensor> tensors = tensors_of(inputs, arrays);
  return collect([&](const Streamer::Sink& sink) { streamer_.push(tensors, sink); });
}

nb::dict Stream::push(nb::handle inputs) {
  const auto turn = take_turn(mutex_);
  return push_in_turn(inputs);
}

std::vector<Step> Stream::profile(nb::handle inputs) {
  const auto turn = take_turn(mutex_);
  gmill_stream* const stream = streamer_.handle();
  check(gmill_stream_set_profiling(stream, true));
  const AtExit stop{[&] { gmill_stream_set_profiling(stream, false); }};
  push_in_turn(inputs);
  size_t count = 0;
  check(gmill_stream_get_step_count(stream, &count));
  std::vector<Step> steps;
  for (size_t i = 0; i < count; ++i) {
    gmill_step step{.struct_size = sizeof(gmill_step)};
    check(gmill_stream_get_step(stream, i, &step));
    steps.emplace_back(step);
  }
  return steps;
}

nb::dict Stream::flush() {
  const auto turn = take_turn(mutex_);
  return collect([&](const Streamer::Sink& sink) { streamer_.flush(sink); });
}

void Stream::settle(nb::handle silence, size_t repeats) {
  const auto turn = take_turn(mutex_);
  nb::dict all = silence.is_none() ? nb::dict() : nb::borrow<nb::dict>(nb::dict().type()(silence));
  for (const gmill_tensor& bound : streamer_.bounds()) {
    if (all.contains(bound.name)) continue;
    const DenseArray zeros(bound);
    std::memset(zeros.data(), 0, zeros.size());
    all[bound.name] = zeros.object();
  }
  std::vector<DenseArray> arrays;
  const std::vector<gmill_tensor> tensors = tensors_of(all, arrays);
  const nb::gil_scoped_release released;
  signals_ = {};
  streamer_.make_room(tensors);
  check(gmill_stream_settle(streamer_.handle(), tensors.size(), tensors.data(), repeats));
}

void Stream::reset(std::optional<size_t> lane) {
  const auto turn = take_turn(mutex_);
  if (!lane) waiting_snapshot_.clear();
  if (!streamer_.is_prepared() && waiting_snapshot_.empty()) return;
  check(lane ? gmill_stream_reset_lane(streamer_.handle(), *lane) : gmill_stream_reset(streamer_.handle()));
}

nb::dict Stream::states() {
  const auto turn = take_turn(mutex_);
  size_t count = 0;
  check(gmill_stream_get_state_count(streamer_.handle(), &count));
  nb::dict all;
  for (size_t i = 0; i < count; ++i) {
    gmill_tensor state;
    check(gmill_stream_get_state(streamer_.handle(), i, &state));
    const nb::object dtype = dtype_of(state.type);
    nb::list shape, strides;
    for (size_t axis = 0; axis < state.rank; ++axis) {
      shape.append(state.shape[axis]);
      strides.append(nb::int_(state.strides[axis]) * dtype.attr("itemsize"));
    }
    const nb::object memory = nb::steal(
        PyMemoryView_FromMemory(static_cast<char*>(state.data), static_cast<Py_ssize_t>(state.size), PyBUF_READ));
    all[state.name] = nb::module_::import_("numpy").attr("ndarray")(shape, dtype, memory, 0, strides).attr("copy")();
  }
  return all;
}

// A stream that has seen no shapes is where it was restored to, or at its start, which an empty snapshot stands for.
nb::bytes Stream::snapshot() {
  const auto turn = take_turn(mutex_);
  size_t size = 0;
  if (!streamer_.is_prepared()) return nb::bytes(waiting_snapshot_.data(), waiting_snapshot_.size());
  check(gmill_stream_get_snapshot_size(streamer_.handle(), &size));
  std::vector<int64_t> words(size / sizeof(int64_t));
  check(gmill_stream_snapshot(streamer_.handle(), words.data(), size, &size));
  return nb::bytes(words.data(), size);
}

void Stream::restore(const nb::bytes& snapshot) {
  if (snapshot.size() == 0) return reset(std::nullopt);
  const auto turn = take_turn(mutex_);
  const std::string_view bytes(snapshot.c_str(), snapshot.size());
  const gmill_status status = restore_from(streamer_.handle(), bytes);
  if (streamer_.is_prepared() || status != GMILL_INVALID_SHAPE) return check(status);
  waiting_snapshot_ = bytes;
  streamer_.when_prepared([this] {
    if (!waiting_snapshot_.empty()) check(restore_from(streamer_.handle(), std::exchange(waiting_snapshot_, {})));
  });
}

}  // namespace gmill::tools
