// The calls of the C API that work in a caller's encoder.
#include <algorithm>

#include "runtime/api/arrays.hpp"
#include "runtime/backends/gpu/handles.hpp"
#include "runtime/backends/gpu/program.hpp"
#include "runtime/graph/graph.hpp"

using namespace gmill;
using namespace gmill::gpu;

namespace {

gpu::Program& program_of(gmill_context* context, const char* function) {
  device::Program* program = nullptr;
  device::check(gmill_internal_get_program(context, function, &program));
  return static_cast<gpu::Program&>(*program);
}

// One call of gmill_gpu_encode. Until it has succeeded, it owns the states that it makes.
class Encoding {
 public:
  Encoding(gmill_context* context, const char* function, gmill_gpu_commands& commands)
      : context_(context),
        name_(function),
        commands_(commands),
        program_(program_of(context, function)),
        function_(program_.function()) {
    if (&program_.device() != commands.opened->device.get())
      fail(GMILL_INVALID_ARGUMENT, "the context and the commands are on different devices");
    program_.expect_all_on_device();
  }
  Encoding(const Encoding&) = delete;
  ~Encoding() {
    for (gmill_gpu_argument* argument : made_) {
      if (argument->state->commands) argument->state->set_read_count(0);
      delete std::exchange(argument->state, nullptr);
    }
  }

  void add_set(std::span<gmill_gpu_argument> arguments) {
    if (arguments.size() != argument_count(function_))
      fail(GMILL_INVALID_ARGUMENT, "the function has ", argument_count(function_), " arguments, but was given ",
           arguments.size());
    std::vector<Place>& places = sets_.emplace_back();
    for (size_t position = 0; position < arguments.size(); ++position) {
      gmill_gpu_argument& argument = arguments[position];
      if (!argument.buffer && !argument.state && position < function_.outputs.size()) allocate(position, argument);
      places.push_back(place_of(position, argument));
      if (!argument.buffer && argument.state->is_temporary && program_.reads(position)) read_.insert(argument.state);
    }
    for (size_t i = 0; i < places.size(); ++i) {
      for (size_t j = 0; j < places.size() && is_written(i); ++j) {
        const Place &a = places[i], &b = places[j];
        if (i != j && a.memory == b.memory && std::max(a.start, b.start) < std::min(a.start + a.size, b.start + b.size))
          fail(GMILL_INVALID_ARGUMENT, name_of(i), " is written to, so it may not overlap ", name_of(j));
      }
    }
  }

  void finish() {
    program_.encode(commands_.open_encoder(), sets_);
    made_.clear();
    for (gmill_gpu_state* state : read_) state->set_read_count(state->read_count - 1);
  }

 private:
  const Input& input(size_t position) const { return function_.inputs[position - function_.outputs.size()]; }
  bool is_written(size_t position) const { return position < function_.outputs.size() || input(position).update; }
  std::string name_of(size_t position) const {
    return cat("'", position < function_.outputs.size() ? function_.outputs[position].name : input(position).name, "'");
  }

  void allocate(size_t position, gmill_gpu_argument& argument) {
    gmill_tensor output{.type = GMILL_FLOAT32};
    device::check(gmill_context_get_tensor(context_, name_, position, &output));
    output.size = program_.argument_bytes(position);
    gmill_gpu_state* state = nullptr;
    if (!commands_.allocator) {
      state = new gmill_gpu_state{commands_.opened, {{output.size}}};
    } else if (const gmill_status status = commands_.allocator(commands_.user, &commands_, &output, &state);
               status != GMILL_OK || !state) {
      fail(status != GMILL_OK ? status : GMILL_INVALID_ARGUMENT, "the destination allocator gave no state for ",
           name_of(position));
    }
    argument = {.state = state};
    made_.push_back(&argument);
    if (state->label.empty()) state->label = output.name;
  }

