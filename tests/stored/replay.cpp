// Makes recorded calls on graph files, as a host would: with the runtime's C API alone.
//
// NAME.calls has a line for each action on NAME.gmill. Tensors take their bytes from NAME.data, in order.
//
//   function NAME                        The function that later lines mean.
//   give NAME TYPE SIZES...              A tensor for the next call.
//   run, push, flush, reload             That call. Outputs are joined to those that have not been checked yet.
//   refuse                               A run that must fail, because of its shapes.
//   stream                               Makes a stream, with the shapes that were given as its bounds.
//   expect TOLERANCE NAME TYPE SIZES...  An output. It may differ by that share of its largest element.
//   fact TEXT                            One of `facts` below.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include "graphmill/graphmill.hpp"
#include "tests/stored/folder.hpp"
#include "tests/support/session.hpp"

namespace gmill::test {
namespace {

struct Held {
  gmill_type type = GMILL_FLOAT32;
  std::vector<int64_t> shape;
  std::string bytes;

  gmill_tensor tensor(const char* name) {
    gmill_tensor tensor{.type = type, .rank = shape.size(), .data = bytes.data(), .size = bytes.size(), .name = name};
    std::ranges::copy(shape, tensor.shape);
    return tensor;
  }
};

gmill_type type_named(const std::string& name) {
  for (const gmill_type type :
       {GMILL_FLOAT16, GMILL_FLOAT32, GMILL_FLOAT64, GMILL_BFLOAT16, GMILL_INT8, GMILL_INT16, GMILL_INT32, GMILL_INT64,
        GMILL_UINT8, GMILL_UINT16, GMILL_UINT32, GMILL_UINT64, GMILL_BOOL}) {
    if (name == gmill_type_name(type)) return type;
  }
  throw std::invalid_argument(name);
}

size_t size_in_bytes(const gmill_tensor& tensor) {
  size_t size = 0;
  check(gmill_tensor_get_allocation_size(&tensor, &size));
  return size;
}

template <class Float>
double relative_error(const std::string& actual, const std::string& expected) {
  double largest = 0, error = 0;
  for (size_t at = 0; at < expected.size(); at += sizeof(Float)) {
    Float x = 0, wanted = 0;
    std::memcpy(&x, &actual[at], sizeof x);
    std::memcpy(&wanted, &expected[at], sizeof wanted);
    largest = std::max<double>(largest, std::abs(wanted));
    error = std::isnan(x) ? INFINITY : std::max<double>(error, std::abs(x - wanted));
  }
  return error == 0 ? 0 : error / largest;
}

std::string sizes_of(const gmill_tensor& tensor) {
  std::string text = tensor.name;
  for (const int64_t size : std::span(tensor.shape, tensor.rank)) text += cat(" ", size);
  return text;
}

class Replay {
 public:
  explicit Replay(std::filesystem::path path)
      : graph_(graphmill::Graph::open(reinterpret_cast<const char*>(path.u8string().c_str()))),
        calls_(path.replace_extension("calls")),
        data_(path.replace_extension("data"), std::ios::binary) {
    make_context();
  }

  void play() {
    for (std::string line; std::getline(calls_, line);) {
      CAPTURE(line);
      std::istringstream words(line);
      act(word(words), words);
    }
    CHECK(checked_ > 0);
    CHECK(data_.peek() == EOF);
  }

 private:
  static std::string word(std::istream& words) {
    std::string text;
    words >> text;
    return text;
  }

  const char* function() const { return function_.c_str(); }

  void make_context() {
    context_ = graphmill::Context(graph_);
    context_.set_argument_type(GMILL_ARGUMENT_TENSOR);
  }

  void act(const std::string& verb, std::istream& words) {
    if (verb == "give") return void(given_.insert(read(words)));
    if (verb == "expect") return compare(words);
    if (verb == "function") {
      function_ = word(words);
    } else if (verb == "fact") {
      std::string fact;
      std::getline(words >> std::ws, fact);
      const std::vector<std::string> all = facts();
      CAPTURE(all);
      CHECK(std::ranges::count(all, fact) == 1);
    } else if (verb == "run") {
      check(run());
    } else if (verb == "refuse") {
      CHECK(run() == GMILL_INVALID_SHAPE);
    } else if (verb == "reload") {
      std::vector<gmill_tensor> weights;
      for (auto& [name, held] : given_) weights.push_back(held.tensor(name.c_str()));
      graph_ = graph_.reload(weights);
      make_context();
    } else {
      stream(verb);
    }
    given_.clear();
  }

  std::pair<std::string, Held> read(std::istream& words) {
    const std::string name = word(words);
    Held held{type_named(word(words))};
    for (int64_t size = 0; words >> size;) held.shape.push_back(size);
    held.bytes.resize(size_in_bytes(held.tensor("")));
    REQUIRE(data_.read(held.bytes.data(), std::ssize(held.bytes)).good());
    return {name, held};
  }

