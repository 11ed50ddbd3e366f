#include "solve/algebra/far_sums.h"

#include <cmath>

#include "runtime/far_step.h"

namespace kr::solve {

double far_share_of_sum(const SolverCall& call, const Plan& plan, int64_t rows, int64_t columns) {
  constexpr double kUsualAccuracy = 1e-11;  // relative to sums that do not cancel
  const Options& options = call.options();
  const double pairs = static_cast<double>(rows) * static_cast<double>(columns);
  if (!options.prune || pairs < (options.prune_always ? 1 : kLeastPairsToSkip)) return HUGE_VAL;
  const double share = far_share(plan, rows, columns, options, kUsualAccuracy);
  return options.prune_always && std::isfinite(share) ? 0 : share;
}

Tensor some_rows(Tensor all, int64_t most) {
  const int64_t step = ceil_div(all.shape[0], most);
  all.shape.extents[0] = ceil_div(all.shape[0], step);
  all.strides[0] *= step;
  return all;
}

void sum_by_far_field(SolverCall& call, const Plan& plan, std::span<const Tensor> inputs,
                      std::vector<Tensor> typical, double error, const Tensor& out) {
  constexpr int64_t kSampled = 32;
  int64_t sampled = 0;
  for (size_t k = 0; k < typical.size(); ++k) {
    if (plan.inputs()[k].category != Category::I) continue;
    typical[k] = some_rows(typical[k], kSampled);
    sampled = typical[k].shape[0];
  }
  const Matrix<double> sums(call.memory, sampled, out.shape[1]);
  call.run(plan, typical, nullptr, sums.tensor());
  const double scale =
      error * std::sqrt(static_cast<double>(out.shape[0]) / static_cast<double>(sampled));
  far::FixedSum sum;
  // Where the sample is 0, the plan is the finest.
  sum.allowed.assign(sums.columns, 1e-100);
  for (int64_t i = 0; i < sums.rows; ++i) {
    for (int64_t c = 0; c < sums.columns; ++c)
      sum.allowed[c] = std::hypot(sum.allowed[c], scale * sums(i, c));
  }
  const SolverCall::Inexact inexact(call, {.prune_tolerance = kLostInRounding, .fixed_sum = &sum});
  call.run(plan, inputs, nullptr, out);
}

}  // namespace kr::solve
