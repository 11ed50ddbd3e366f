#pragma once

// A sample of rows that covers the data evenly.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/random.h"

namespace kr::solve {

// Draws one row from each of `count` equal intervals, in case the data is sorted or periodic. It
// takes no seed, so that the parameters of a model depend on its data alone.
inline std::vector<int64_t> spread_rows(int64_t rows, int64_t count) {
  std::vector<int64_t> drawn(std::min(rows, count));
  Random random(0);
  for (int64_t k = 0; k < std::ssize(drawn); ++k) {
    const int64_t begin = k * rows / std::ssize(drawn);
    drawn[k] = begin + random.below((k + 1) * rows / std::ssize(drawn) - begin);
  }
  return drawn;
}

}  // namespace kr::solve
