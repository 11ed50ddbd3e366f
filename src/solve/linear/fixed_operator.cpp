#include "solve/linear/fixed_operator.h"

#include <algorithm>
#include <cmath>

namespace kr::solve {

double FixedOperator::share_of_dense() const {
  if (uses_far_field()) return sum_.share_of_dense;
  return std::min({far_share_.value_or(1), pruned_share_.value_or(1), 1.0});
}

void FixedOperator::allow(double error, double pruned_error, double norm) {
  // A plan mostly does several times better than it must, and its solutions are checked.
  constexpr double kSlack = 3;
  // The far field is then as fine as it can be.
  constexpr double kLeastError = 1e-100;
  error = std::max(error, kLeastError);
  if (!uses_far_field() || (allowed_ > kSlack * error && !is_finest())) {
    forget();
    allowed_ = error;
  }
  // What is under a quarter of the last bit of a sum is lost in its rounding.
  prune_tolerance_ =
      pruned_share_ && norm > 0 ? std::max(pruned_error / norm, epsilon_of(Dtype::Float64) / 4) : 0;
  pruned_error_ = prune_tolerance_ > 0 ? pruned_error : 0;
}

void FixedOperator::forget() {
  sum_ = {};
  reserved_.reset();
  allowed_ = prune_tolerance_ = pruned_error_ = 0;
}

void FixedOperator::give_up() {
  forget();
  far_share_ = pruned_share_ = std::nullopt;
}

void FixedOperator::multiply(Columns v, int64_t coupling, FunctionRef<void()> run) {
  const bool plans = needs_plan();
  std::vector<double> norms;
  if (plans || (measures && uses_far_field())) norms = column_norms(call_, v);
  // A plan that is made on zeros would know nothing of the kernel.
  const bool is_far = plans ? std::ranges::max(norms) > 0 : uses_far_field();
  sum_.measures = measures;
  sum_.allowed.clear();
  for (const double norm : norms) {
    sum_.allowed.insert(sum_.allowed.end(), coupling,
                        allowed_ * norm / std::sqrt(static_cast<double>(coupling)));
  }
  {
    const SolverCall::Inexact inexact(
        call_, {.prune_tolerance = prune_tolerance_, .fixed_sum = is_far ? &sum_ : nullptr});
    run();
  }
  if (!uses_far_field()) {
    if (is_far) far_share_.reset();
    reserved_.reset();
    errors_.assign(v.columns, pruned_error_);
    return;
  }
  if (!reserved_ && !plans && call_.memory.has_budget()) {
    reserved_ =
        call_.memory.allocate(std::min(bytes_of_kept(*sum_.plan), call_.memory.available() / 2));
  }
  if (norms.empty()) return;
  errors_.assign(v.columns, 0);
  for (int64_t c = 0; c < std::ssize(sum_.errors); ++c) {
    const int64_t j = c / coupling;
    if (norms[j] > 0) errors_[j] = std::hypot(errors_[j], sum_.errors[c] / norms[j]);
  }
}

}  // namespace kr::solve
