#pragma once

// The rows or the columns of a problem: their points, and their factors or weights.

#include <vector>

#include "far/problem.h"

namespace kr::far {

using Label = uint32_t;  // a row's or a column's place in the job

// Light passes over points are shared among threads in stretches of this many.
constexpr int64_t kStretch = 1 << 14;
// One that reads them out of order asks for each this far ahead.
constexpr int64_t kPrefetched = 24;

class Side {
 public:
  // The level is Row or Column.
  Side(Problem& problem, Level level);

  int axes() const { return axes_; }
  Point point(Label label) const {
    Point point{};
    for (int axis = 0; axis < axes_; ++axis) point[axis] = at(label, axis);
    return point;
  }
  // The factors or the weights of these labels, each for all of them in turn.
  std::vector<double> multipliers(const Problem& problem, std::span<const Label> labels) const;
  // Frees the points and the multipliers, once a tree and its stakes have them.
  void drop_values() {
    floats_ = std::vector<float>();
    doubles_ = std::vector<double>();
  }

  // Those with a value that is not finite are left to exact work, which spreads it as it should.
  std::vector<Label> finite, others;

 private:
  double at(int64_t label, int64_t k) const {
    const int64_t place = label * width_ + k;
    return floats_.empty() ? doubles_[place] : floats_[place];
  }

  const void* address_of(int64_t label) const {
    if (floats_.empty()) return &doubles_[label * width_ + axes_];
    return &floats_[label * width_ + axes_];
  }

  int axes_;
  int64_t width_;
  // One of them has the values, in the job's dtype.
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

// The values for Problem::constants.
std::vector<double> constants_of(const Problem& problem);

}  // namespace kr::far
