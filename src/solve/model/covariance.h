#pragma once

// The function k(x, y) of a regression, with its parameters: products, entries and gradients.

#include <optional>
#include <span>
#include <vector>

#include "plan/plan.h"
#include "solve/algebra/solver_call.h"
#include "solve/model/covariance_plans.h"

namespace kr::solve {

// Throws unless this is a Sum plan of a scalar formula k(x, y), whose inputs are one Vi and one Vj
// of the same dimension, and then parameters.
void check_covariance(const Plan& plan);

// The matrix K[i, j] = k(x[i], y[j]) of such a plan, on the call's devices. The tensors of one
// operation share a dtype and may be anywhere; the parameters are converted to suit them.
class Covariance {
 public:
  Covariance(SolverCall& call, const Plan& plan);
  // Uses plans that outlive the call, so that later calls need not make them again.
  Covariance(SolverCall& call, const CovariancePlans& plans);

  const Plan& plan() const { return plan_; }
  const CovariancePlans& plans() const { return plans_; }
  int64_t dim() const { return plan_.inputs()[0].dim; }
  std::span<const Variable> parameters() const { return plan_.inputs().subspan(2); }
  // Counts the components of all parameters together.
  int64_t parameter_components() const;

  // These take one tensor [dim] for each parameter, or all of their components in order.
  void set_parameters(std::span<const Tensor> values);
  void set_parameters(std::span<const double> components);
  std::span<const double> parameter_values() const { return values_; }

  // out [M, T] = K v, for v [N, T].
  void product(const Tensor& x, const Tensor& y, const Tensor& v, const Tensor& out);
  // out [M, N] = K.
  void block(const Tensor& x, const Tensor& y, const Tensor& out);
  // out [M, 1] = k(x[i], x[i]).
  void diagonal(const Tensor& x, const Tensor& out);
  double mean_diagonal(const Tensor& x);

  // These give the gradient in every component of the parameters, of the sum of K[i, j] w[i, j]
  // over the points. The weights are u v' for u, v [N, R], or they are given as [M, N].
  std::vector<double> gradient(const Tensor& x, const Tensor& u, const Tensor& v);
  std::vector<double> dense_gradient(const Tensor& x, const Tensor& y, const Tensor& weights);

  // Gives the plan of product() for T columns. Its inputs are inputs(x, y) and then v.
  const Plan& product_plan(int64_t columns) const { return plans_.product(columns); }
  std::vector<Tensor> inputs(const Tensor& x, const Tensor& y);

 private:
  SolverCall& call_;
  const Plan& plan_;
  std::vector<double> values_;
  std::vector<float> float32_values_;
  std::optional<CovariancePlans> own_plans_;
  const CovariancePlans& plans_;
};

}  // namespace kr::solve
