#include "syntax.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "interpreter.h"

namespace ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

size_t token_length(std::string_view text) {
  if (text[0] == '"') return std::min(text.find('"', 1), text.size() - 1) + 1;
  size_t length = 0;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (text.substr(length, 2) == "::") {
      ++length;
    } else if (!letter && !is_digit(c) && c != '_' && c != '$' && c != '%' && c != '.') {
      break;
    }
  }
  return std::max<size_t>(length, 1);
}

template <class T, class Format>
T number(Token digits, Format format) {
  T value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, format);
  if (error != std::errc() || end != digits.end()) refuse("not a number", digits);
  return value;
}

uint64_t integer_literal(Token token) {
  if (token.ends_with('U')) token.remove_suffix(1);
  if (token.starts_with("0x") || token.starts_with("0X")) {
    return number<uint64_t>(token.substr(2), 16);
  }
  return number<uint64_t>(token, token.starts_with('0') ? 8 : 10);
}

void parse_initialiser(Cursor& cursor, Type type, std::vector<std::byte>& contents) {
  const bool list = cursor.accept("{");
  size_t offset = 0;
  do {
    const bool negated = cursor.accept("-");
    const Token token = cursor.next();
    const uint64_t bits = literal_bits(token, negated, type);
    if (offset + type.bytes > contents.size()) refuse("too many initial values", token);
    std::memcpy(&contents[offset], &bits, type.bytes);
    offset += type.bytes;
  } while (list && cursor.accept(","));
  if (list) cursor.expect("}");
}

std::vector<Declaration> parse_parameters(Cursor& cursor) {
  std::vector<Declaration> parameters;
  if (!cursor.accept("(")) return parameters;
  while (!cursor.accept(")")) {
    parameters.push_back(parse_declaration(cursor));
    cursor.accept(",");
  }
  return parameters;
}

// Nothing for a prototype.
std::optional<Function> parse_function(Cursor& cursor) {
  Function function;
  function.is_kernel = cursor.next() == ".entry";
  function.results = parse_parameters(cursor);
  function.name = cursor.next();
  function.parameters = parse_parameters(cursor);
  while (cursor.peek() != "{") {
    const Token directive = cursor.next();
    if (directive == ";") return std::nullopt;
    if (directive == ".maxntid") {
      function.max_threads = cursor.integer();
      while (cursor.accept(",")) function.max_threads *= cursor.integer();
    } else if (directive == ".minnctapersm" || directive == ".maxnreg") {
      cursor.integer();
    } else if (directive != ".noreturn") {
      refuse("unknown directive", directive);
    }
  }
  function.body = cursor.braces();
  return function;
}

int digits_of(Token token) {
  int value = 0;
  for (const char c : token) value = is_digit(c) ? value * 10 + (c - '0') : value;
  return value;
}

}  // namespace

void refuse(std::string_view why, std::string_view text) {
  throw LoadError("cannot interpret the PTX: " + std::string(why) + ": " + std::string(text));
}

std::vector<Token> tokenise(std::string_view text) {
  std::vector<Token> tokens;
  const auto skip = [&](size_t count) { text.remove_prefix(std::min(count, text.size())); };
  while (skip(text.find_first_not_of(" \t\r\n")), !text.empty()) {
    const Token token = text.substr(0, token_length(text));
    if (text.starts_with("//") || token == ".loc" || token == ".file") {
      skip(text.find('\n'));
    } else if (text.starts_with("/*")) {
      skip(text.find("*/"));
      skip(2);
    } else {
      tokens.push_back(token);
      skip(token.size());
    }
  }
  return tokens;
}

Token Cursor::next() {
  if (done()) throw LoadError("the PTX ends too early");
  const Token token = rest_.front();
  rest_ = rest_.subspan(1);
  return token;
}

bool Cursor::accept(Token token) {
  if (peek() != token) return false;
  next();
  return true;
}

void Cursor::expect(Token token) {
  if (!accept(token)) refuse("expected " + std::string(token) + " before", peek());
}

int64_t Cursor::integer() {
  const bool negated = accept("-");
  return literal_bits(next(), negated, {'s', 8});
}

std::span<const Token> Cursor::braces() {
  expect("{");
  const auto inside = rest_;
  for (int depth = 1; depth > 0;) {
    const Token token = next();
    depth += (token == "{") - (token == "}");
  }
  return inside.first(inside.size() - rest_.size() - 1);
}

