#include "runtime/graph/reload.hpp"

#include <cstring>

#include "runtime/file/header.hpp"
#include "runtime/graph/tensors.hpp"
#include "runtime/run/evaluate.hpp"
#include "runtime/spelling.hpp"

namespace gmill {
namespace {

const std::string& name_of(const Reloadable& reloadable) { return reloadable.derivation.inputs[0].name; }

std::shared_ptr<const Weight> checked_copy(const gmill_tensor& given, const Reloadable& reloadable) {
  const TensorType& type = reloadable.derivation.type(reloadable.derivation.inputs[0].value);
  spanned_bytes(given);  // It throws if the rank or a size is impossible.
  const TensorType given_type{dtype_of(given), {given.shape, given.shape + given.rank}};
  if (given_type != type) {
    fail(GMILL_INVALID_ARGUMENT, "the weight '", given.name, "' is ", type, ", but was given ", given_type);
  }
  return copy_as_weight(given, given.name);
}

void sum_again(std::span<std::byte> file) {
  FileHeader header;
  std::memcpy(&header, file.data(), sizeof header);
  header.weights_checksum = checksum(file.last(header.weights_size));
  header.header_checksum = header.own_checksum();
  std::memcpy(file.data(), &header, sizeof header);
}

}  // namespace

const Reloadable* reloadable_at(const Module& module, size_t index) {
  for (const Reloadable& reloadable : module.reloadables) {
    const auto is_namesake = [&](const Reloadable& other) { return name_of(other) == name_of(reloadable); };
    if (std::none_of(module.reloadables.data(), &reloadable, is_namesake) && index-- == 0) return &reloadable;
  }
  return nullptr;
}

gmill_tensor describe_tensor(const Reloadable& reloadable) {
  return describe_tensor(name_of(reloadable), reloadable.derivation.type(reloadable.derivation.inputs[0].value));
}

SharedBytes reloaded_file(const Graph& graph, std::span<const gmill_tensor> weights) {
  const auto file = std::make_shared<Block>(std::ssize(graph.bytes()));
  std::ranges::copy(graph.bytes(), file->data());
  for (const gmill_tensor& weight : weights) {
    if (!weight.name) fail(GMILL_INVALID_ARGUMENT, "a weight to reload has no name");
    std::vector<std::string> others;
    for (const Reloadable& reloadable : graph.module().reloadables) {
      if (name_of(reloadable) != weight.name) {
        others.push_back(name_of(reloadable));
        continue;
      }
      const auto value = checked_copy(weight, reloadable);
      const auto derived = evaluate(reloadable.derivation, {&value->bytes, 1});
      for (size_t i = 0; i < derived.size(); ++i) {
        std::ranges::copy(derived[i]->bytes,
                          file->data() + (reloadable.stored[i]->bytes.data() - graph.bytes().data()));
      }
    }
    if (others.size() == graph.module().reloadables.size()) {
      fail(GMILL_INVALID_ARGUMENT, "no weight '", weight.name, "' was compiled as reloadable",
           suggestion(weight.name, others), ", only ", others);
    }
  }
  sum_again(file->bytes());
  return {file->bytes(), file};
}

}  // namespace gmill
