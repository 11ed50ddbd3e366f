#include "solve/pivoted_cholesky.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solve/dense.h"

namespace kr::solve {
namespace {

constexpr int64_t kPivotBlock = 64;
// A pivot is dropped if those before it in its block leave less than this share of it.
constexpr double kLeastNovelty = 0.02;
// A uniform draw passes over entries under this share of the largest, to keep the factor bounded.
constexpr double kLeastUniformPivot = 1e-3;

}  // namespace

PivotedCholesky::PivotedCholesky(SolverCall& call, PlanMatrix& matrix, std::vector<double> diagonal,
                                 int64_t most_rank)
    : call_(call),
      matrix_(matrix),
      diagonal_(std::move(diagonal)),
      left_(diagonal_),
      factor_(call.memory, most_rank, matrix.size()),
      random_(call.solver.seed) {
  for (double& entry : left_) entry = std::max(entry, 0.0);
}

double PivotedCholesky::remainder() const { return std::reduce(left_.begin(), left_.end()); }

// Without replacement: the lowest exponential variates, each divided by its weight.
std::vector<int64_t> PivotedCholesky::draw_pivots(int64_t count) {
  const bool uniform = call_.solver.preconditioner == Preconditioning::Nystrom;
  const double least = uniform ? kLeastUniformPivot * std::ranges::max(left_) : 0;
  const double rounding = 32 * epsilon_of(matrix_.dtype());
  std::vector<std::pair<double, int64_t>> keys;
  for (int64_t i = 0; i < std::ssize(left_); ++i) {
    const double variate = -std::log(random_.uniform());
    if (left_[i] <= std::max(least, rounding * diagonal_[i])) continue;
    keys.emplace_back(uniform ? variate : variate / left_[i], i);
  }
  std::vector<int64_t> pivots(std::min(count, std::ssize(keys)));
  std::partial_sort(keys.begin(), keys.begin() + std::ssize(pivots), keys.end());
  for (size_t k = 0; k < pivots.size(); ++k) pivots[k] = keys[k].second;
  return pivots;
}

// Turns columns of K - F'F into rows of F, at the start of the block, and gives their number.
int64_t PivotedCholesky::eliminate(std::span<const int64_t> pivots, Columns block) {
  const Matrix<double> corner(call_.memory, block.rows, block.rows);
  int64_t kept = 0;
  for (int64_t k = 0; k < block.rows; ++k) {
    const int64_t pivot = pivots[k];
    double novelty = block(k, pivot);
    for (int64_t j = 0; j < kept; ++j) {
      double entry = block(j, pivot);
      for (int64_t i = 0; i < j; ++i) entry -= corner(kept, i) * corner(j, i);
      corner(kept, j) = entry / corner(j, j);
      novelty -= corner(kept, j) * corner(kept, j);
    }
    const double rounding = 32 * epsilon_of(matrix_.dtype()) * diagonal_[pivot];
    if (!(novelty > std::max(kLeastNovelty * left_[pivot], rounding))) continue;
    corner(kept, kept) = std::sqrt(novelty);
    if (kept != k) std::copy_n(&block(k, 0), block.columns, &block(kept, 0));
    ++kept;
  }
  solve_lower(call_, corner.block(0, 0, kept, kept), block.row_range(0, kept));
  return kept;
}

bool PivotedCholesky::grow() {
  const std::vector<int64_t> pivots = draw_pivots(std::min(kPivotBlock, factor_.rows - rank_));
  if (pivots.empty()) return false;
  const Columns block = factor_.row_range(rank_, std::ssize(pivots));
  matrix_.columns(pivots, block);
  const Matrix<double> at_pivots(call_.memory, block.rows, rank_);
  for (int64_t j = 0; j < rank_; ++j) {
    for (int64_t k = 0; k < block.rows; ++k) at_pivots(k, j) = factor_(j, pivots[k]);
  }
  multiply(call_, block, at_pivots, factor(), -1, 1);
  const int64_t kept = eliminate(pivots, block);

  std::vector<double> left = left_;
  double weight = 0;
  for (int64_t k = 0; k < kept; ++k) {
    const double* row = &block(k, 0);
    weight = std::max(weight, std::transform_reduce(row, row + block.columns, row, 0.0));
    for (int64_t i = 0; i < block.columns; ++i) left[i] -= row[i] * row[i];
  }
  for (size_t i = 0; i < left.size(); ++i) {
    if (!(left[i] >= -0.1 * std::abs(diagonal_[i]))) return false;
    left[i] = std::max(left[i], 0.0);
  }
  if (kept == 0) return false;
  left_ = std::move(left);
  rank_ += kept;
  last_weight_ = weight;
  largest_weight_ = std::max(largest_weight_, weight);
  return true;
}

}  // namespace kr::solve
