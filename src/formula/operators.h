#pragma once

#include <span>

#include "base/names.h"

namespace kr {

// Every operator of the language. A description is the signature, a colon, and the meaning.
std::span<const NamedEntry> operator_list();

}  // namespace kr
