#pragma once

// What every exported function needs at the C boundary: catching exceptions and checking pointers.

#include <kreduce/kreduce.h>

#include <string_view>
#include <type_traits>

#include "api/float_environment.h"
#include "base/error.h"

namespace kr {

// Turns the exception being handled into a status and, if `error` is not null, an error object.
kr_status report_current_exception(kr_error** error) noexcept;

// The message of an error before it was worded, to pass on to another rank.
const char* marked_message(const kr_error& error);

// The boundary of every exported function that can fail: no exception leaves `body`, which runs in
// the library's floating-point environment. It may take that FloatEnvironment& as its argument.
template <class Body>
kr_status guarded(kr_error** error, const Body& body) noexcept {
  FloatEnvironment environment;
  if (error != nullptr) *error = nullptr;
  try {
    if constexpr (std::is_invocable_v<Body>) {
      body();
    } else {
      body(environment);
    }
    return KR_OK;
  } catch (...) {
    return report_current_exception(error);
  }
}

// Returns a copy that the caller frees with kr_text_free.
char* copy_text(std::string_view text);

// Throws KR_ERR_ARGUMENT if the argument called `name` in the header is null.
template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(KR_ERR_ARGUMENT, "the argument ", name, " is NULL");
  return pointer;
}

// Returns where a new handle or text goes, having set it to NULL in case the call fails.
template <class T>
T*& result_slot(T** pointer, const char* name) {
  return *required(pointer, name) = nullptr;
}

// Stores a result that the caller may decline by passing NULL.
template <class T>
void store_if_wanted(T* pointer, std::type_identity_t<T> value) {
  if (pointer != nullptr) *pointer = value;
}

}  // namespace kr
