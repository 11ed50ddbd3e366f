#pragma once

// A k-d tree of noisy observations, in which each cell stands for those within it.

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "solve/cells/metric.h"

namespace kr::solve {

// A variance depends on the training points only through the sum of g(x)^2 / noise over them, for
// functions g. A cell gives the midpoint rule for that sum: one observation at the centroid, with
// the precisions added up.
struct Cell {
  double precision = 0;
  double radius = 0;     // in the metric, from the centroid to the furthest corner of the box
  double variation = 0;  // the semivariogram at that distance
  int32_t children = 0;  // the first of two, or 0 where all of the points coincide
  int32_t sites = 1;     // distinct points
};

// In more dimensions, twice the cells gain so little that it looks like convergence.
constexpr int64_t kMostCellDim = 4;

// The box around some points.
struct Region {
  std::array<double, kMostCellDim> lowest{}, highest{};
  double radius = 0;  // in the metric
  int64_t longest_axis = 0;
};

class CellTree {
 public:
  // The noise has one value or one for each point, and is above 0.
  CellTree(SolverCall& call, Columns points, std::span<const double> noise, const Metric& metric);

  // Gives the memory that a tree keeps.
  static int64_t bytes(int64_t points, int64_t dim);

  int64_t dim() const { return std::ssize(scales_); }
  // The root is cell 0.
  const Cell& operator[](int32_t cell) const { return cells_[cell]; }
  const double* centroid(int32_t cell) const { return &centroids_[cell * dim()]; }

  Region region_of(Columns x, std::span<const int64_t> rows) const;
  // Gives the distance from a cell's centroid to the nearest point of a region.
  double distance(int32_t cell, const Region& region) const;
  double distance(int32_t cell, const double* point) const;

 private:
  void measure_box(Region& box) const;
  Region summarise(int32_t cell, Columns rows);

  std::vector<double> scales_;
  std::vector<Cell> cells_;
  std::vector<double> centroids_;
};

// Gives a value that parts a box along its longest axis: some points are below it, and some not.
double midpoint(const Region& box);

}  // namespace kr::solve
