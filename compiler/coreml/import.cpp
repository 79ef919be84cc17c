#include "compiler/coreml/import.hpp"

#include <filesystem>

#include "compiler/coreml/classify.hpp"
#include "compiler/coreml/compiled.hpp"
#include "compiler/coreml/fields.hpp"
#include "compiler/coreml/network/network.hpp"
#include "compiler/coreml/package.hpp"
#include "compiler/coreml/program.hpp"
#include "compiler/import/protobuf.hpp"
#include "compiler/import/wrong_files.hpp"
#include "runtime/spelling.hpp"
#include "runtime/system.hpp"

namespace gmill {
namespace coreml {
namespace {

namespace fs = std::filesystem;

bool is_folder(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

SharedBytes bytes_of(const ModelFile& file) {
  return file.path.empty() ? SharedBytes{file.bytes} : map_file(file.path);
}

// The field that holds the model proper. ONNX has no such numbers.
Field kind_of(std::span<const std::byte> bytes) {
  constexpr std::byte version_tag{1 << 3};
  return !bytes.empty() && bytes[0] == version_tag ? find_field(as_text(bytes), 200, 3000) : Field{};
}

[[noreturn]] void refuse_kind(const std::string& name, uint32_t kind) {
  const std::map<uint32_t, const char*> kinds{{200, "PipelineClassifier"},
                                              {201, "PipelineRegressor"},
                                              {202, "Pipeline"},
                                              {300, "GLMRegressor"},
                                              {301, "SupportVectorRegressor"},
                                              {302, "TreeEnsembleRegressor"},
                                              {304, "BayesianProbitRegressor"},
                                              {400, "GLMClassifier"},
                                              {401, "SupportVectorClassifier"},
                                              {402, "TreeEnsembleClassifier"},
                                              {404, "KNearestNeighborsClassifier"},
                                              {501, "ItemSimilarityRecommender"},
                                              {555, "CustomModel"},
                                              {556, "LinkedModel"},
                                              {560, "ClassConfidenceThresholding"},
                                              {600, "OneHotEncoder"},
                                              {601, "Imputer"},
                                              {602, "FeatureVectorizer"},
                                              {603, "DictVectorizer"},
                                              {604, "Scaler"},
                                              {606, "CategoricalMapping"},
                                              {607, "Normalizer"},
                                              {609, "ArrayFeatureExtractor"},
                                              {610, "NonMaximumSuppression"},
                                              {900, "Identity"},
                                              {2000, "TextClassifier"},
                                              {2001, "WordTagger"},
                                              {2002, "VisionFeaturePrint"},
                                              {2003, "SoundAnalysisPreprocessing"},
                                              {2004, "Gazetteer"},
                                              {2005, "WordEmbedding"},
                                              {2006, "AudioFeaturePrint"},
                                              {3000, "SerializedModel"}};
  fail(GMILL_UNSUPPORTED, name, " is a Core ML model of the kind ", kinds.contains(kind) ? kinds.at(kind) : cat(kind),
       ", which is not supported: only ML Programs and neural networks are");
}

std::vector<ModelFunction> read_program(const std::shared_ptr<mil::Program>& program, const wire::Description& model,
                                        const std::string& path) {
  const std::map<std::string, Classes> classes = take_classifiers(*program);
  std::vector<ModelFunction> functions = program_functions(program, path);
  for (ModelFunction& function : functions) {
    const Description description = description_of(model, function.name);
    apply_description(function, *description);
    if (classes.contains(function.name)) add_classifier(function, *description, classes.at(function.name));
  }
  put_default_first(functions, model);
  return functions;
}

std::vector<ModelFunction> read_specification(const ModelFile& file, const CompileOptions& options) {
  constexpr uint32_t regressor = 303, classifier = 403, network = 500, program = 502;
  const SharedBytes content = bytes_of(file);
  const std::string name = file.path.empty() ? "the model in memory" : cat("'", file.path, "'");
  const auto check = [&](bool parsed) {
    const char* mistake = common_mistake(as_text(content.bytes));
    expect(parsed, name, " is not a valid Core ML model: ", mistake ? mistake : "it is truncated or damaged");
  };
  const auto [kind, body] = kind_of(content.bytes);
  const auto model = new_message<wire::Model>();
  check(kind != 0 && content.bytes.size() <= INT32_MAX && model->ParseFromString(as_text(content.bytes)));
  model->mutable_unknown_fields()->clear();
  model->mutable_unknown_fields()->shrink_to_fit();
  if (kind == program) {
    const auto parsed = new_message<mil::Program>();
    check(parsed->ParseFromString(body));
    return read_program(parsed, model->description(), file.path);
  }
  if (kind != regressor && kind != classifier && kind != network) refuse_kind(name, kind);
  const auto parsed = new_message<nn::Network>();
  check(parsed->ParseFromString(body));
  return {network_function(parsed, description_of(model->description(), "main"), kind == classifier, options)};
}

std::vector<ModelFunction> read_functions(const ModelFile& file, const CompileOptions& options) {
  if (!is_folder(file.path))
    return file.path.ends_with(".mil") ? compiled_functions(file.path) : read_specification(file, options);
  if (is_package(file.path)) return read_specification({root_model(file.path)}, options);
  expect(is_compiled(file.path), "the folder '", file.path,
         "' is not a Core ML model: it has no Manifest.json and no model.mil");
  return compiled_functions(file.path);
}

}  // namespace
}  // namespace coreml

bool is_coreml(const ModelFile& file) {
  return coreml::is_folder(file.path) || file.path.ends_with(".mlmodel") || file.path.ends_with(".mil") ||
         coreml::kind_of(coreml::bytes_of(file).bytes).number != 0;
}

std::vector<Source> import_coreml(const ModelFile& file, const std::string& function, const CompileOptions& options) {
  std::vector<Source> sources;
  Names names;
  for (const coreml::ModelFunction& each : coreml::read_functions(file, options)) {
    names.push_back(each.name);
    if (function.empty() || function == each.name) sources.push_back(coreml::to_source(each, options));
  }
  expect(!names.empty(), "the model has no functions");
  if (sources.empty())
    fail(GMILL_INVALID_ARGUMENT, "the model has no function '", function, "'", suggestion(function, names), "; it has ",
         names);
  return sources;
}

}  // namespace gmill