  // Streams put time first.
  void keep(const std::string& name, const gmill_tensor& result) {
    const auto [entry, is_new] =
        results_.try_emplace(name, Held{result.type, {result.shape, result.shape + result.rank}});
    if (!is_new) entry->second.shape.at(0) += result.shape[0];
    const auto* const bytes = static_cast<const char*>(result.data);
    entry->second.bytes.append(bytes, bytes + size_in_bytes(result));
  }

  gmill_status run() {
    const std::vector<const char*> names = graph_.argument_names(function());
    const std::vector<gmill_intent> intents = graph_.argument_intents(function());
    std::vector<gmill_tensor> tensors(names.size());
    std::vector<gmill_argument> arguments(names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      if (intents[i] != GMILL_INTENT_OUT) tensors[i] = given_.at(names[i]).tensor(names[i]);
      arguments[i].tensor = &tensors[i];
    }
    const gmill_status status =
        gmill_context_execute(context_.get(), function(), arguments.size(), arguments.data(), 0, nullptr);
    results_.clear();
    for (size_t i = 0; i < names.size() && status == GMILL_OK; ++i) {
      if (intents[i] != GMILL_INTENT_IN) keep(names[i], tensors[i]);
    }
    return status;
  }

  void stream(const std::string& verb) {
    if (verb == "stream") stream_ = graphmill::Stream(graph_, 1, 0, function());
    std::vector<gmill_tensor> inputs, outputs(stream_.output_count());
    for (size_t i = 0; i < given_.size(); ++i) {
      const char* name = stream_.input(i).name;
      inputs.push_back(given_.at(name).tensor(name));
    }
    if (verb == "stream") {
      std::vector<gmill_shape> bounds;
      bounds.reserve(inputs.size());
      for (gmill_tensor& input : inputs) bounds.push_back({input.rank, input.shape});
      return stream_.prepare(bounds);
    }
    REQUIRE((verb == "push" || verb == "flush"));
    verb == "push" ? stream_.push(inputs, outputs) : stream_.flush(outputs);
    for (const gmill_tensor& output : outputs) keep(output.name, output);
  }

  void compare(std::istream& words) {
    const double tolerance = std::stod(word(words));
    const auto [name, expected] = read(words);
    const Held& actual = results_.at(name);
    REQUIRE(actual.type == expected.type);
    REQUIRE(actual.shape == expected.shape);
    if (tolerance == 0) {
      CHECK((actual.bytes == expected.bytes));
    } else {
      const auto error = expected.type == GMILL_FLOAT32 ? relative_error<float> : relative_error<double>;
      CHECK(error(actual.bytes, expected.bytes) <= tolerance);
    }
    results_.erase(name);
    ++checked_;
  }

  // What a file says that no result shows.
  std::vector<std::string> facts() {
    std::vector<std::string> all;
    if (gmill_context_set_thread_count(context_.get(), 2) != GMILL_OK) all.emplace_back("single-thread");
    const std::string_view kernels = context_.instruction_set();
    if (kernels == "sse4.2" || kernels == "neon") all.emplace_back("baseline kernels");
    const std::vector<const char*> labels = graph_.class_labels(function());
    for (size_t i = 0; i < labels.size(); ++i) all.push_back(cat("label ", i, " ", labels[i]));
    for (size_t at = graph_.output_count(function()); at < graph_.argument_count(function()); ++at) {
      const gmill_tensor usual = graph_.default_shape(at, function());
      all.push_back("default " + sizes_of(usual));
      all.push_back(cat("image ", usual.name, " ", static_cast<int>(graph_.color_space(at, function()))));
      for (size_t i = 0; i < graph_.enumerated_shape_count(at, function()); ++i)
        all.push_back("shape " + sizes_of(graph_.enumerated_shape(at, i, function())));
    }
    for (size_t i = 0; stream_.get() && i < stream_.output_count(); ++i) {
      const gmill_stream_timing timing = stream_.timing(i);
      all.push_back(cat("timing ", stream_.output(i).name, " axis ", timing.axis, " rate ", timing.frames_out, " ",
                        timing.frames_in, " delay ", timing.delay, " lookahead ", timing.lookahead, " field ",
                        timing.receptive_field));
    }
    return all;
  }

  graphmill::Graph graph_;
  graphmill::Context context_{nullptr};
  graphmill::Stream stream_{nullptr};
  std::ifstream calls_, data_;
  std::string function_;
  std::map<std::string, Held> given_, results_;
  int checked_ = 0;
};

}  // namespace

TEST_CASE("Every recorded graph file opens, and gives what a reference gave", "[replay]") {
  const char* other = std::getenv("GRAPHMILL_RECORDINGS");
  const std::vector<std::filesystem::path> paths = graph_files(other ? other : stored_folder);
  REQUIRE(!paths.empty());
  for (const std::filesystem::path& path : paths) {
    CAPTURE(path.stem().string());
    for_instruction_sets([&] { CHECK_NOTHROW(Replay(path).play()); });
  }
}

}  // namespace gmill::test
