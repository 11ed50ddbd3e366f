#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace kr {

// The number that is the whole of `text`, whatever the host's locale. `format` is from_chars' own.
template <class Number, class... Format>
std::optional<Number> parse_number(std::string_view text, Format... format) {
  Number number{};
  const char* begin = text.data();
  const char* end = begin + text.size();
  const auto result = std::from_chars(begin, end, number, format...);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return number;
}

}  // namespace kr
