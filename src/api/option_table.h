#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/names.h"
#include "device/options.h"

namespace kr {

std::span<const NamedEntry> option_list();

// Both throw KR_ERR_OPTION. A refused value changes nothing, and whatever get gives, set takes.
void set_option(Options& options, std::string_view name, std::string_view value);
std::string get_option(const Options& options, std::string_view name);

}  // namespace kr
