#pragma once

#include <kreduce/kreduce.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/isa.h"

namespace kr {

// The options of one call, already checked.
struct Options {
  int threads = 0;                     // 0: the process's default
  std::optional<Isa> instruction_set;  // a cap; none: the best that the machine has
  int index_base = 0;
  std::vector<std::string> devices;  // "cpu", "cuda:0"; none: where the data is
  int64_t memory_budget = 0;         // bytes of working memory; 0: no bound
  bool prune = true;
  double tolerance = 0;
  kr_progress_fn progress = nullptr;
  void* progress_data = nullptr;
};

}  // namespace kr