  Place place_of(size_t position, const gmill_gpu_argument& argument) const {
    const auto [buffer, offset, state, resource] = argument;
    if (!buffer && !state) fail(GMILL_INVALID_ARGUMENT, name_of(position), " has no buffer or state");
    if (!buffer) {
      state->expect_alive();
      if (state->opened != commands_.opened) fail(GMILL_INVALID_ARGUMENT, state->name(), " is on another device");
      if (state->is_temporary && state->commands != &commands_)
        fail(GMILL_INVALID_ARGUMENT, state->name(), " is a temporary of other commands");
    }
    const Memory memory = buffer ? share(buffer) : state->memory(resource);
    const uint32_t alignment = program_.device().limits().minStorageBufferOffsetAlignment;
    const auto bytes = static_cast<uint64_t>(program_.argument_bytes(position));
    // Shaders address whole words.
    const uint64_t words = (bytes + 3) / 4 * 4, whole = wgpuBufferGetSize(memory.get());
    const uint64_t size = buffer ? whole : state->resource(resource).size, room = size - std::min(size, offset);
    if (!(wgpuBufferGetUsage(memory.get()) & WGPUBufferUsage_Storage))
      fail(GMILL_INVALID_ARGUMENT, "the buffer of ", name_of(position), " lacks the usage Storage");
    if (offset % alignment != 0)
      fail(GMILL_INVALID_ARGUMENT, "the offset of ", name_of(position), " must be a multiple of ", alignment);
    if (room < bytes || (bytes > 0 && whole - offset < words))
      fail(GMILL_INVALID_ARGUMENT, name_of(position), " needs ", words, " bytes, but its buffer has ", room);
    return {memory, 0, offset, words};
  }

  gmill_context* context_;
  const char* name_;
  gmill_gpu_commands& commands_;
  gpu::Program& program_;
  const Function& function_;
  std::vector<std::vector<Place>> sets_;
  std::vector<gmill_gpu_argument*> made_;
  std::set<gmill_gpu_state*> read_;
};

}  // namespace

WGPUCommandEncoder gmill_gpu_commands::open_encoder() const {
  if (!encoder) fail(GMILL_INVALID_ARGUMENT, "the commands have been submitted");
  return encoder.get();
}

void gmill_gpu_commands::end() {
  encoder = nullptr;
  while (!temporaries.empty()) (*temporaries.begin())->set_read_count(0);
  const std::lock_guard lock(opened->mutex);
  if (!recycled.empty()) opened->spare = std::exchange(recycled, {});
}

gmill_status gmill_gpu_commands_make(gmill_device* device, WGPUCommandEncoder encoder, gmill_gpu_commands** commands) {
  return guard([&] {
    required(commands, "commands") = nullptr;
    if (!encoder) fail(GMILL_INVALID_ARGUMENT, "'encoder' is null");
    *commands = new gmill_gpu_commands{opened(device), share(encoder)};
  });
}

void gmill_gpu_commands_destroy(gmill_gpu_commands* commands) {
  if (commands) guard([&] { commands->end(); });
  delete commands;
}

gmill_status gmill_gpu_commands_submit(gmill_gpu_commands* commands, gmill_completion_fn completion, void* user) {
  return guard([&] {
    const auto encoder = share(required(commands, "commands").open_encoder());
    const std::shared_ptr<Device> device = commands->opened->device;
    commands->end();
    Shared<WGPUCommandBuffer> finished;
    device->checked([&] { finished = own(wgpuCommandEncoderFinish(encoder.get(), nullptr)); });
    const WGPUSubmissionIndex submission = device->submit(finished.get());
    const std::lock_guard lock(commands->opened->mutex);
    commands->opened->completions.add([=] {
      const gmill_status status = guard([&] { device->wait(submission); });
      if (completion) completion(user, status, status == GMILL_OK ? nullptr : gmill_last_error());
    });
  });
}

gmill_status gmill_gpu_commands_set_destination_allocator(gmill_gpu_commands* commands,
                                                          gmill_gpu_allocator_fn allocator, void* user) {
  return guard([&] {
    required(commands, "commands").allocator = allocator;
    commands->user = user;
  });
}

gmill_status gmill_gpu_encode(gmill_context* context, const char* function, gmill_gpu_commands* commands, size_t batch,
                              size_t count, gmill_gpu_argument* arguments) {
  return guard([&] {
    required(commands, "commands").open_encoder();
    Encoding encoding(context, function, *commands);
    for (size_t set = 0; set < batch; ++set) encoding.add_set({&required(arguments, "arguments") + set * count, count});
    encoding.finish();
  });
}

gmill_status gmill_gpu_get_source_read_count(gmill_context* context, const char* function, size_t position,
                                             size_t* count) {
  return guard([&] {
    const gpu::Program& program = program_of(context, function);
    if (position >= argument_count(program.function()))
      fail(GMILL_INVALID_ARGUMENT, "there is no argument at position ", position, " of ",
           argument_count(program.function()));
    required(count, "count") = program.reads(position) ? 1 : 0;
  });
}
