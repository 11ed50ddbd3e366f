#pragma once

// Three orders of a set of points, from one k-d tree whose nodes each take their most central
// point.

#include <vector>

#include "solve/vecchia/entries.h"

namespace kr::solve {

// A low rank never takes more points than this.
constexpr int64_t kMostLandmarks = 1024;

// The coarse-to-fine order may keep together short runs of near points with about the same gap.
enum class Sequence : uint8_t { ByGap, InRuns };

struct Ordering {
  // Points that are near in this order are near in space.
  std::vector<Point> spatial;
  // Each is about as far from those before it as any can be, as in the maximin order.
  std::vector<Point> coarse_to_fine;
  // Each stands for many points that those before it are far from. No two coincide.
  std::vector<Point> landmarks;
};

Ordering order_points(SolverCall& call, Columns points, Sequence sequence = Sequence::ByGap);

}  // namespace kr::solve
