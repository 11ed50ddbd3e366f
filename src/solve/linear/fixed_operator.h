#pragma once

// The quick products of a matrix: by the far field, whose plan is made on one product and then
// repeated, or else by pruning with a tolerance.

#include <optional>
#include <vector>

#include "far/fixed_sum.h"
#include "solve/linear/cg.h"

namespace kr::solve {

// Each error is the norm of what a product is off by, for each unit of the norm of its vector.
// Products are exact until one is allowed.
class FixedOperator {
 public:
  // What each way is likely to cost, as a share of a dense product. None: it is not to be tried.
  FixedOperator(SolverCall& call, std::optional<double> far_share,
                std::optional<double> pruned_share)
      : call_(call), far_share_(far_share), pruned_share_(pruned_share) {}

  bool may_be_inexact() const { return far_share_ || pruned_share_; }
  double share_of_dense() const;

  // A plan that is about as fine is kept. `norm` bounds that of the entries' magnitudes, or is 0 if
  // it is not known, and then nothing is pruned.
  void allow(double error, double pruned_error, double norm);
  // Products are exact again. The second also gives up on making them quicker.
  void forget();
  void give_up();

  // `run` does out = K v, where each of v's points has `coupling` rows.
  void multiply(Columns v, int64_t coupling, FunctionRef<void()> run);
  // While this is set, each product of the far field is compared with exact rows.
  bool measures = false;
  // Bounds the error in each column of the last product, if that was compared or made the plan.
  const std::vector<double>& errors() const { return errors_; }

  bool needs_plan() const { return far_share_ && allowed_ > 0 && !sum_.plan; }
  bool uses_far_field() const { return sum_.plan != nullptr; }
  // Whether rounding keeps the far field from being any finer.
  bool is_finest() const { return uses_far_field() && sum_.is_finest; }

 private:
  SolverCall& call_;
  std::optional<double> far_share_, pruned_share_;
  double allowed_ = 0;
  double prune_tolerance_ = 0;
  double pruned_error_ = 0;
  far::FixedSum sum_;
  HostMemory::Block reserved_;  // counts the plan against a budget, and is never touched
  std::vector<double> errors_;
};

}  // namespace kr::solve
