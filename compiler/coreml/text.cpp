#include "compiler/coreml/text.hpp"

#include <algorithm>
#include <map>

#include "compiler/coreml/tokens.hpp"
#include "compiler/import/protobuf.hpp"

namespace gmill::coreml {
namespace {

constexpr int max_depth = 64;

struct Element {
  std::string_view name;
  mil::DataType type;
  int integer_bits = 0;
};

// Null for any other word.
const Element* find_element(auto key, auto field) {
  static constexpr Element elements[] = {
      {"bool", mil::BOOL},         {"string", mil::STRING},     {"fp16", mil::FLOAT16},
      {"fp32", mil::FLOAT32},      {"fp64", mil::FLOAT64},      {"bf16", mil::BFLOAT16},
      {"int4", mil::INT4, 4},      {"int8", mil::INT8, 8},      {"int16", mil::INT16, 16},
      {"int32", mil::INT32, 32},   {"int64", mil::INT64, 64},   {"uint1", mil::UINT1, 1},
      {"uint2", mil::UINT2, 2},    {"uint3", mil::UINT3, 3},    {"uint4", mil::UINT4, 4},
      {"uint6", mil::UINT6, 6},    {"uint8", mil::UINT8, 8},    {"uint16", mil::UINT16, 16},
      {"uint32", mil::UINT32, 32}, {"uint64", mil::UINT64, 64}, {"fp8e4m3fn", mil::FLOAT8E4M3FN},
      {"fp8e5m2", mil::FLOAT8E5M2}};
  const auto* found = std::ranges::find(elements, key, field);
  return found == std::end(elements) ? nullptr : found;
}

// A number, a string, or the items within brackets of any kind.
struct Literal {
  Token token;
  std::vector<Literal> items;
};

bool opens_group(Token token) { return token == "[" || token == "(" || token == "{"; }

class Parser {
 public:
  Parser(std::string_view text, const std::string& path) : in_(text, path) {}

  void program(mil::Program& out, wire::Description& description) {
    in_.require("program");
    literal();
    attributes([&](Token) { skip_value(); });
    in_.require("{");
    while (!in_.take_if("}")) {
      in_.require("func");
      const Token name = in_.name("the function's name");
      if (out.functions().contains(name)) in_.refuse(name, cat("the function '", name, "' is defined twice"));
      wire::FunctionDescription& described = *description.add_functions();
      described.set_name(name);
      function((*out.mutable_functions())[name], described);
    }
    in_.take_if(";");
    if (!in_.peek().empty()) in_.expected("the end of the text", in_.peek());
  }

 private:
  // Limits the recursion while it lives.
  struct Level {
    explicit Level(Parser& parser) : depth(parser.depth_) {
      if (++depth > max_depth) parser.in_.refuse(parser.in_.peek(), "the text is nested too deeply");
    }
    ~Level() { --depth; }
    int& depth;
  };

  void list(Token open, Token close, auto&& item) {
    const Level level(*this);
    in_.require(open);
    if (in_.take_if(close)) return;
    do item();
    while (in_.take_if(","));
    if (!in_.take_if(close)) in_.expected(cat("',' or '", close, "'"), in_.peek());
  }

  // `value` reads what follows each name.
  void assignments(Token open, Token close, auto&& value) {
    std::vector<Token> seen;
    list(open, close, [&] {
      const Token name = in_.name("a name");
      if (std::ranges::count(seen, name) > 0) in_.refuse(name, cat("'", name, "' is given twice"));
      seen.push_back(name);
      in_.require("=");
      value(name);
    });
  }

  void attributes(auto&& value) {
    if (in_.peek() == "[") assignments("[", "]", value);
  }

  void function(mil::Function& out, wire::FunctionDescription& described) {
    in_.require("<");
    const Token opset = in_.name("an opset");
    // They count on from CoreML5, although iOS 26 came after iOS 18.
    const int64_t ios = opset.starts_with("ios") ? in_.to_integer(opset.substr(3), 0, 999) : 0;
    out.set_opset(ios == 0 ? std::string(opset) : cat("CoreML", ios - (ios >= 26 ? 17 : 10)));
    in_.require(">");
    list("(", ")", [&] { named_type(in_.name("a type"), *out.add_inputs()); });
    attributes([&](Token name) {
      const Literal value = skip_value();
      if (name == "FlexibleShapeInformation") describe_shapes(value, described);
    });
    block((*out.mutable_blocks())[out.opset()]);
    in_.require(";");
  }

