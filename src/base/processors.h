#pragma once

#include <optional>
#include <string>

namespace kr {

// How many processors the affinity of the process (that of its main thread) allows.
int affinity_processors();

// Gives this thread that affinity, in place of the one inherited from a pinned thread of the host.
void adopt_process_affinity();

// The tightest CPU quota of the process's control groups (v1 or v2) and their ancestors, in
// processors, rounded up. `root` is put before every path that is read.
std::optional<int> quota_processors(const std::string& root = "");

// The smaller of the two. The quota is read once per process. The affinity is read at most once a
// second, unless `fresh`.
int usable_processors(bool fresh = false);

}  // namespace kr
