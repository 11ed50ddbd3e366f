#include "solve/gp/vecchia_likelihood.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "solve/algebra/dense.h"
#include "solve/gp/vecchia_gradient.h"

namespace kr::solve {
namespace {

// The features and their gradient may each take so much memory.
constexpr int64_t kFeatureBytes = int64_t{1} << 30;
// Beyond this rank, or this share of the points, landmarks cost more than they add.
constexpr int64_t kMostRank = 512;
constexpr int64_t kPointsPerLandmark = 16;
// On many points they take most of the time. So the rank falls to the second figure, to keep the
// features to the first.
constexpr int64_t kUsualFeatures = int64_t{2} << 20;
constexpr int64_t kUsualRank = 128;

int64_t affordable_rank(const SolverCall& call, int64_t points, int64_t dim) {
  const int64_t spare = call.memory.available() - Neighbours::bytes(points, dim);
  const int64_t fitting = std::min(spare / 4, kFeatureBytes) / (8 * (points + 4 * kMostRank));
  const int64_t quick =
      dim > kMostSpatialDim ? kMostRank : std::max(kUsualFeatures / points, kUsualRank);
  return std::clamp<int64_t>(std::min({fitting, quick, points / kPointsPerLandmark}), 0, kMostRank);
}

}  // namespace

VecchiaLikelihood::VecchiaLikelihood(SolverCall& call, Covariance& covariance, Columns x, Columns y,
                                     Trend trend, const Hyperparameters& near, bool has_landmarks)
    : Likelihood(call, covariance, x.tensor(), y, trend),
      entries_(call, covariance.plans().entries(), covariance.inputs(x_, x_)),
      sides_(call.memory, y.rows, y.columns + trend_.size()) {
  write_sides(sides_);
  covariance.set_parameters(near.parameters);
  neighbours_ = std::make_shared<Neighbours>(
      call, entries_, near.noise, has_landmarks ? affordable_rank(call, x.rows, x.columns) : 0);
}

// Does what marginalise_trend does, to whitened columns.
double VecchiaLikelihood::marginalise(VecchiaFactor::Whitened& sides) {
  const int64_t targets = y_.columns;
  const int64_t size = trend_.size();
  const Matrix<double> precision(call_.memory, size, size);
  const Matrix<double> fitted(call_.memory, size, targets);
  for (const Columns part : {Columns(sides.errors), Columns(sides.coefficients)}) {
    if (part.rows == 0) continue;
    const Columns basis = part.column_range(targets, size);
    multiply(call_, precision, basis.transposed(), basis, 1, 1);
    multiply(call_, fitted, basis.transposed(), part.column_range(0, targets), 1, 1);
  }
  factorise_trend_precision(call_, precision);
  solve_factored(call_, precision, fitted);
  for (const Columns part :
       {Columns(sides.errors), Columns(sides.coefficients), Columns(sides.residuals)}) {
    if (part.rows == 0) continue;
    const Columns basis = part.column_range(targets, size);
    multiply(call_, part.column_range(0, targets), basis, fitted, -1, 1);
    solve_lower(call_, precision, basis.transposed());
    for (int64_t i = 0; i < basis.rows; ++i) {
      for (int64_t k = 0; k < size; ++k) basis(i, k) *= std::sqrt(static_cast<double>(targets));
    }
  }
  return factored_log_determinant(precision);
}

Report VecchiaLikelihood::compute(std::span<const double> noise, Hyperparameters* gradient) {
  std::optional<SolverCall::ProgressRange> progress(std::in_place, call_, 0.0, 0.4);
  VecchiaFactor factor(call_, entries_, neighbours_, noise, gradient != nullptr);
  progress.emplace(call_, 0.4, 1.0);
  VecchiaFactor::Whitened sides = factor.whiten(sides_);
  const double log_determinant =
      factor.log_determinant() + (trend_.size() > 0 ? marginalise(sides) : 0);
  std::vector<double> misfits = column_products(call_, sides.errors, sides.errors);
  std::ranges::transform(misfits, column_products(call_, sides.coefficients, sides.coefficients),
                         misfits.begin(), std::plus());
  Report report = Report::exact(cat("Vecchia's approximation, with ", kBlockSide - 1,
                                    " neighbours and ", factor.rank(), " landmarks"));
  report.log_likelihood = log_density(std::span(misfits).first(y_.columns), log_determinant);
  report.standard_error = 0;
  if (gradient != nullptr) {
    *gradient = vecchia_gradient(call_, covariance_, x_, entries_, neighbours_->landmarks, factor,
                                 sides, y_.columns);
  }
  return report;
}

}  // namespace kr::solve
