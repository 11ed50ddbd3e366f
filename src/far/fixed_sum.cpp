#include "far/fixed_sum.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "far/summation.h"

namespace kr::far {
namespace {

constexpr int64_t kMostMatrixBytes = int64_t{256} << 20;

// Relative to a sum whose terms do not cancel, this is the finest plan that rounding lets be made.
double finest_fixed(Dtype dtype) { return dtype == Dtype::Float32 ? 1e-6 : 1e-14; }
// Exact rows may be this many times as far off themselves, as they are for points far from 0.
constexpr double kMostRounding = 1e4;

// One of each of so many equal stretches.
std::vector<Point> some_points(const Side& side, int64_t most, Random& random) {
  const int64_t all = std::ssize(side.finite);
  const int64_t count = std::min(most, all);
  std::vector<Point> points(count);
  for (int64_t k = 0; k < count; ++k)
    points[k] = side.point(side.finite[k * all / count + random.below(all / count)]);
  return points;
}

// Estimates the least share that is allowed of what a component would be with weights of random
// signs. A solver's weights cancel far more than those, so its result says little.
double accuracy_for(Problem& problem, const Summation& sum, std::span<const double> allowed) {
  const Side& rows = sum.side(kRows);
  const Side& columns = sum.side(kColumns);
  const Room before = problem.room;
  Stakes stakes(problem, rows, rows.finite, columns, columns.finite);
  stakes.set_norms(problem.pieces.separation, allowed);
  const int64_t kernels = problem.pieces.kernel_count();
  Random random(0);
  const std::vector<Point> at = some_points(rows, 64, random);
  const std::vector<Point> from = some_points(columns, 8192 / kernels + 64, random);
  const int64_t pairs = std::ssize(at) * std::ssize(from);
  problem.room.need(pairs * kernels * kRealBytes);
  std::vector<double> values(pairs * kernels);
  problem.store_kernels(1, at, from, values.data(), {0, 1, std::ssize(at), pairs});
  double size = 0;
  for (int64_t k = 0; k < kernels; ++k)
    size =
        std::hypot(size, stakes.kernels[k] * norm_of(std::span(values).subspan(k * pairs, pairs)));
  problem.room = before;
  const double all =
      stakes.of_rows({0, std::ssize(rows.finite)}) * static_cast<double>(columns.finite.size());
  return 1 / (size * std::sqrt(all / static_cast<double>(pairs)));
}

Costs costs_for(const Problem& problem, double accuracy) {
  Costs costs(problem.pieces, problem.job.dtype, problem.call, accuracy);
  // The operator is linear and symmetric to the rounding of the job's own dtype.
  costs.allows_single = problem.job.dtype == Dtype::Float32;
  return costs;
}

void note_errors(FixedSum& fixed, std::span<const Measured> errors) {
  fixed.errors.resize(errors.size());
  std::ranges::transform(errors, fixed.errors.begin(), &Measured::at_most);
}

void plan_and_sum(Problem& problem, Summation& sum, FixedSum& fixed) {
  const double finest = finest_fixed(problem.job.dtype);
  const double wanted = accuracy_for(problem, sum, fixed.allowed);
  if (!(wanted > 0)) throw Declined();
  // The sample may have missed a narrow kernel altogether.
  const double accuracy = std::clamp(wanted, finest, 1e-3);
  const Costs costs = costs_for(problem, accuracy);
  sum.arrange(sum.make_trees(costs), costs);

  // Rounding is relative to the terms, or to the sums if those are larger.
  const std::vector<double> pilots = sum.pilot_norms();
  std::vector<double> norms(sum.dim());
  std::vector<double> accepted(sum.dim());
  std::vector<double> floors(sum.dim());
  fixed.is_finest = false;
  for (int64_t c = 0; c < sum.dim(); ++c) {
    floors[c] = finest * std::max(fixed.allowed[c] / wanted, pilots[c]);
    fixed.is_finest = fixed.is_finest || floors[c] > fixed.allowed[c];
    accepted[c] = std::max(fixed.allowed[c], floors[c]);
    norms[c] = accepted[c] / accuracy;
  }
  double last_excess = HUGE_VAL;
  SharedPlan plan;  // the last that did better than the one before it
  const auto excess_of = [&](const SharedPlan& tried) {
    note_errors(fixed, sum.measure(expected_errors(problem, *tried, sum.stakes()), accepted));
    double excess = 0;
    bool may_be_rounding = true;
    for (int64_t c = 0; c < sum.dim(); ++c) {
      if (fixed.errors[c] <= accepted[c]) continue;
      excess = std::max(excess, fixed.errors[c] / accepted[c]);
      may_be_rounding = may_be_rounding && fixed.errors[c] <= kMostRounding * floors[c];
    }
    if (excess <= std::exchange(last_excess, excess) / 1.5 || excess == 0) {
      plan = tried;
      return excess;
    }
    // An error that a finer plan does not lessen is rounding, which exact sums have too.
    if (!may_be_rounding) return excess;
    fixed.is_finest = true;
    return 1.0;
  };
  sum.plan_until_accurate(accuracy, norms, excess_of);
  fixed.share_of_dense = sum.share_of_dense(*plan);
  fixed.plan = std::make_shared<KeptPlan>(KeptPlan{problem.constants, std::move(plan)});
}

}  // namespace

void sum_fixed(Problem& problem, FixedSum& fixed) {
  Summation sum(problem);
  if (!fixed.plan) {
    plan_and_sum(problem, sum, fixed);
    return sum.write();
  }
  fixed.plan = sum.completed(fixed.plan, kMostMatrixBytes);
  const Plan& plan = *fixed.plan->plan;
  // These costs only share out the progress.
  sum.arrange(plan.trees, costs_for(problem, kLoosestAccuracy));
  sum.apply(plan, *fixed.plan->matrices);
  if (fixed.measures)
    note_errors(fixed, sum.measure(expected_errors(problem, plan, sum.stakes()), kCheckedRows));
  sum.write();
}

}  // namespace kr::far
