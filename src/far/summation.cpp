#include "far/summation.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/statistics.h"
#include "far/application.h"
#include "far/frames.h"
#include "far/planner.h"

namespace kr::far {
namespace {

constexpr int kMostAttempts = 4;

// Whether row k and column k have the same index. They need not in a part of a larger problem.
bool indices_agree(const Problem& problem) {
  std::vector<int64_t> firsts;
  for (size_t k = 0; k < problem.job.inputs.size(); ++k) {
    if (!problem.compiled.statement.inputs[k].is_index) continue;
    firsts.push_back(*reinterpret_cast<const int64_t*>(problem.job.inputs[k].data));
  }
  return std::ranges::adjacent_find(firsts, std::not_equal_to()) == firsts.end();
}

}  // namespace

int64_t bytes_of_kept(const KeptPlan& kept) {
  const auto& trees = kept.plan->trees;
  int64_t bytes = kept.plan->bytes;
  for (const Tree* tree : std::set{trees[kRows].get(), trees[kColumns].get()})
    bytes += bytes_in(tree->points) + bytes_in(tree->labels);
  if (!kept.matrices) return bytes;
  for (const Matrices& each : *kept.matrices)
    bytes += bytes_in(each.floats) + bytes_in(each.doubles);
  return bytes;
}

Summation::Summation(Problem& problem)
    : problem_(problem), rows_(problem, Level::Row), columns_(problem, Level::Column) {
  problem_.constants = constants_of(problem_);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (rows_.finite.size() <= rows_.others.size() ||
      columns_.finite.size() <= columns_.others.size() ||
      !std::ranges::all_of(problem_.constants, is_finite)) {
    throw Declined();
  }
}

Trees Summation::make_trees(const Costs& costs) const {
  const std::array frames =
      choose_frames(problem_, rows_, columns_, [&](int axes) { return costs.leaf_points(axes); });
  const auto of_rows = std::make_shared<const Tree>(problem_, rows_, frames[kRows]);
  const bool one_cloud =
      rows_.finite == columns_.finite && std::ranges::all_of(rows_.finite, [&](Label label) {
        return rows_.point(label) == columns_.point(label);
      });
  return {of_rows,
          one_cloud ? of_rows : std::make_shared<const Tree>(problem_, columns_, frames[kColumns])};
}

void Summation::arrange(const Trees& trees, const Costs& costs) {
  trees_ = trees;
  costs_ = costs;
  costs_->mirrored = trees_[kRows] == trees_[kColumns];
  if (problem_.pieces.separation.masks_diagonal && !(costs_->mirrored && indices_agree(problem_)))
    throw Declined();
  stakes_.emplace(problem_, rows_, trees_[kRows]->labels, columns_, trees_[kColumns]->labels);
  rows_.drop_values();
  columns_.drop_values();
  exact_.emplace(problem_, trees_[kColumns]->labels, columns_.others);
  // The sums, and what the check holds for each row.
  problem_.room.take(std::ssize(rows_.finite) * (dim() + 2) * kRealBytes);
}

SharedPlan Summation::plan_until_accurate(double accuracy, std::span<const double> norms,
                                          FunctionRef<double(const SharedPlan&)> excess_of) {
  const auto m = static_cast<double>(rows_.finite.size());
  const auto n = static_cast<double>(columns_.finite.size());
  // Other ways to do the job may be quicker than dense, so the far field must win clearly.
  double cycles_left =
      problem_.call.options.prune_always ? 10 * costs_->near(m, n) + 1e9 : 0.6 * costs_->near(m, n);
  const int axes = std::max(axes_of(trees_[kRows]->frame.root.half), 1);
  const double aim = kAim * accuracy;
  // Work grows so slowly with accuracy that the error of the best plan is worth a small share of
  // it.
  double price =
      0.2 * (costs_->per_point(axes) * std::sqrt(m * n) + costs_->overhead(m, n)) / (aim * aim);
  const Room before = problem_.room;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    problem_.room = before;
    stakes_->set_norms(problem_.pieces.separation, norms);
    const auto plan = std::make_shared<const Plan>(
        make_plan(problem_, trees_, *costs_, *stakes_, price, aim, cycles_left));
    double excess = std::sqrt(plan->squared_error) / aim;
    if (excess < kMostExpected) {
      apply(*plan, {});
      excess = excess_of(plan);
      if (excess <= 1) return plan;
      record(Statistic::FarFieldRedone);
      cycles_left -= plan->cycles;
      excess *= 2;
    }
    if (!std::isfinite(excess)) break;
    price *= std::min(excess * excess, 1e6);
  }
  throw Declined();
}

std::shared_ptr<const KeptPlan> Summation::completed(std::shared_ptr<const KeptPlan> kept,
                                                     int64_t most_bytes) const {
  if (kept->matrices) return kept;
  const int64_t budget = problem_.job.memory_budget;
  auto whole = std::make_shared<KeptPlan>(*kept);
  whole->matrices = matrices_to_keep(problem_, *kept->plan,
                                     budget > 0 ? std::min(budget, most_bytes) : most_bytes);
  return whole;
}

void Summation::apply(const Plan& plan, std::span<const Matrices> matrices) {
  sums_ = std::vector<double>();
  sums_ = apply_plan(problem_, plan, *costs_, matrices, *stakes_, *exact_);
}

std::vector<double> Summation::pilot_norms() {
  return far::pilot_norms(*exact_, *trees_[kRows], *stakes_);
}

std::vector<Measured> Summation::measure(std::span<const double> expected, int64_t rows) {
  return measure_errors(*exact_, *trees_[kRows], expected, sums_, rows, checks_++);
}

// A larger sample costs less than another attempt.
std::vector<Measured> Summation::measure(std::span<const double> expected,
                                         std::span<const double> accepted) {
  std::vector<Measured> errors = measure(expected, kCheckedRows);
  bool in_doubt = false;
  for (int64_t c = 0; c < dim(); ++c) {
    if (errors[c].estimate > accepted[c]) return errors;
    in_doubt = in_doubt || errors[c].at_most > accepted[c];
  }
  return in_doubt ? measure(expected, 6 * kCheckedRows) : errors;
}

double Summation::share_of_dense(const Plan& plan) const {
  const auto m = static_cast<double>(problem_.job.rows);
  const auto n = static_cast<double>(problem_.job.columns);
  return (plan.cycles + costs_->overhead(m, n)) / costs_->near(m, n);
}

void Summation::write() {
  const Operand& output = problem_.job.outputs[0];
  const auto store = [&](std::span<const Label> labels, auto value_of) {
    visit_real(output.dtype, [&]<class T>(T) {
      problem_.in_stretches(std::ssize(labels), kStretch, [&](Interval stretch) {
        for (int64_t k = stretch.begin; k < stretch.end; ++k) {
          T* row = reinterpret_cast<T*>(output.data) + labels[k] * output.row_stride;
          for (int64_t c = 0; c < output.dim; ++c)
            row[c * output.component_stride] = static_cast<T>(value_of(k, c));
        }
      });
    });
  };
  const int64_t count = std::ssize(rows_.finite);
  store(trees_[kRows]->labels, [&](int64_t k, int64_t c) { return sums_[c * count + k]; });
  for (std::span<const Label> left = rows_.others; !left.empty();) {
    const auto part = left.first(std::min(exact_->rows_at_once(), std::ssize(left)));
    const std::vector<double> values = exact_->evaluate(part);
    store(part, [&](int64_t k, int64_t c) { return values[k * output.dim + c]; });
    left = left.subspan(part.size());
  }
}

}  // namespace kr::far
