#include "compiler/coreml/compiled.hpp"

#include <cstring>
#include <filesystem>

#include "compiler/coreml/fields.hpp"
#include "compiler/coreml/interface.hpp"
#include "compiler/coreml/program.hpp"
#include "compiler/coreml/text.hpp"
#include "compiler/import/protobuf.hpp"
#include "compiler/import/wrong_files.hpp"
#include "runtime/system.hpp"

namespace gmill::coreml {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

// What coremldata.bin keeps of the model that was compiled. Apple does not document it.
class Archive {
 public:
  std::shared_ptr<wire::Description> description = new_message<wire::Description>();
  std::optional<Classes> classes;

  Archive() = default;
  explicit Archive(std::string_view bytes) : rest_(bytes) {
    constexpr int64_t classifier = 403, text_labels = 100, number_labels = 101;
    take(28);
    expect(text() == "generic", "its header is unknown");
    take(32);
    expect(description->ParseFromString(text()), "its description is damaged");
    if (number() != classifier) return;
    const int64_t kind = number();
    expect(kind == text_labels || kind == number_labels, "its labels are of an unknown kind");
    Classes& found = classes.emplace();
    for (int64_t count = number(); count > 0; --count)
      kind == text_labels ? found.labels.push_back(text()) : found.numbers.push_back(number());
    found.scores = text();
  }

 private:
  std::string_view take(uint64_t size) {
    expect(size <= rest_.size(), "it ends early");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  int64_t number() {
    int64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string text() { return std::string(take(number())); }

  std::string_view rest_;
};

// The program runs without it, as it does in BNNSGraph. To pass over one that is there would lose the channels' order.
Archive read_archive(const std::string& path) {
  if (!is_there(path)) return {};
  const SharedBytes file = map_file(path);
  try {
    return Archive(as_text(file.bytes));
  } catch (const Error& error) {
    const char* mistake = common_mistake(as_text(file.bytes));
    fail(GMILL_INVALID_FILE, "cannot read '", path, "': ", mistake ? mistake : error.what(),
         ". It holds any colour spaces and class labels; to compile without them, move it out of the folder");
  }
}

}  // namespace

bool is_compiled(const std::string& folder) {
  const fs::path inside = fs::path(folder) / "";
  return inside.parent_path().extension() == ".mlmodelc" || is_there(inside / "model.mil") ||
         is_there(inside / "coremldata.bin");
}

std::vector<ModelFunction> compiled_functions(const std::string& path) {
  std::error_code absent;
  const fs::path text = fs::is_directory(path, absent) ? fs::path(path) / "model.mil" : fs::path(path);
  if (text != path && !is_there(text)) {
    fail(GMILL_UNSUPPORTED, "the compiled model '", path, "' has no model.mil: it was made from a NeuralNetwork or ",
         "from another kind of model than an ML Program. Pass the .mlmodel or .mlpackage that it was compiled from");
  }
  const auto program = new_message<mil::Program>();
  const auto shapes = new_message<wire::Description>();
  parse_program(as_text(map_file(text).bytes), text, *program, *shapes);
  const Archive archive = read_archive(text.parent_path() / "coremldata.bin");

  std::vector<ModelFunction> functions = program_functions(program, text);
  for (ModelFunction& function : functions) {
    const Description description = description_of(*archive.description, function.name);
    apply_description(function, *description_of(*shapes, function.name));
    apply_description(function, *description);
    if (archive.classes) add_classifier(function, *description, *archive.classes);
  }
  put_default_first(functions, *archive.description);
  return functions;
}

}  // namespace gmill::coreml
