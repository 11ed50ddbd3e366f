#include "far/relative_sum.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/statistics.h"
#include "far/summation.h"

namespace kr::far {
namespace {

constexpr int64_t kMostKeptBytes = int64_t{1} << 30;

// A component's sum over the rows.
struct Total {
  double value = 0;
  double row_error = 0;  // as measured
  double planned = 0;    // the squared error that the plan expected
};

class RelativeSum {
 public:
  RelativeSum(Problem& problem, const std::vector<bool>& totalled, KeptPlans* kept,
              const KeptPlans::Key& key)
      : problem_(problem),
        totalled_(totalled),
        kept_(kept),
        key_(key),
        accuracy_(std::min(key_.accuracy, kLoosestAccuracy)),
        sum_(problem) {}

  double run() {
    const Costs costs(problem_.pieces, problem_.job.dtype, problem_.call, key_.accuracy);
    std::shared_ptr<const KeptPlan> known = find_kept();
    sum_.arrange(known ? known->plan->trees : sum_.make_trees(costs), costs);
    if (known) {
      sum_.apply(*known->plan, *known->matrices);
      if (check(*known->plan) <= 1) return write();
      record(Statistic::FarFieldRedone);
    } else {
      norms_ = sum_.pilot_norms();
    }
    known.reset();
    totals_.clear();
    double last_measured = std::numeric_limits<double>::infinity();
    SharedPlan plan = sum_.plan_until_accurate(accuracy_, norms_, [&](const SharedPlan& tried) {
      const double excess = check(*tried);
      // If a finer plan did no better, the error is the rounding of the exact rows themselves.
      const bool no_better = measured_ > std::exchange(last_measured, measured_) / 1.5;
      return excess > 1 && no_better && measured_ > kAim * accuracy_ ? HUGE_VAL : excess;
    });
    if (kept_ != nullptr)
      kept_->keep(key_, std::make_shared<KeptPlan>(KeptPlan{problem_.constants, std::move(plan)}));
    return write();
  }

 private:
  std::shared_ptr<const KeptPlan> find_kept() {
    std::shared_ptr<const KeptPlan> known = kept_ != nullptr ? kept_->find(key_) : nullptr;
    if (!known || known->constants != problem_.constants ||
        !known->plan->trees[kRows]->holds(sum_.side(kRows)) ||
        !known->plan->trees[kColumns]->holds(sum_.side(kColumns))) {
      return nullptr;
    }
    if (!known->matrices) kept_->keep(key_, known = sum_.completed(known, kMostKeptBytes));
    return known;
  }

  // Gives the error over the most that is accepted, and updates the norms.
  double check(const Plan& plan) {
    Stakes& stakes = sum_.stakes();
    const std::vector<double> expected = expected_errors(problem_, plan, stakes);
    norms_.resize(sum_.dim());
    std::vector<double> accepted(sum_.dim());
    for (int64_t c = 0; c < sum_.dim(); ++c) {
      norms_[c] = norm_to_measure_by(sum_.component(c));
      accepted[c] = kAccepted * accuracy_ * norms_[c];
    }
    const std::vector<Measured> errors = sum_.measure(expected, accepted);
    // A sample cannot vouch for a plan that was made for a result of quite another kind.
    stakes.set_norms(problem_.pieces.separation, norms_);
    double worst = expected_error(plan, stakes, expected) / (2 * kMostExpected * kAim * accuracy_);
    measured_ = 0;
    std::vector<Total> totals(sum_.dim());
    for (int64_t c = 0; c < sum_.dim(); ++c) {
      if (errors[c].at_most == 0) continue;
      measured_ = std::max(measured_, errors[c].estimate / norms_[c]);
      worst = std::max(worst, errors[c].at_most / norms_[c] / (kAccepted * accuracy_));
      if (!totalled_[c]) continue;
      totals[c] = {std::accumulate(sum_.component(c).begin(), sum_.component(c).end(), 0.0),
                   errors[c].at_most, plan.squared_error};
      if (std::isfinite(totals[c].value))
        worst = std::max(worst, excess_of_total(totals[c], totals_.empty() ? Total() : totals_[c]));
    }
    totals_ = std::move(totals);
    return worst;
  }

  // Errors of random signs would add up to about their norm, and no errors to more than the root of
  // their number times that. A sample cannot tell which, so a total that is in doubt must agree
  // with that of a far less accurate attempt.
  double excess_of_total(const Total& total, const Total& earlier) const {
    constexpr double kNextAttempt = 8;
    const double allowed = kAccepted * accuracy_ * std::abs(total.value);
    const double excess = total.row_error / allowed;
    const double surely = excess * std::sqrt(static_cast<double>(sum_.side(kRows).finite.size()));
    if (surely <= 1) return surely;
    const bool finer =
        3 * total.row_error < earlier.row_error || 9 * total.planned < earlier.planned;
    const bool agrees = finer && std::abs(total.value - earlier.value) <= allowed;
    return agrees ? 4 * excess : std::max(4 * excess, kNextAttempt);
  }

  double write() {
    sum_.write();
    return measured_;
  }

  Problem& problem_;
  const std::vector<bool>& totalled_;
  KeptPlans* kept_;
  KeptPlans::Key key_;
  double accuracy_;
  Summation sum_;
  std::vector<double> norms_;
  std::vector<Total> totals_;  // of the last attempt
  double measured_ = 0;
};

}  // namespace

double sum_to_accuracy(Problem& problem, const std::vector<bool>& totalled, KeptPlans* kept,
                       int64_t element) {
  const KeptPlans::Key key{problem.pieces.serial, element, problem.job.dtype,
                           problem.call.options.accuracy};
  try {
    return RelativeSum(problem, totalled, kept, key).run();
  } catch (const Declined&) {
    if (kept != nullptr) kept->keep(key, nullptr);
    throw;
  }
}

}  // namespace kr::far
