// A row in an importer's table of operators.
#pragma once

#include <string_view>

#include "compiler/builder/builder.hpp"

namespace gmill {

template <class Call, class Values>
class NamedImport {
 public:
  constexpr NamedImport(std::string_view name, Tensor (*import)(const Call&)) : name_(name), one_(import) {}
  constexpr NamedImport(std::string_view name, Values (*import)(const Call&)) : name_(name), several_(import) {}

  std::string_view name() const { return name_; }
  Values operator()(const Call& call) const { return one_ ? Values{one_(call)} : several_(call); }

 private:
  std::string_view name_;
  Tensor (*one_)(const Call&) = nullptr;
  Values (*several_)(const Call&) = nullptr;
};

}  // namespace gmill