  void block(mil::Block& out) {
    const Level level(*this);
    if (in_.peek() == "(") list("(", ")", [&] { named_type(in_.name("a type"), *out.add_inputs()); });
    in_.require("{");
    while (!in_.take_if("}")) operation(*out.add_operations());
    in_.require("->");
    list("(", ")", [&] { out.add_outputs(in_.name("an output's name")); });
  }

  void operation(mil::Operation& out) {
    Token word = in_.name("an operation or '}'");
    if (in_.peek() != "(") {
      named_type(word, *out.add_outputs());
      while (in_.take_if(",")) named_type(in_.name("a type"), *out.add_outputs());
      in_.require("=");
      word = in_.name("an operation");
    }
    out.set_type(word);
    assignments("(", ")", [&](Token name) {
      mil::Argument& argument = (*out.mutable_inputs())[name];
      const auto add = [&] { binding(*argument.add_bindings()); };
      in_.peek() == "(" ? list("(", ")", add) : add();
    });
    attributes([&](Token name) { value(in_.name("a type"), (*out.mutable_attributes())[name]); });
    while (in_.peek() == "(" || in_.peek() == "{") block(*out.add_blocks());
    in_.require(";");
  }

  void binding(mil::Binding& out) {
    const Token word = in_.name("a name or a value");
    if (in_.peek() == "<" || in_.peek() == "(") return value(word, *out.mutable_value());
    out.set_name(word);
  }

  void named_type(Token word, mil::NamedType& out) {
    type(word, *out.mutable_type());
    out.set_name(in_.name("a name"));
  }

  // `word` is its first, which has been read. Dictionaries and tuples hold only notes, and leave `out` empty.
  void type(Token word, mil::Type& out) {
    const Level level(*this);
    if (word == "dict" || word == "tuple") {
      return list("<", ">", [&] { type(in_.name("a type"), *new_message<mil::Type>()); });
    }
    if (word.ends_with("_buffer")) in_.refuse(word, cat("the type ", word, " is not supported"), GMILL_UNSUPPORTED);
    if (word != "tensor" && word != "list" && word != "state") return element_type(word, *out.mutable_tensor());
    in_.require("<");
    if (word == "tensor") {
      mil::TensorType& tensor = *out.mutable_tensor();
      element_type(in_.take(), tensor);
      in_.require(",");
      list("[", "]", [&] { dimension(*tensor.add_dimensions()); });
      tensor.set_rank(tensor.dimensions_size());
    } else if (word == "list") {
      type(in_.name("a type"), *out.mutable_list()->mutable_type());
      if (in_.take_if(",")) dimension(*out.mutable_list()->mutable_length());
    } else {
      type(in_.name("a type"), *out.mutable_state()->mutable_wrapped());
    }
    in_.require(">");
  }

  void element_type(Token word, mil::TensorType& out) {
    const Element* element = find_element(word, &Element::name);
    if (!element) in_.expected("a type", word);
    out.set_data_type(element->type);
  }

  void dimension(mil::Dimension& out) {
    if (!in_.take_if("?")) out.mutable_constant()->set_size(in_.to_integer(in_.take(), 0, INT64_MAX));
  }

  Literal literal() {
    Literal result{in_.peek()};
    const Token open = result.token;
    if (opens_group(open)) {
      list(open, open == "[" ? "]" : open == "(" ? ")" : "}", [&] { result.items.push_back(literal()); });
    } else if (open.find_first_not_of(",;=<>)]}") == Token::npos) {
      in_.expected("a value", open);
    } else {
      in_.take();
    }
    return result;
  }

  void value(Token word, mil::Value& out, Literal* content = nullptr) {
    type(word, *out.mutable_type());
    in_.require("(");
    if (in_.take_if("BLOBFILE")) {
      blob(*out.mutable_blob());
    } else {
      Literal written = literal();
      if (out.type().has_tensor())
        elements(written, out.type().tensor(), 0, *out.mutable_immediate()->mutable_tensor());
      if (content) *content = std::move(written);
    }
    in_.require(")");
  }

  // Returns it as it is written.
  Literal skip_value() {
    Literal content{in_.peek()};
    value(in_.name("a type"), *new_message<mil::Value>(), &content);
    return content;
  }

