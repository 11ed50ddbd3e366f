#pragma once

#include <cstdint>

#include "device/pattern.h"

namespace kr {

// A checked copy of the user's range arrays. Safe to use from many threads.
class Ranges {
 public:
  // Checks what a plan of this axis reads against M and N. Throws KR_ERR_RANGES, naming the entry.
  void check(int plan_axis, int64_t m, int64_t n) const;

  // The pairs of a plan of `plan_axis`, arranged for a reduction over `axis`. The two differ in
  // some steps of a derivative.
  const Pattern& pattern(int plan_axis, int axis) const;
};

}  // namespace kr
