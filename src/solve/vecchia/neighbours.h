#pragma once

// The choice of what each point of a Vecchia factor is conditioned on.

#include <span>
#include <vector>

#include "solve/vecchia/entries.h"
#include "solve/vecchia/lanes.h"
#include "solve/vecchia/ordering.h"

namespace kr::solve {

// It suits the kernel's parameters when it was made, and any that are near them.
struct Neighbours {
  // The ridge has one value, or one for each point. There are at most `most_rank` landmarks, and
  // none if they would add little. Throws KR_ERR_INDEFINITE.
  Neighbours(SolverCall& call, const Entries& entries, std::span<const double> ridge,
             int64_t most_rank, Sequence order = Sequence::ByGap);

  // Gives the memory that this and a factor take without landmarks, for points of this dimension.
  static int64_t bytes(int64_t points, int64_t dim);

  // A block for each point, in an order that follows space. Copies of the last fill its group.
  Points members() const {
    return {reinterpret_cast<const Point*>(storage.data),
            static_cast<size_t>(storage.shape.count())};
  }

  OwnedTensor storage;
  std::vector<Point> sequence;  // of the blocks, in which each comes after those of its neighbours
  std::vector<Point> landmarks;
};

}  // namespace kr::solve
