#pragma once

// The text of a module, cut into declarations and functions.

#include <map>
#include <optional>
#include <span>

#include "program.h"

namespace ptx {

using Token = std::string_view;

[[noreturn]] void refuse(std::string_view why, std::string_view text);

// Drops comments and debugging directives.
std::vector<Token> tokenise(std::string_view text);

class Cursor {
 public:
  explicit Cursor(std::span<const Token> tokens) : rest_(tokens) {}

  bool done() const { return rest_.empty(); }
  Token peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : Token(); }
  Token next();
  bool accept(Token token);
  void expect(Token token);
  int64_t integer();
  std::span<const Token> braces();  // what lies between a pair

 private:
  std::span<const Token> rest_;
};

struct Type {
  char kind = 'b';  // b, u, s, f, or p for a predicate
  int bytes = 0;

  bool is_float() const { return kind == 'f'; }
  bool is_signed() const { return kind == 's'; }
  bool wide() const { return bytes == 8; }
};

std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);

bool is_literal(Token token);
uint64_t literal_bits(Token token, bool negated, Type type);

struct Declaration {
  Variable variable;
  size_t alignment = 1;
};

// From the state space up to the semicolon or comma, which is left.
Declaration parse_declaration(Cursor& cursor);

struct Argument {
  enum class Kind { Plain, List, Address };
  Kind kind = Kind::Plain;
  Token name;  // or a literal
  bool negated = false;
  int64_t offset = 0;
  std::vector<Argument> items;  // of {a, b}, (a, b) or a|b
};

Argument parse_argument(Cursor& cursor);

struct Function {
  Token name;
  bool is_kernel = false;
  uint32_t max_threads = 1024;
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  std::span<const Token> body;
};

struct Syntax {
  explicit Syntax(std::string text);

  std::shared_ptr<const std::string> source;
  std::vector<Token> tokens;
  int architecture = 0;
  int version = 0;
  std::map<Token, Declaration> variables;
  std::map<Token, Function> functions;
};

}  // namespace ptx
