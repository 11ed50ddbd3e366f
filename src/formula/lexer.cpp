#include "formula/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <utility>

namespace kr {
namespace {

// Longer symbols come before their prefixes.
constexpr std::array<std::string_view, 20> kSymbols = {"**", "<=", ">=", "==", "!=", "<", ">",
                                                       "|",  "+",  "-",  "*",  "/",  "(", ")",
                                                       "[",  "]",  ",",  ";",  "=",  ":"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_name_character(char c) {
  return is_digit(c) || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '_';
}

// As in Fortran, an exponent may begin with d, and a kind may follow: 1.5d0, 1.5_dp.
size_t number_length(std::string_view text) {
  const auto has = [&](size_t at, std::string_view any) {
    return at < text.size() && any.find(text[at]) != std::string_view::npos;
  };
  const auto skip = [&](size_t at, bool (*passes)(char)) {
    while (at < text.size() && passes(text[at])) ++at;
    return at;
  };
  size_t end = skip(0, is_digit);
  if (has(end, ".")) end = skip(end + 1, is_digit);
  if (has(end, "eEdD")) {
    const size_t first = end + (has(end + 1, "+-") ? 2 : 1);
    if (skip(first, is_digit) > first) end = skip(first, is_digit);
  }
  const size_t kind_end = has(end, "_") ? skip(end, is_name_character) : end;
  return kind_end > end + 1 ? kind_end : end;
}

[[noreturn]] void reject_character(const Source& source, size_t position) {
  const char c = source.text()[position];
  const Span span{position, position + 1};
  if (c < ' ' || c > '~') source.reject(span, "unexpected character: only ASCII text is allowed");
  source.reject(span, "unexpected character '", c, "'", c == '^' ? " (a power is f**n)" : "",
                c == '%' ? " (a remainder is Mod(f,g,0))" : "");
}

}  // namespace

bool is_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_character);
}

std::string_view without_kind(std::string_view number) {
  return number.substr(0, number.find('_'));
}

Token Lexer::scan(size_t position) const {
  const std::string_view text = source_->text();
  const size_t begin = std::min(text.find_first_not_of(" \t\r\n\f\v", position), text.size());
  Token token;
  token.span = {position, position};
  token.starts_line = text.substr(position, begin - position).find('\n') != std::string_view::npos;
  const std::string_view rest = text.substr(begin);
  if (rest.empty()) return token;

  size_t length = 0;
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    token.kind = Token::Kind::Number;
    length = number_length(rest);
    std::string digits(without_kind(rest.substr(0, length)));
    std::ranges::replace_if(digits, [](char c) { return c == 'd' || c == 'D'; }, 'e');
    if (std::from_chars(digits.data(), digits.data() + digits.size(), token.number).ec !=
        std::errc()) {
      const Span span{begin, begin + length};
      source_->reject(span, "the number ", source_->quote(span), " is out of the range of float64");
    }
  } else if (is_name_character(rest[0])) {
    token.kind = Token::Kind::Name;
    length = std::ranges::find_if_not(rest, is_name_character) - rest.begin();
  } else {
    token.kind = Token::Kind::Symbol;
    const auto* const symbol = std::ranges::find_if(
        kSymbols, [&](std::string_view s) { return rest[0] == s[0] && rest.starts_with(s); });
    if (symbol == kSymbols.end()) reject_character(*source_, begin);
    length = symbol->size();
  }
  token.text = rest.substr(0, length);
  token.span = {begin, begin + length};
  return token;
}

Token Lexer::take() { return std::exchange(next_, scan(next_.span.end)); }

bool Lexer::accept(std::string_view symbol) {
  if (next_.text != symbol) return false;
  take();
  return true;
}

std::optional<Token> Lexer::accept_definition() {
  if (next_.kind != Token::Kind::Name || scan(next_.span.end).text != "=") return std::nullopt;
  const Token name = take();
  take();
  return name;
}

void Lexer::expected(std::string_view wanted) const {
  if (next_.kind == Token::Kind::End) {
    source_->reject(next_.span, "expected ", wanted, " but the text ends");
  }
  source_->reject(next_.span, "expected ", wanted, " but found '", source_->quote(next_.span), "'");
}

}  // namespace kr
