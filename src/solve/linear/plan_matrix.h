#pragma once

// A plan seen as a matrix: its products, and its entries where they are known.

#include <optional>
#include <span>
#include <vector>

#include "solve/linear/fixed_operator.h"
#include "solve/vecchia/entries.h"

namespace kr::solve {

// The matrix K of a plan that is linear in one input, [N, d], and gives that shape back. Where the
// formula is a scalar times the unknown, K is N x N and there are d right-hand sides. Otherwise the
// components are coupled: K is Nd x Nd, and there is one.
class PlanMatrix {
 public:
  // Given `transpose`, the plan's reverse derivative in the unknown, products are with K'. The
  // entries stay those of K: it is symmetric or nearly so, and they only serve to precondition.
  PlanMatrix(SolverCall& call, const Plan& plan, int64_t unknown, const Ranges* ranges,
             const Plan* transpose = nullptr);

  // Takes the inputs of one problem, without batch dimensions. Of the unknown, only the shape and
  // dtype are read.
  void bind(std::vector<Tensor> inputs);

  // Goes on with float64 copies of the inputs, until others are bound.
  void widen();
  int64_t input_elements() const;

  Dtype dtype() const { return inputs_[unknown_].dtype; }
  // How many rows of K belong to one point.
  int64_t coupling() const { return coupling_; }
  // These count this shard's rows, those of the shards before it, and those of all shards.
  int64_t size() const { return points() * coupling_; }
  int64_t first_row() const { return first_point_ * coupling_; }
  int64_t whole_size() const { return all_points_ * coupling_; }
  int64_t right_hand_sides() const { return plan_.inputs()[unknown_].dim / coupling_; }

  // out = K v, for packed v and out. It is exact unless a solve has allowed the operator an error.
  void multiply(Columns v, Columns out);
  // That of the inputs as they are now.
  FixedOperator& fixed_operator() const;
  // The option of that name, for a solver that takes it. It is set before the inputs are bound.
  double accuracy = 0;
  // Whether a solve is likely to be quicker in float64, where the far field can serve it.
  bool gains_from_float64() const;

  // These give the cost of an entry and of a product in a solve, in operations of the host's matrix
  // multiplication.
  double entry_cost() const { return entry_cost_; }
  double product_cost() const;

  // The entries are known if the plan is a single sum over the unknown's index.
  bool has_entries() const { return dense_.has_value(); }
  std::vector<double> diagonal();
  // Each row of `out` gets the first entries of one of these columns, for a whole number of points.
  // Columns count over all shards, and each shard gets its own rows of them.
  void columns(std::span<const int64_t> which, Columns out) const;
  // Whether each entry is a function of two points that this process holds. Only then may
  // entries() be called.
  bool has_points() const;
  Entries entries() const;
  // Counts the components of the inputs over the rows.
  int64_t point_dim() const;

 private:
  int64_t points() const { return inputs_[unknown_].shape[0]; }
  bool may_skip_pairs() const;
  double far_share_at(double relative_error) const;
  std::optional<double> far_share() const;
  std::optional<double> pruned_share() const;
  ParsedFormula entry_formula() const;
  std::vector<Tensor> entry_inputs() const;
  const Pattern& pattern() const;
  void apply_ranges(std::span<const int64_t> which, Columns out) const;

  SolverCall& call_;
  const Plan& plan_;
  int64_t unknown_;
  const Ranges* ranges_;
  const Plan* transpose_;
  int64_t coupling_;
  double entry_cost_ = 0;
  std::optional<Plan> dense_;
  std::optional<Plan> diagonal_;
  std::vector<Tensor> inputs_;
  std::vector<OwnedTensor> widened_;
  std::vector<OwnedTensor> indices_;  // those of IndexI() and IndexJ() that entries need
  int64_t serial_ = 0;                // of the inputs
  int64_t first_point_ = 0;
  int64_t all_points_ = 0;
  mutable std::optional<FixedOperator> fixed_;
  mutable std::vector<double> fixed_parameters_;
};

}  // namespace kr::solve
