#pragma once

// A model's points and weights as its predictions read them, with what those keep about them.

#include <vector>

#include "base/memo.h"
#include "runtime/kept.h"

namespace kr::solve {

// Threads may share it.
struct BoundModel {
  // The arrays in float64, for predictions that the model's own cannot serve.
  struct Widened {
    std::vector<double> points, weights;
  };

  Memo<Widened> widened;
  Kept kept;
};

}  // namespace kr::solve
