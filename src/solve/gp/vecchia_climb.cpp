#include "solve/gp/vecchia_climb.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solve/algebra/spread_rows.h"
#include "solve/gp/binned_data.h"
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
constexpr double kLeastRoughGain = 0.5;  // where another climb will follow
constexpr double kLeastGainPerValue = 5e-7;
// Parameters that have gained so much for each value may call for other neighbours.
constexpr double kStaleGain = 0.03;
constexpr int kMostRounds = 3;
// Where bins will give the kernel's parameters, so many points are enough for the noise.
constexpr int64_t kEnoughForNoise = 150000;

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

Observations chosen_rows(SolverCall& call, const Observations& all, std::span<const int64_t> rows) {
  const auto chosen = [&](Columns from) {
    Matrix<double> to(call.memory, std::ssize(rows), from.columns);
    for (int64_t i = 0; i < to.rows; ++i) std::copy_n(&from(rows[i], 0), to.columns, &to(i, 0));
    return to;
  };
  return {chosen(all.points), chosen(all.targets), noise_of_rows(all.noise, rows)};
}

class VecchiaClimb {
 public:
  VecchiaClimb(SolverCall& call, const GpProblem& problem, const Observations& all,
               const GpFreedom& freedom, const GpValues& start, int64_t most_steps)
      : call_(call), problem_(problem), all_(all), freedom_(freedom), most_steps_(most_steps) {
    best_.values = start;
  }

  GpMaximum run() {
    const int64_t n = all_.points.rows;
    const std::vector<Point> spatial = spatial_order();
    std::vector<int64_t> counts = {n};
    while (counts.back() >= kGrowth * kSmallestSubset) counts.push_back(counts.back() / kGrowth);
    std::ranges::reverse(counts);
    const double share = 0.9 / static_cast<double>(std::reduce(counts.begin(), counts.end()));
    double done = 0;
    std::optional<Observations> binned;
    for (const int64_t count : counts) {
      const double begin = std::exchange(done, done + share * static_cast<double>(count));
      const SolverCall::ProgressRange progress(call_, begin, done);
      GpFreedom allowed = freedom_;
      if (count < n) allowed.largest_factor = kLargestFactorOnSubset;
      for (Secant& secant : best_.curvature) {
        for (double& fall : secant.fall) fall *= kGrowth;
      }
      const bool is_close = count == n && !binned && (is_spatial(problem_) || is_large(problem_));
      climb_on(chosen_rows(call_, all_, subset_rows(spatial, count)), allowed,
               is_close ? kLeastGain : kLeastRoughGain, count == n && !is_close, !binned);
      // Bins that failed only get smaller as the data gets denser and shows more detail.
      if (binned || count == counts.front()) binned = bin();
      if (binned && count >= kEnoughForNoise) break;
    }
    if (binned && !freedom_.parameters.empty()) climb_on_bins(*binned);
    return best_;
  }

 private:
  std::vector<Point> spatial_order() {
    Covariance& covariance = problem_.covariance;
    covariance.set_parameters(best_.values.parameters);
    const Tensor x = all_.points.tensor();
    const Entries entries(call_, covariance.plans().entries(), covariance.inputs(x, x));
    return order_points(call_, scaled_points(call_, entries, kBlockSide)).spatial;
  }

  std::optional<Observations> bin() {
    if (!is_large(problem_) || !is_spatial(problem_)) return std::nullopt;
    problem_.covariance.set_parameters(best_.values.parameters);
    return bin_observations(call_, problem_.covariance, all_, best_.values.noise_factor);
  }

  // A few neighbours cannot average the noise of dense points, so they miss the finest scales that
  // the data shows. Bins have done the averaging, and say little of the noise itself.
  void climb_on_bins(const Observations& binned) {
    const SolverCall::ProgressRange progress(call_, 0.9, 1.0);
    GpFreedom allowed = freedom_;
    allowed.noise = false;
    best_.curvature.clear();
    climb_on(binned, allowed, 10 * kLeastGain, false, true);
    best_.report.message += cat(", on the means of ", binned.points.rows, " bins");
  }

  void climb_on(const Observations& data, const GpFreedom& allowed, double least_gain,
                bool trusts_curvature, bool has_landmarks) {
    const auto values = static_cast<double>(data.targets.elements().size());
    int64_t steps = 0;
    for (int round = 0; round < kMostRounds && steps < most_steps_; ++round) {
      std::optional<SolverCall::ProgressRange> progress(std::in_place, call_, 0.0, 0.1);
      VecchiaLikelihood likelihood(call_, problem_.covariance, data.points, data.targets,
                                   problem_.trend, best_.values.with(data.noise), has_landmarks);
      progress.emplace(call_, 0.1, 1.0);
      best_ = climb(call_, likelihood, data.noise, allowed, best_.values,
                    {most_steps_ - steps, least_gain + kLeastGainPerValue * values,
                     std::move(best_.curvature), trusts_curvature});
      best_.steps = steps += best_.steps;
      if (best_.gain < kStaleGain * values) break;
    }
  }

  SolverCall& call_;
  const GpProblem& problem_;
  const Observations& all_;
  const GpFreedom& freedom_;
  int64_t most_steps_;
  GpMaximum best_;
};

}  // namespace

int64_t vecchia_climb_bytes(const GpProblem& problem) {
  constexpr int64_t kBatchBytes = int64_t{1} << 20;
  const int64_t dim = problem.x.shape[1];
  const int64_t sides = problem.y.columns + (problem.trend == Trend::Linear ? dim : 0) + 1;
  return Neighbours::bytes(problem.y.rows, dim) + kBatchBytes +
         checked_product(problem.y.rows, 16 * dim + 48 * sides);
}

GpMaximum climb_by_vecchia(SolverCall& call, const GpProblem& problem,
                           std::span<const double> noise_pattern, const GpFreedom& freedom,
                           const GpValues& start, int64_t most_steps) {
  const Observations all{call.fetch_matrix(problem.x),
                         call.fetch_matrix(problem.y.tensor()),
                         {noise_pattern.begin(), noise_pattern.end()}};
  const SolverCall::OnCpu on_cpu(call);
  return VecchiaClimb(call, problem, all, freedom, start, most_steps).run();
}

}  // namespace kr::solve
