#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/hash.h"

namespace kr {

// Compiled kernels in the folder of the setting cache_dir, which processes share without locks or
// an index. It is only an optimisation: whatever goes wrong there is a miss, or an entry not saved.
std::optional<std::string> load_from_disk(const Digest& key);
void save_to_disk(const Digest& key, std::string_view payload) noexcept;

// Brings the folder within the setting cache_bytes, and sweeps stale temporaries.
void trim_disk();

// Removes our files from the folder, as far as it allows.
void clear_disk();

// Lines for the diagnostics: the folder, what it holds, and why it is not used.
std::string describe_disk();

}  // namespace kr