  void blob(mil::Value::Blob& out) {
    const Token start = in_.peek();
    int given = 0;
    assignments("(", ")", [&](Token name) {
      if (name != "path" && name != "offset") in_.expected("'path' or 'offset'", name);
      const Token token = skip_value().token;
      name == "path" ? out.set_file_name(in_.to_text(token)) : out.set_offset(in_.to_integer(token, 0, UINT64_MAX));
      ++given;
    });
    if (given < 2) in_.refuse(start, "a blob needs a path and an offset");
  }

  // The elements may be nested by axis, or be in one row.
  void elements(const Literal& written, const mil::TensorType& type, int axis, mil::TensorValue& out) {
    const Element& element = *find_element(type.data_type(), &Element::type);
    if (axis == type.rank()) return add_element(written.token, element, out);
    if (written.token != "[") in_.expected("'['", written.token);
    const bool is_row = axis == 0 && (written.items.empty() || !opens_group(written.items[0].token));
    const int next = is_row ? type.dimensions_size() : axis + 1;
    double count = 1;
    for (int i = axis; i < next; ++i) {
      const mil::Dimension& size = type.dimensions(i);
      count *= static_cast<double>(size.has_constant() ? size.constant().size() : written.items.size());
    }
    if (count != static_cast<double>(written.items.size()))
      in_.refuse(written.token, cat("the value's shape does not fit the ", written.items.size(), " items here"));
    for (const Literal& item : written.items) elements(item, type, next, out);
  }

  void add_element(Token token, const Element& element, mil::TensorValue& out) {
    if (element.integer_bits > 0) {
      const bool is_signed = !element.name.starts_with('u');
      const uint64_t max = UINT64_MAX >> (64 - element.integer_bits + is_signed);
      out.mutable_longs()->add_values(in_.to_integer(token, is_signed ? -static_cast<int64_t>(max) - 1 : 0, max));
    } else if (element.type == mil::BOOL) {
      if (token != "true" && token != "false") in_.expected("'true' or 'false'", token);
      out.mutable_bools()->add_values(token == "true");
    } else if (element.type == mil::STRING) {
      out.mutable_strings()->add_values(in_.to_text(token));
    } else {
      out.mutable_doubles()->add_values(in_.to_real(token));
    }
  }

  // Pairs of a key and a value.
  std::vector<std::pair<std::string, const Literal*>> entries(const Literal& written) {
    std::vector<std::pair<std::string, const Literal*>> all;
    for (const Literal& pair : written.items) {
      if (pair.items.size() != 2) in_.expected("a key and a value", pair.token);
      all.emplace_back(in_.to_text(pair.items[0].token), &pair.items[1]);
    }
    return all;
  }

  void describe_shapes(const Literal& written, wire::FunctionDescription& out) {
    std::map<std::string, std::shared_ptr<wire::ArrayType>> arrays;
    const auto array = [&](const std::string& name) {
      return arrays.try_emplace(name, new_message<wire::ArrayType>()).first->second;
    };
    const auto size = [&](const Literal& number) { return in_.to_integer(number.token, -1, INT32_MAX); };
    for (const auto& [section, content] : entries(written)) {
      for (const auto& [key, value] : entries(*content)) {
        if (section == "DefaultShapes") {
          for (const Literal& item : value->items) array(key)->add_shape(size(item));
        } else if (section == "RangeDims") {
          for (const Literal& ends : value->items) {
            if (ends.items.size() != 2) in_.expected("the two ends of a range", ends.token);
            wire::SizeRange& range = *array(key)->mutable_ranges()->add_ranges();
            range.set_min(size(ends.items[0]));
            range.set_max(size(ends.items[1]));
          }
        } else if (section == "EnumeratedShapes") {
          for (const auto& [input, sizes] : entries(*value)) {
            auto& shape = *array(input)->mutable_enumerated()->add_shapes();
            for (const Literal& item : sizes->items) shape.add_sizes(size(item));
          }
        }
      }
    }
    for (const auto& [name, type] : arrays) {
      wire::Feature& input = *out.add_inputs();
      input.set_name(name);
      *input.mutable_type()->mutable_array() = *type;
    }
  }

  Tokens in_;
  int depth_ = 0;
};

}  // namespace

void parse_program(std::string_view text, const std::string& path, mil::Program& program, wire::Description& shapes) {
  Parser(text, path).program(program, shapes);
}

}  // namespace gmill::coreml
