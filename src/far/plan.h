#pragma once

// A plan: for each depth of the trees, its boxes, their proxy points, and which pairs take which
// route.

#include <memory>
#include <vector>

#include "device/pattern.h"
#include "far/tree.h"

namespace kr::far {

// These index what comes in twos.
enum : uint8_t { kRows, kColumns };
enum : uint8_t { kPoints, kProxies };

// The proxy points of a box. They are its whole grid, or else a skeleton of that: a few of its
// nodes, from which a kernel's values at the others follow.
struct Basis {
  int64_t rank() const { return std::ssize(nodes); }

  std::vector<Point> nodes;  // in [-1, 1]^d
  int64_t stride = 0;        // from the proxies of one box to the next's
  // Of a skeleton: [node of the grid][stride], and [proxy][padded size of the grid].
  std::vector<double> compress, expand;
};

struct BoxPair {
  int32_t row, column;
};

// The pairs of boxes at one offset, in the order of their rows.
struct Translation {
  Point offset;  // of the row's centre from the column's
  std::vector<BoxPair> pairs;
};

// Pairs of boxes in one group share their decisions, and their estimate of the error.
struct GroupedPair : BoxPair {
  int32_t group;
};

struct Layer {
  std::array<std::vector<Box>, 2> boxes;
  int order = 0;  // 0: no box is interpolated
  std::array<std::shared_ptr<const Basis>, 2> bases;

  Pattern near;
  std::array<std::array<Pattern, 2>, 2> evaluated;  // by what the rows are, then the columns
  std::vector<Translation> translations;
  bool single = false;  // Translations are in float32.

  std::vector<GroupedPair> approximated;
  std::vector<double> errors;  // squared, of each group, before the stakes of its points
};

struct Plan {
  std::array<std::shared_ptr<const Tree>, 2> trees;
  std::vector<Layer> layers;
  std::array<std::vector<Point>, 2> proxies{};
  int order = 0;  // the highest of the layers that have proxies

  int64_t bytes = 0;  // without the trees
  double cycles = 0;
  double squared_error = 0;             // as estimated
  std::vector<double> kernel_stakes{};  // that all its errors are measured with
};

}  // namespace kr::far
