#include "runtime/graph/graph.hpp"

#include "runtime/file/reader.hpp"
#include "runtime/ir/stream_form.hpp"
#include "runtime/pages.hpp"
#include "runtime/spelling.hpp"

namespace gmill {
namespace {

std::vector<std::string> names_of(const auto& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(cat("'", item.name, "'"));
  return names;
}

// A stream checks the shapes of its states itself.
void check_arguments(const Function& function, size_t state_count = 0) {
  for (size_t position = 0; position < argument_count(function); ++position) {
    const auto [name, type, intent, index] = argument_at(function, position);
    if (type.rank() > GMILL_MAX_RANK) {
      fail(GMILL_UNSUPPORTED, "argument '", name, "' has ", type.rank(), " axes; the most is ", GMILL_MAX_RANK);
    }
    expect(type.storage == Storage::Strided, "an argument cannot be packed");
    const auto can_bind = [](const Dim& size) { return size.is_constant() || size.symbol(); };
    const bool is_bound = intent != GMILL_INTENT_OUT && index + state_count < function.inputs.size();
    expect(!is_bound || std::ranges::all_of(type.shape, can_bind), "input '", name, "' cannot be ", type);
  }
}

}  // namespace

Graph::Graph(SharedBytes file, bool check_weights, const std::string& origin) : file_(std::move(file)) {
  try {
    module_ = read_module(file_, check_weights);
    expect(!module_.functions.empty(), "it has no functions");
    for (Function& function : module_.functions) {
      check_arguments(function);
      expand_constants(function, expanded_);
      schedules_.emplace_back(function);
      std::optional<Schedule>& stream = stream_schedules_.emplace_back();
      if (!function.stream) continue;
      check_arguments(function.stream->step, function.stream->states.size());
      const auto form = std::make_shared<StreamForm>(*function.stream);
      expand_constants(form->step, expanded_);
      function.stream = form;
      stream.emplace(function.stream->step, function.stream->states.size());
    }
  } catch (const Error& error) {
    const bool is_file_fine = error.status() == GMILL_UNSUPPORTED || error.status() == GMILL_OUT_OF_MEMORY;
    fail(is_file_fine ? error.status() : GMILL_INVALID_FILE, "cannot open ", origin, ": ", error.what());
  }
}

Graph::~Graph() {
  if (!is_locked_) return;
  unlock_pages(bytes());
  for (const auto& [checksum, weight] : expanded_) unlock_pages(weight->bytes);
}

void Graph::make_resident(Residency residency) const {
  const bool locks = residency == Residency::Locked;
  const auto bring = locks ? lock_pages : touch_for_reading;
  bring(bytes());
  if (locks) is_locked_ = true;
  for (const auto& [checksum, weight] : expanded_) bring(weight->bytes);
  touch_code(locks);
}

const Schedule& Graph::stream_schedule(size_t function) const {
  const std::optional<Schedule>& schedule = stream_schedules_[function];
  if (!schedule) fail(GMILL_INVALID_ARGUMENT, "the graph cannot stream: compile it with states or with stream axes");
  return *schedule;
}

size_t Graph::search(const char* name) const {
  const std::vector<Function>& functions = module_.functions;
  if (!name || !*name) {
    if (functions.size() == 1) return 0;
    fail(GMILL_INVALID_ARGUMENT, "name one of the graph's functions: ", names_of(functions));
  }
  for (size_t i = 0; i < functions.size(); ++i) {
    if (functions[i].name == name) return i;
  }
  fail(GMILL_INVALID_ARGUMENT, "the graph has no function '", name, "'", suggestion(name, functions, &Function::name),
       "; it has ", names_of(functions));
}

Argument argument_at(const Function& function, size_t position) {
  if (position < function.outputs.size()) {
    const Output& output = function.outputs[position];
    return {output.name, function.type(output.value), GMILL_INTENT_OUT, position};
  }
  const size_t index = position - function.outputs.size();
  if (index >= function.inputs.size()) {
    fail(GMILL_INVALID_ARGUMENT, "there is no argument at position ", position, " of ", argument_count(function));
  }
  const Input& input = function.inputs[index];
  return {input.name, function.type(input.value), input.update ? GMILL_INTENT_IN_OUT : GMILL_INTENT_IN, index};
}

size_t find_argument(const Function& function, std::string_view name) {
  for (size_t position = argument_count(function); position-- > 0;) {
    if (argument_at(function, position).name == name) return position;
  }
  fail(GMILL_INVALID_ARGUMENT, "there is no argument '", name, "'; the inputs are ", names_of(function.inputs),
       " and the outputs are ", names_of(function.outputs));
}

}  // namespace gmill
