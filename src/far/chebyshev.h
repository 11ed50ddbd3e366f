#pragma once

// Interpolation on grids of Chebyshev points in [-1, 1]^d.

#include <array>
#include <span>
#include <vector>

#include "far/kernel_tape.h"

namespace kr::far {

constexpr int kMostOrder = 24;

// The zeros of the Chebyshev polynomial of this order, and their Lagrange polynomials.
class Nodes {
 public:
  explicit Nodes(int order);

  int order() const { return static_cast<int>(places.size()); }
  // out[k * stride + m] is polynomial k at at[m].
  void evaluate(std::span<const double> at, double* out, int64_t stride) const;

  std::vector<double> places;

 private:
  std::vector<double> scales_;
};

// A grid has one node along an axis of no width. Its last axis is contiguous.
struct Grid {
  Grid(int order, const Point& half);

  int64_t size() const { return int64_t{axes[0].order()} * axes[1].order() * axes[2].order(); }
  std::vector<Point> points() const;

  std::array<Nodes, kMostAxes> axes;
};

// Moves values between a grid and another within it: that of a child box, or one of another order.
class Transfer {
 public:
  static constexpr int kSameBox = -1;
  Transfer(const Grid& outer, const Grid& inner, int corner);

  // Adds the outer polynomial's values at the inner nodes.
  void add_inwards(const double* outer, double* inner, std::vector<double>& scratch) const;
  // The transpose: spreads weights at the inner nodes over the outer ones.
  void add_outwards(const double* inner, double* outer, std::vector<double>& scratch) const;

 private:
  struct Matrix {
    int64_t from = 1, to = 1;
    std::vector<double> entries;  // [from][to, padded]
  };
  using Matrices = std::array<Matrix, kMostAxes>;
  void add(const Matrices& matrices, const double* from, double* to,
           std::vector<double>& scratch) const;

  Matrices inwards_, outwards_;
  int64_t largest_;
  bool is_identity_;
};

}  // namespace kr::far