std::optional<Type> type_named(std::string_view name) {
  if (name == "pred") return Type{'p', 4};
  if (name.empty() || Token("busf").find(name[0]) == Token::npos) return std::nullopt;
  const Token bits = name.substr(1);
  const bool narrow = name[0] != 'f' && (bits == "8" || bits == "16");
  if (!narrow && bits != "32" && bits != "64") return std::nullopt;
  return Type{name[0], digits_of(bits) / 8};
}

std::optional<Space> space_named(std::string_view name) {
  if (name == "global") return Space::Global;
  if (name == "shared" || name == "shared::cta") return Space::Shared;
  if (name == "local") return Space::Local;
  if (name == "const") return Space::Constant;
  if (name == "param") return Space::Parameter;
  return std::nullopt;
}

bool is_literal(Token token) { return !token.empty() && is_digit(token[0]); }

uint64_t literal_bits(Token token, bool negated, Type type) {
  const bool single = token.starts_with("0f") || token.starts_with("0F");
  const bool exact = single || token.starts_with("0d") || token.starts_with("0D");
  if (!exact && !type.is_float()) {
    const uint64_t value = integer_literal(token);
    if (type.kind == 'p') return value != 0;
    return negated ? -value : value;
  }
  double value = 0;
  if (exact) {
    const auto bits = number<uint64_t>(token.substr(2), 16);
    if (single != type.wide() && !negated) return bits;
    value = single ? std::bit_cast<float>(uint32_t(bits)) : std::bit_cast<double>(bits);
  } else {
    value = number<double>(token, std::chars_format::fixed);
  }
  if (negated) value = -value;
  return type.wide() ? std::bit_cast<uint64_t>(value) : std::bit_cast<uint32_t>(float(value));
}

Declaration parse_declaration(Cursor& cursor) {
  Declaration result;
  Variable& variable = result.variable;
  const Token first = cursor.next();
  const auto space = space_named(first.substr(1));
  if (!space) refuse("unknown directive", first);
  variable.space = *space;
  if (cursor.accept(".align")) result.alignment = cursor.integer();
  const Token type_name = cursor.next();
  const auto type = type_named(type_name.substr(1));
  if (!type) refuse("unknown type", type_name);
  result.alignment = std::max<size_t>(result.alignment, type->bytes);
  if (cursor.accept(".ptr")) {  // promises about what it points to
    cursor.accept(".global");
    if (cursor.accept(".align")) cursor.integer();
  }
  variable.name = cursor.next();
  variable.size = type->bytes;
  while (cursor.accept("[")) {
    variable.dynamic = cursor.peek() == "]";
    variable.size *= variable.dynamic ? 0 : cursor.integer();
    cursor.expect("]");
  }
  if (variable.size >> kWindowBits) refuse("the variable is too large", variable.name);
  if (*space == Space::Global || *space == Space::Constant) {
    variable.contents = std::make_shared<std::vector<std::byte>>(variable.size);
    if (cursor.accept("=")) parse_initialiser(cursor, *type, *variable.contents);
  }
  return result;
}

Argument parse_argument(Cursor& cursor) {
  const auto plain = [&] {
    Argument argument;
    argument.negated = cursor.accept("-") || cursor.accept("!");
    argument.name = cursor.next();
    if (cursor.accept("+") || cursor.peek() == "-") argument.offset = cursor.integer();
    return argument;
  };
  Argument list;
  list.kind = Argument::Kind::List;
  if (cursor.accept("{") || cursor.accept("(")) {
    while (!cursor.accept("}") && !cursor.accept(")")) {
      list.items.push_back(plain());
      cursor.accept(",");
    }
    return list;
  }
  const bool address = cursor.accept("[");
  Argument argument = plain();
  if (address) {
    argument.kind = Argument::Kind::Address;
    cursor.expect("]");
  }
  if (!cursor.accept("|")) return argument;
  list.items = {argument, plain()};
  return list;
}

Syntax::Syntax(std::string text)
    : source(std::make_shared<std::string>(std::move(text))), tokens(tokenise(*source)) {
  Cursor cursor(tokens);
  cursor.expect(".version");
  version = digits_of(cursor.next());
  cursor.expect(".target");
  architecture = digits_of(cursor.next());
  cursor.expect(".address_size");
  cursor.expect("64");
  while (!cursor.done()) {
    if (cursor.accept(".visible") || cursor.accept(".extern") || cursor.accept(".weak")) continue;
    if (cursor.accept(".section")) {
      cursor.next();
      cursor.braces();
    } else if (cursor.peek() == ".entry" || cursor.peek() == ".func") {
      if (auto function = parse_function(cursor)) functions[function->name] = *function;
    } else {
      const Declaration declaration = parse_declaration(cursor);
      variables[declaration.variable.name] = declaration;
      cursor.expect(";");
    }
  }
}

}  // namespace ptx
