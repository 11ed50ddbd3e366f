#pragma once

// The library's exception, and helpers that build its messages.

#include <kreduce/kreduce.h>

#include <array>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/wording.h"

namespace kr {

// The one exception type of the library. The C shell turns it into a status and a kr_error.
class Error : public std::runtime_error {
 public:
  Error(kr_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  kr_status status() const { return status_; }

 private:
  kr_status status_;
};

// Numbers go through to_chars, which is exact and ignores the host's locale.
template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_arithmetic_v<Part> && !std::is_same_v<Part, char>) {
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), part).ptr);
  } else {
    text += part;
  }
}

// Joins strings and numbers.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn]] void fail(kr_status status, const Parts&... parts) {
  throw Error(status, cat(parts...));
}

}  // namespace kr
