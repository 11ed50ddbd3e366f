#pragma once

// The entries of a kernel matrix at chosen rows and columns, in float64 and on the host.

#include <cstdint>
#include <span>
#include <vector>

#include "solve/algebra/solver_call.h"

namespace kr::solve {

// Up to this dimension, a few dozen neighbours surround a point and screen it from the rest.
constexpr int64_t kMostSpatialDim = 3;

// Lists of points are large, and 32 bits halve them.
using Point = int32_t;
using Points = std::span<const Point>;

class Entries {
 public:
  // `dense` is a Dense plan of a scalar, with as many rows as columns and no input over pairs. An
  // input that is packed on the host in float64 is borrowed, so a fit may go on changing it.
  Entries(SolverCall& call, const Plan& dense, std::span<const Tensor> inputs);

  int64_t size() const { return size_; }
  const Plan& plan() const { return dense_; }
  std::span<const OwnedTensor> inputs() const { return inputs_; }

  struct Gathered {
    std::vector<Tensor> inputs;
    std::vector<OwnedTensor> copies;
  };
  // Gives the plan's inputs for these rows and columns.
  Gathered gather(Points rows, Points columns) const;
  // Gives them for a batch of square blocks, each with `side` members.
  Gathered gather_blocks(Points members, int64_t side) const;

  // Runs the plan, or another that begins with its inputs.
  void run(const Plan& plan, std::span<const Tensor> inputs, const Tensor& out) const;

  void rectangle(Points rows, Points columns, Columns out) const;
  // Writes one square after another, as one job.
  void blocks(const Gathered& batch, int64_t count, int64_t side, double* out) const;
  std::vector<double> diagonal(Points points) const;

 private:
  OwnedTensor copy_rows(const Tensor& from, Points rows) const;

  SolverCall& call_;
  const Plan& dense_;
  std::vector<OwnedTensor> inputs_;
  int64_t size_ = 0;
};

// Gives the numbers from 0 to count - 1.
std::vector<Point> all_points(int64_t count);

// Gives at most `count` of these points, one from each of so many equal runs.
std::vector<Point> spread_points(Points points, int64_t count);

}  // namespace kr::solve
