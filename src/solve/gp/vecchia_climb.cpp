#include "solve/gp/vecchia_climb.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solve/algebra/spread_rows.h"
#include "solve/gp/vecchia_likelihood.h"
#include "solve/vecchia/ordering.h"
#include "solve/vecchia/scaled_points.h"

namespace kr::solve {
namespace {

// Each subset has so many times the points of the one before.
constexpr int64_t kGrowth = 5;
constexpr int64_t kSmallestSubset = 2000;
constexpr int64_t kPatchPoints = 32;
// A subset would switch off some coordinates by chance, and no gradient brings those back.
constexpr double kLargestFactorOnSubset = 10;
// A climb ends at steps that gain less than this, and on a large set at so much for each value.
constexpr double kLeastGain = 0.01;
constexpr double kLeastGainOnSubset = 0.2;
constexpr double kLeastGainPerValue = 5e-7;
// Parameters that have gained so much for each value may call for other neighbours.
constexpr double kStaleGain = 0.03;
constexpr int kMostRounds = 3;

// Half are spread over the data. The rest are patches, which show the noise and the finest scales.
std::vector<int64_t> subset_rows(Points spatial, int64_t count) {
  const int64_t n = std::ssize(spatial);
  if (count == n) return {spatial.begin(), spatial.end()};
  std::vector<bool> taken(n);
  for (const int64_t place : spread_rows(n, count / 2)) taken[place] = true;
  for (const int64_t patch : spread_rows(n / kPatchPoints, count / 2 / kPatchPoints)) {
    std::fill_n(taken.begin() + patch * kPatchPoints, kPatchPoints, true);
  }
  std::vector<int64_t> rows;
  for (int64_t place = 0; place < n; ++place) {
    if (taken[place]) rows.push_back(spatial[place]);
  }
  return rows;
}

Matrix<double> chosen_rows(SolverCall& call, Columns all, std::span<const int64_t> rows) {
  Matrix<double> chosen(call.memory, std::ssize(rows), all.columns);
  for (int64_t i = 0; i < chosen.rows; ++i) {
    for (int64_t j = 0; j < all.columns; ++j) chosen(i, j) = all(rows[i], j);
  }
  return chosen;
}

std::vector<Point> spatial_order(SolverCall& call, Covariance& covariance, Columns x) {
  const Entries entries(call, covariance.plans().entries(),
                        covariance.inputs(x.tensor(), x.tensor()));
  return order_points(call, scaled_points(call, entries, kBlockSide)).spatial;
}

}  // namespace

int64_t vecchia_climb_bytes(const GpProblem& problem) {
  constexpr int64_t kBatchBytes = int64_t{1} << 20;
  const int64_t dim = problem.x.shape[1];
  const int64_t sides = problem.y.columns + (problem.trend == Trend::Linear ? dim : 0) + 1;
  return Neighbours::bytes(problem.y.rows, dim) + kBatchBytes +
         checked_product(problem.y.rows, 16 * dim + 32 * sides);
}

GpMaximum climb_by_vecchia(SolverCall& call, const GpProblem& problem,
                           std::span<const double> noise_pattern, const GpFreedom& freedom,
                           const GpValues& start, int64_t most_steps) {
  const Matrix<double> x = call.fetch_matrix(problem.x);
  const SolverCall::OnCpu on_cpu(call);
  problem.covariance.set_parameters(start.parameters);
  const std::vector<Point> spatial = spatial_order(call, problem.covariance, x);
  std::vector<int64_t> counts = {x.rows};
  while (counts.back() >= kGrowth * kSmallestSubset) counts.push_back(counts.back() / kGrowth);
  std::ranges::reverse(counts);
  const auto all_counts = static_cast<double>(std::reduce(counts.begin(), counts.end()));

  GpMaximum best;
  best.values = start;
  double done = 0;
  for (const int64_t count : counts) {
    const double begin = std::exchange(done, done + static_cast<double>(count) / all_counts);
    const SolverCall::ProgressRange stage(call, begin, done);
    const bool is_last = count == x.rows;
    const std::vector<int64_t> rows = subset_rows(spatial, count);
    const Matrix<double> points = chosen_rows(call, x, rows);
    const Matrix<double> targets = chosen_rows(call, problem.y, rows);
    const std::vector<double> pattern = noise_of_rows(noise_pattern, rows);
    const auto values = static_cast<double>(targets.elements().size());
    GpFreedom allowed = freedom;
    if (!is_last) allowed.largest_factor = kLargestFactorOnSubset;
    const double least_gain =
        (is_last ? kLeastGain : kLeastGainOnSubset) + kLeastGainPerValue * values;
    for (Secant& secant : best.curvature) {
      for (double& fall : secant.fall) fall *= kGrowth;
    }
    int64_t steps = 0;
    for (int round = 0; round < kMostRounds && steps < most_steps; ++round) {
      std::optional<SolverCall::ProgressRange> progress(std::in_place, call, 0.0, 0.1);
      VecchiaLikelihood likelihood(call, problem.covariance, points, targets, problem.trend,
                                   best.values.with(pattern));
      progress.emplace(call, 0.1, 1.0);
      best = climb(call, likelihood, pattern, allowed, best.values,
                   {most_steps - steps, least_gain, std::move(best.curvature)});
      best.steps = steps += best.steps;
      best.report.preconditioner_rank = static_cast<double>(likelihood.rank());
      if (best.gain < kStaleGain * values) break;
    }
  }
  return best;
}

}  // namespace kr::solve
