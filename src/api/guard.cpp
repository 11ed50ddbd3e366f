#include "api/guard.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>
#include <span>
#include <stdexcept>
#include <utility>

struct kr_error {
  kr_status status = KR_OK;
  const char* message = "";
  bool allocated = false;        // as one block, with its messages behind it
  const char* marked = nullptr;  // null if the message reads the same in every language
  char* reworded = nullptr;
};

namespace kr {
namespace {

// There is one spare error for each status, which is handed out when there is no memory for a new
// one.
constinit std::array<kr_error, KR_ERR_NOT_CONVERGED + 1> spare_errors = [] {
  std::array<kr_error, KR_ERR_NOT_CONVERGED + 1> errors{};
  kr_status status = KR_OK;
  for (kr_error& error : errors) error = {status++, "no memory was left to describe the error"};
  errors[KR_ERR_MEMORY].message = "out of memory";
  return errors;
}();

// Returns the length of the UTF-8 character that starts `text`, or 0 if it is malformed.
size_t character_length(std::span<const char> text) {
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const size_t length = size_t{2} + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (lead < 0xc2 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xc0U) != 0x80) return 0;
    code = code << 6U | (byte(at) & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return lead > 0xf4 || code < kSmallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

// Messages quote the user's bytes, whole or cut short, and bindings decode them as UTF-8.
void replace_malformed_bytes(std::span<char> text) {
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (length == 0) text[0] = '?';
    text = text.subspan(std::max<size_t>(length, 1));
  }
}

kr_error* make_error(kr_status status, std::string_view prefix, std::string_view message) {
  const std::string_view marked = has_marks(message) ? message : "";
  std::string plain;
  try {
    if (!marked.empty()) message = plain = worded(marked);
  } catch (const std::bad_alloc&) {
    return &spare_errors[status];
  }
  const size_t length = prefix.size() + message.size();
  void* block = std::malloc(sizeof(kr_error) + length + marked.size() + 2);
  if (block == nullptr) return &spare_errors[status];
  char* text = static_cast<char*>(block) + sizeof(kr_error);
  *std::ranges::copy(message, std::ranges::copy(prefix, text).out).out = '\0';
  replace_malformed_bytes({text, length});
  char* kept = text + length + 1;
  *std::ranges::copy(marked, kept).out = '\0';
  return new (block) kr_error{status, text, true, marked.empty() ? nullptr : kept};
}

}  // namespace

kr_status report_current_exception(kr_error** error) noexcept {
  const auto report = [error](kr_status status, const char* prefix, const char* message) {
    if (error != nullptr) *error = make_error(status, prefix, message);
    return status;
  };
  try {
    throw;
  } catch (const Error& failure) {
    return report(failure.status(), "", failure.what());
  } catch (const std::bad_alloc&) {
    return report(KR_ERR_MEMORY, "", "out of memory");
  } catch (const std::length_error&) {
    return report(KR_ERR_MEMORY, "", "out of memory: an array would exceed the address space");
  } catch (const std::exception& failure) {
    return report(KR_ERR_INTERNAL, "internal error in kreduce: ", failure.what());
  } catch (...) {
    return report(KR_ERR_INTERNAL, "internal error in kreduce: ", "an unknown exception");
  }
}

const char* marked_message(const kr_error& error) {
  return error.marked == nullptr ? error.message : error.marked;
}

char* copy_text(std::string_view text) {
  char* copy = static_cast<char*>(std::malloc(text.size() + 1));
  if (copy == nullptr) throw std::bad_alloc();
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

}  // namespace kr

kr_status kr_error_status(const kr_error* error) {
  return error == nullptr ? KR_OK : error->status;
}

const char* kr_error_message(const kr_error* error) {
  return error == nullptr ? "" : error->message;
}

const char* kr_error_reword(kr_error* error, int32_t language, const char* names) {
  if (error == nullptr || error->marked == nullptr) return kr_error_message(error);
  try {
    std::string text = kr::worded(error->marked, language, names == nullptr ? "" : names);
    kr::replace_malformed_bytes(text);
    std::free(std::exchange(error->reworded, kr::copy_text(text)));
    return error->reworded;
  } catch (const std::bad_alloc&) {
    return error->message;
  }
}

void kr_error_free(kr_error* error) {
  if (error == nullptr || !error->allocated) return;
  std::free(error->reworded);
  std::free(error);
}

void kr_text_free(char* text) { std::free(text); }
