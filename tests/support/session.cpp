#include "tests/support/session.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <deque>

#include "compiler/file/writer.hpp"
#include "tests/support/allocations.hpp"

namespace gmill::test {
namespace {

constexpr std::byte poison{0xff};
constexpr std::align_val_t alignment{64};

std::byte* allocate(size_t size) { return static_cast<std::byte*>(::operator new(size, alignment)); }
void release(void* block) { ::operator delete(block, alignment); }

// Stands in for some bytes, between pages that cannot be touched, and against one of them. Sanitizers do not see
// masked or gathering loads, but this does.
class Fenced {
 public:
  Fenced(std::vector<std::byte>& bytes, bool at_end) : bytes_(bytes), inner_(round_up(std::ssize(bytes), page)) {
    pages_ = static_cast<std::byte*>(mmap(nullptr, inner_ + 2 * page, fence, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (inner_ > 0 && mprotect(pages_ + page, inner_, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    data_ = pages_ + page + (at_end ? inner_ - bytes.size() : 0);
    std::ranges::copy(bytes, data_);
  }
  Fenced(const Fenced&) = delete;
  ~Fenced() {
    std::copy_n(data_, bytes_.size(), bytes_.begin());
    munmap(pages_, inner_ + 2 * page);
  }

  gmill_argument argument() const { return {{data_}, bytes_.size()}; }

 private:
  static inline const int64_t page = sysconf(_SC_PAGESIZE);
  // Unlike any CPU, qemu reads the lanes that a masked load of AVX2 leaves out.
  static inline const int fence = std::getenv("GRAPHMILL_TEST_READABLE_FENCES") ? PROT_READ : PROT_NONE;

  std::vector<std::byte>& bytes_;
  size_t inner_;
  std::byte *pages_, *data_;
};

}  // namespace

void check(gmill_status status) {
  if (status != GMILL_OK) throw Error(status, gmill_last_error());
}

Error failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {GMILL_OK, ""};
}

std::vector<std::byte> file_of(const Function& function, bool single_thread) {
  std::vector<std::byte> file;
  FileWriter(Module{.functions = {function}, .single_thread = single_thread}).write([&](auto piece) {
    file.insert(file.end(), piece.begin(), piece.end());
  });
  return file;
}

std::shared_ptr<gmill_graph> open_graph(std::span<const std::byte> file) {
  std::byte* copy = allocate(file.size());
  std::ranges::copy(file, copy);
  gmill_graph* graph = nullptr;
  check(gmill_graph_open_memory(copy, file.size(), 0, release, copy, &graph));
  return {graph, gmill_graph_destroy};
}

ValueId add_weight(Function& function, const Array& array) {
  const auto buffer = std::make_shared<const Buffer>(encode(array));
  const TensorType type{array.dtype, {array.shape.begin(), array.shape.end()}};
  return function.add_weight(std::make_shared<const Weight>(Weight{type, buffer->bytes, buffer}));
}

void for_instruction_sets(const std::function<void()>& action) {
  if (device) return action();
  struct Cap {
    explicit Cap(const char* name) { setenv("GRAPHMILL_MAX_ISA", name, 1); }
    ~Cap() { unsetenv("GRAPHMILL_MAX_ISA"); }
  };
  int count = 0;
  for (const std::string instruction_set : {"sse4.2", "avx2", "avx512", "neon"}) {
    const Cap cap(instruction_set.c_str());
    const char* chosen = nullptr;
    if (gmill_instruction_set(&chosen) != GMILL_OK || chosen != instruction_set) continue;
    CAPTURE(instruction_set);
    action();
    ++count;
  }
  REQUIRE(count > 0);
}

Session::Session(const std::shared_ptr<gmill_graph>& graph, int threads) : graph_(graph) {
  gmill_context* made = nullptr;
  check(gmill_context_make(graph.get(), &made));
  context_.reset(made);
  check(gmill_context_set_thread_count(made, threads));
  check(gmill_context_set_device(made, device, 0));
}

std::vector<Buffer> Session::run(std::vector<Buffer>& inputs) {
  size_t output_count = 0, workspace_size = 0, threads = 0;
  check(gmill_context_get_thread_count(context(), &threads));
  check(gmill_graph_get_output_count(graph_.get(), nullptr, &output_count));
  std::vector<Buffer> outputs(output_count);
  std::deque<Fenced> fenced;
  // Trials run on one thread and on several, and so meet both fences.
  const auto argument_for = [&](Buffer& buffer) { return fenced.emplace_back(buffer.bytes, threads == 1).argument(); };
  std::vector<gmill_shape> shapes(output_count);
  std::vector<gmill_argument> arguments(output_count);
  for (Buffer& input : inputs) {
    shapes.push_back({input.shape.size(), input.shape.data()});
    arguments.push_back(argument_for(input));
  }
  allocations_in_setting_shapes = allocations_in(
      [&] { check(gmill_context_set_dynamic_shapes(context(), nullptr, shapes.size(), shapes.data(), &certainty)); });

  const auto blank_output = [&](size_t position) {
    gmill_tensor tensor{GMILL_FLOAT32};
    check(gmill_context_get_tensor(context(), nullptr, position, &tensor));
    Buffer buffer{*from_public(tensor.type), {tensor.shape, tensor.shape + tensor.rank}};
    buffer.bytes.assign(count_of(buffer.shape) * size_of(buffer.dtype), poison);
    return buffer;
  };
  for (size_t i = 0; i < output_count && certainty == GMILL_SHAPES_EXACT; ++i) {
    outputs[i] = blank_output(i);
    arguments[i] = argument_for(outputs[i]);
  }
  check(gmill_context_get_workspace_size(context(), nullptr, &workspace_size));
  const std::unique_ptr<std::byte, void (*)(void*)> workspace(allocate(workspace_size), release);
  std::fill_n(workspace.get(), workspace_size, poison);
  allocations_in_executing = allocations_in([&] {
    check(
        gmill_context_execute(context(), nullptr, arguments.size(), arguments.data(), workspace_size, workspace.get()));
  });
  fenced.clear();
  for (size_t i = 0; i < output_count && certainty != GMILL_SHAPES_EXACT; ++i) {
    outputs[i] = blank_output(i);
    std::copy_n(static_cast<std::byte*>(arguments[i].data), outputs[i].bytes.size(), outputs[i].bytes.begin());
  }
  return outputs;
}

std::vector<Buffer> Session::run(const std::vector<Array>& inputs) {
  std::vector<Buffer> buffers(inputs.size());
  std::ranges::transform(inputs, buffers.begin(), encode);
  return run(buffers);
}

std::vector<std::string> Session::kernels() const {
  size_t count = 0;
  check(gmill_context_get_step_count(context(), nullptr, &count));
  std::vector<std::string> names;
  for (size_t index = 0; index < count; ++index) {
    gmill_step step{sizeof step};
    check(gmill_context_get_step(context(), nullptr, index, &step));
    names.emplace_back(step.kernel);
  }
  return names;
}

}  // namespace gmill::test
