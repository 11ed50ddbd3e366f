#pragma once

// One problem from start to end: its sides and trees, the application of a plan to them, the errors
// of the result, and its output. Which plans are made and kept is up to those that use it.

#include <optional>
#include <vector>

#include "far/check.h"
#include "far/kept_plans.h"
#include "far/translations.h"

namespace kr::far {

// These are shares of the accuracy: what a plan aims at, and the most that a check accepts.
constexpr double kAim = 0.3;
constexpr double kAccepted = 0.7;
// A plan that expects this many times its aim is not even tried.
constexpr double kMostExpected = 5;
constexpr double kLoosestAccuracy = 0.1;

using SharedPlan = std::shared_ptr<const Plan>;
using Trees = std::array<std::shared_ptr<const Tree>, 2>;

struct KeptPlan {
  std::vector<double> constants;
  SharedPlan plan;
  std::optional<std::vector<Matrices>> matrices{};  // They are made when it is first used again.
};

// Any of its methods may throw Declined.
class Summation {
 public:
  explicit Summation(Problem& problem);

  const Side& side(int which) const { return which == kRows ? rows_ : columns_; }
  Trees make_trees(const Costs& costs) const;
  // What follows needs this first. The sides then keep only their labels.
  void arrange(const Trees& trees, const Costs& costs);

  // Makes finer and finer plans for an accuracy, which is relative to `norms`, and applies each.
  // excess_of() gives the error of the result over the most that is accepted, and may change the
  // norms. It gives the first plan for which that is at most 1.
  SharedPlan plan_until_accurate(double accuracy, std::span<const double> norms,
                                 FunctionRef<double(const SharedPlan&)> excess_of);
  // Gives the plan with its matrices, if they take at most so many bytes.
  std::shared_ptr<const KeptPlan> completed(std::shared_ptr<const KeptPlan> kept,
                                            int64_t most_bytes) const;
  void apply(const Plan& plan, std::span<const Matrices> matrices);

  std::vector<double> pilot_norms();
  // Compares the result with exact rows. `expected` comes from expected_errors().
  std::vector<Measured> measure(std::span<const double> expected, int64_t rows);
  // Does so on more rows if only the sample's spread keeps an error above what is `accepted`.
  std::vector<Measured> measure(std::span<const double> expected, std::span<const double> accepted);

  int64_t dim() const { return problem_.job.outputs[0].dim; }
  std::span<const double> component(int64_t c) const {
    return std::span(sums_).subspan(c * rows_.finite.size(), rows_.finite.size());
  }
  Stakes& stakes() { return *stakes_; }
  double share_of_dense(const Plan& plan) const;

  // Puts the rows back in their order, and does those that have a value which is not finite.
  void write();

 private:
  Problem& problem_;
  Side rows_, columns_;
  Trees trees_;
  std::optional<Costs> costs_;
  std::optional<Stakes> stakes_;
  std::optional<ExactRows> exact_;
  std::vector<double> sums_;  // each component for all the rows of the tree, in turn
  uint64_t checks_ = 0;
};

}  // namespace kr::far
