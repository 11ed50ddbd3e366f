#pragma once

// Splits the text of a formula into names, numbers and symbols.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formula/source.h"

namespace kr {

struct Token {
  enum class Kind : uint8_t { End, Name, Number, Symbol };

  Kind kind = Kind::End;
  std::string_view text;
  Span span;
  double number = 0;
  bool starts_line = false;
};

// Whether the whole text is one name.
bool is_name(std::string_view text);

// The text of a number up to its Fortran kind, if it has one: "1.5" of "1.5_dp".
std::string_view without_kind(std::string_view number);

// Splits a source into tokens, and looks one ahead. A copy reads on without moving the original.
class Lexer {
 public:
  explicit Lexer(const Source& source) : source_(&source), next_(scan(0)) {}

  const Token& peek() const { return next_; }
  bool at_end() const { return next_.kind == Token::Kind::End; }
  Token take();
  // Takes the next token if it is this symbol.
  bool accept(std::string_view symbol);
  // Takes "name =" if that comes next, and gives the name.
  std::optional<Token> accept_definition();
  // Throws an error that says what should have come in place of the next token.
  [[noreturn]] void expected(std::string_view wanted) const;

 private:
  Token scan(size_t position) const;

  const Source* source_;
  Token next_;
};

}  // namespace kr
