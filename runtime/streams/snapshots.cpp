// Saving and restoring a stream. The starting state is a snapshot too.
//
// A snapshot is a list of 64-bit words: the stream's identity, whether it is flushed, its counters, the phases of its
// outputs, and then the shape and the row-major elements of each store.
#include <algorithm>

#include "runtime/spelling.hpp"
#include "runtime/streams/stream.hpp"

namespace gmill {
namespace {

constexpr int64_t word = sizeof(int64_t);

size_t words_of(const gmill_tensor& tensor) {
  return tensor.rank + ceil_div(element_count(tensor) * size_of(dtype_of(tensor)), word);
}

// The value whose shape begins at `words`.
gmill_tensor saved_at(const int64_t* words, gmill_tensor like) {
  std::copy_n(words, like.rank, like.shape);
  like.data = const_cast<int64_t*>(words + like.rank);
  return like;
}

}  // namespace

size_t Stream::words_for(auto&& tensor_of_store) const {
  size_t words = header_words();
  for (const Store& store : stores_) words += words_of(tensor_of_store(store));
  return words;
}

size_t Stream::snapshot_size() const {
  expect_prepared();
  return words_for([](const Store& store) { return store.largest(); }) * word;
}

size_t Stream::snapshot(std::span<int64_t> words) const {
  const size_t needed = words_for([](const Store& store) { return store.contents(); });
  if (words.size() < needed)
    fail(GMILL_INVALID_ARGUMENT, "the snapshot needs ", needed * word, " bytes, but its buffer has ",
         words.size_bytes());
  int64_t* next = words.data();
  *next++ = identity_;
  *next++ = is_flushed_ ? 1 : 0;
  next = std::ranges::copy(progress_.counters(), next).out;
  for (const Port& output : outputs_) *next++ = output.phase;
  for (const Store& store : stores_) {
    const gmill_tensor& contents = store.fetch();
    if (words_of(contents) > contents.rank) next[words_of(contents) - 1] = 0;
    std::copy_n(contents.shape, contents.rank, next);
    copy_elements(machine_.kernels(), contents, saved_at(next, store.largest()));
    next += words_of(contents);
  }
  return needed;
}

Stream::Snapshot Stream::saved() const {
  Snapshot words(words_for([](const Store& store) { return store.contents(); }));
  snapshot(words);
  return words;
}

void Stream::for_each_saved(std::span<const int64_t> words, const std::vector<Store>& stores, auto&& visit) const {
  if (words.size() < header_words() || words[0] != identity_)
    fail(GMILL_INVALID_ARGUMENT, "the snapshot is not of a stream with this graph, function and latency mode");
  words = words.subspan(header_words());
  for (size_t i = 0; i < stores.size(); ++i) {
    const gmill_tensor& largest = stores[i].largest();
    if (words.size() < largest.rank) fail(GMILL_INVALID_ARGUMENT, "the snapshot is truncated");
    const std::span shape = words.first(largest.rank);
    bool fits = stores[i].can_hold(shape);
    for (size_t axis = 0; i < slots_.size() && !stores[i].is_ring() && axis < shape.size(); ++axis)
      fits &= shape[axis] == largest.shape[axis] || form_.states[i].initial[axis] != form_.states[i].largest[axis];
    if (!fits) {
      fail(GMILL_INVALID_SHAPE, "'", largest.name, "' has shape ", std::vector(shape.begin(), shape.end()),
           ", which does not suit a stream that is prepared for ",
           std::vector(largest.shape, largest.shape + largest.rank));
    }
    const gmill_tensor value = saved_at(words.data(), largest);
    if (words.size() < words_of(value)) fail(GMILL_INVALID_ARGUMENT, "the snapshot is truncated");
    visit(i, value);
    words = words.subspan(words_of(value));
  }
}

void Stream::check_fits(std::span<const int64_t> words, const std::vector<Store>& stores) const {
  for_each_saved(words, stores, [](size_t /*store*/, const gmill_tensor& /*value*/) {});
}

void Stream::restore(std::span<const int64_t> words) {
  // Even a stream that is not prepared can tell another's snapshot.
  check_fits(words, stores_);
  expect_prepared();
  const std::span counters = words.subspan(2, progress_.counters().size());
  const std::span phases = words.subspan(2 + counters.size(), outputs_.size());
  for (size_t i = 0; i < phases.size(); ++i) {
    if (phases[i] < 0 || phases[i] >= (form_.is_automatic() ? form_.timings[i].frames_in : 1))
      fail(GMILL_INVALID_ARGUMENT, "the snapshot is damaged");
  }
  is_sized_ = false;
  is_flushed_ = words[1] != 0;
  std::ranges::copy(counters, progress_.counters().begin());
  for (size_t i = 0; i < phases.size(); ++i) outputs_[i].phase = phases[i];
  for_each_saved(words, stores_,
                 [&](size_t i, const gmill_tensor& value) { stores_[i].assign(machine_.kernels(), value); });
}

int64_t Stream::batch_size() const {
  const size_t axis = !inputs_.empty() && form_.time_axis(0) == 0 ? 1 : 0;
  return !inputs_.empty() && axis < inputs_[0].largest.rank ? inputs_[0].largest.shape[axis] : 1;
}

// The one axis that is as long as the batch. One whose size was left open is the likelier.
size_t Stream::lane_axis(size_t store) const {
  const gmill_tensor& contents = stores_[store].contents();
  for (const bool must_be_open : {true, false}) {
    size_t found = 0, count = 0;
    for (size_t axis = 0; axis < contents.rank; ++axis) {
      if (contents.shape[axis] != batch_size() || std::cmp_equal(axis, stores_[store].axis())) continue;
      if (must_be_open && (store >= slots_.size() || form_.states[store].initial[axis].is_constant())) continue;
      found = axis;
      ++count;
    }
    if (count == 1) return found;
  }
  fail(GMILL_UNSUPPORTED, "a lane cannot be reset, since no one axis of '", contents.name, "' is clearly the batch");
}

void Stream::reset_lane(size_t lane) {
  expect_prepared();
  if (std::cmp_greater_equal(lane, batch_size()))
    fail(GMILL_INVALID_ARGUMENT, "there is no lane ", lane, " of ", batch_size());
  if (batch_size() == 1) return reset();
  const auto for_each_state = [&](auto&& visit) {
    for_each_saved(start_, stores_, [&](size_t i, const gmill_tensor& value) {
      if (std::ranges::count(inputs_, static_cast<int>(i), &Port::store) == 0) visit(stores_[i], value, lane_axis(i));
    });
  };
  const std::span counters = progress_.counters();
  bool is_in_step = !is_flushed_ && std::equal(counters.begin(), counters.end(), start_.begin() + 2);
  for_each_state([&](const Store& store, const gmill_tensor& value, size_t /*axis*/) {
    is_in_step &= std::equal(value.shape, value.shape + value.rank, store.contents().shape);
  });
  if (!is_in_step)
    fail(GMILL_UNSUPPORTED, "one lane cannot be reset, since the starting state is out of step with the other lanes");
  for_each_state([&](Store& store, const gmill_tensor& value, size_t axis) {
    const auto first = static_cast<int64_t>(lane);
    copy_elements(machine_.kernels(), part_of(value, axis, first, 1), part_of(store.fetch(), axis, first, 1));
    store.note_write();
  });
}

void Stream::set_initial_state(const gmill_tensor& value) {
  expect_prepared();
  const std::string_view name = value.name ? value.name : "";
  std::vector<std::string> names;
  for (size_t i = 0; i < slots_.size() && !form_.is_automatic(); ++i) names.emplace_back(stores_[i].largest().name);
  const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  if (index == names.size())
    fail(GMILL_INVALID_ARGUMENT, "the stream has no state '", name, "'", suggestion(name, names), ": it has ", names);
  const gmill_tensor& largest = stores_[index].largest();
  check_tensor(value, largest);
  if (value.rank != largest.rank)
    fail(GMILL_INVALID_SHAPE, "the state '", name, "' has ", largest.rank, " axes, not ", value.rank);

  Snapshot start(start_.begin(), start_.begin() + static_cast<std::ptrdiff_t>(header_words()));
  for_each_saved(start_, stores_, [&](size_t i, const gmill_tensor& old) {
    const gmill_tensor& kept = i == index ? value : old;
    const size_t position = start.size();
    start.resize(position + words_of(kept));
    std::copy_n(kept.shape, kept.rank, start.data() + position);
    copy_elements(machine_.kernels(), kept, saved_at(start.data() + position, old));
  });
  restore(start);
  start_ = std::move(start);
}

void Stream::settle(Inputs silence, size_t repeats) {
  expect_prepared();
  const Snapshot present = saved();
  std::vector<gmill_tensor> dropped(outputs_.size());
  int64_t receptive_field = 0;
  for (const Timing& timing : form_.timings) receptive_field = std::max(receptive_field, timing.receptive_field);
  constexpr size_t usual_repeats = 1024;
  const auto is_enough = [&](size_t done) {
    if (repeats > 0) return done == repeats;
    return done >= usual_repeats && (chunk_ == 0 || std::cmp_greater_equal(done * chunk_, receptive_field));
  };
  try {
    reset();
    // Comparing takes as long as many pushes, so it is done ever more rarely.
    for (size_t done = 0; !is_enough(done); ++done) {
      const Snapshot before = (done & (done - 1)) == 0 ? saved() : Snapshot();
      push(silence, dropped);
      if (!before.empty() && before == saved()) break;
    }
    start_ = saved();
  } catch (...) {
    restore(present);
    throw;
  }
}

}  // namespace gmill
