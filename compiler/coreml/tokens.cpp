#include "compiler/coreml/tokens.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "compiler/import/wrong_files.hpp"

namespace gmill::coreml {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || !is_ascii(c); }
bool is_in_name(char c) { return is_letter(c) || is_digit(c) || c == '@'; }
bool is_in_number(char c) { return is_in_name(c) || c == '.' || c == '+' || c == '-'; }

// Whether all of `text` is one number.
bool read_whole(std::string_view text, auto& number, auto... format) {
  const char *start = text.data(), *end = start + text.size();
  const auto [stop, error] = std::from_chars(start, end, number, format...);
  return error == std::errc() && stop == end;
}

}  // namespace

Tokens::Tokens(std::string_view text, std::string path) : text_(text), path_(std::move(path)) {
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; text_.starts_with(mark)) text_.remove_prefix(mark.size());
  if (const char* mistake = common_mistake(text_)) refuse(text_, cat("this is no program: ", mistake));
  next_ = scan(0);
}

Token Tokens::scan(size_t from) const {
  size_t start = text_.find_first_not_of(" \t\r\n", from);
  while (start != Token::npos && text_.substr(start).starts_with("//"))
    start = text_.find_first_not_of(" \t\r\n", text_.find('\n', start));
  const Token rest = text_.substr(std::min(start, text_.size()));
  if (rest.empty()) return rest;
  if (rest.starts_with("->")) return rest.substr(0, 2);
  if (rest[0] == '"') {
    size_t end = 1;
    while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
    if (end >= rest.size()) refuse(rest, "this string is never closed");
    return rest.substr(0, end + 1);
  }
  const auto end = std::ranges::find_if_not(rest, is_letter(rest[0]) ? is_in_name : is_in_number);
  return rest.substr(0, std::max<size_t>(end - rest.begin(), 1));
}

Token Tokens::take() { return std::exchange(next_, scan(next_.data() + next_.size() - text_.data())); }

bool Tokens::take_if(std::string_view wanted) { return next_ == wanted && !take().empty(); }

void Tokens::require(std::string_view wanted) {
  if (!take_if(wanted)) expected(cat("'", wanted, "'"), next_);
}

Token Tokens::name(std::string_view role) {
  if (next_.empty() || !std::ranges::all_of(next_, is_in_name)) expected(role, next_);
  return take();
}

std::string Tokens::to_text(Token token) const {
  if (!token.starts_with('"')) expected("a string", token);
  std::string text;
  for (size_t i = 1; i + 1 < token.size(); ++i) {
    const bool escaped = token[i] == '\\';
    const char c = token[i += escaped];
    text += !escaped ? c : c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c;
  }
  return text;
}

double Tokens::to_real(Token token) const {
  const bool negative = token.starts_with('-');
  Token digits = token.substr(negative || token.starts_with('+'));
  const bool is_hex = digits.starts_with("0x") || digits.starts_with("0X");
  if (is_hex) digits.remove_prefix(2);
  double number = 0;
  if (digits.starts_with('-') ||
      !read_whole(digits, number, is_hex ? std::chars_format::hex : std::chars_format::general))
    expected("a number", token);
  return negative ? -number : number;
}

int64_t Tokens::to_integer(Token token, int64_t min, uint64_t max) const {
  int64_t negative = 0;
  uint64_t positive = 0;
  if (token.starts_with('-') && read_whole(token, negative) && negative >= min) return negative;
  if (read_whole(token, positive) && positive <= max) return static_cast<int64_t>(positive);
  expected(cat("an integer from ", min, " to ", max), token);
}

void Tokens::refuse(Token at, const std::string& reason, gmill_status status) const {
  const Token before = text_.substr(0, at.data() - text_.data()), line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char c) { return (c & 0xC0) != 0x80; };
  fail(status, "'", path_, "', line ", std::ranges::count(before, '\n') + 1, ", column ",
       std::ranges::count_if(line, starts_character) + 1, ": ", reason);
}

void Tokens::expected(std::string_view wanted, Token found) const {
  std::string shown(found.substr(0, 40));
  std::ranges::replace_if(shown, [](char c) { return !is_ascii(c) || c < ' '; }, '?');
  refuse(found, cat("expected ", wanted, ", but ", found.empty() ? "the text ends" : cat("found '", shown, "'")));
}

}  // namespace gmill::coreml
