#include "solve/model/covariance.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/error.h"
#include "solve/algebra/derived_plan.h"
#include "solve/algebra/far_sums.h"

namespace kr::solve {

void check_covariance(const Plan& plan) {
  const Program& program = plan.program();
  if (std::string_view(program.reduction->entry.name) != "Sum" ||
      !plan.recipe().derivations.empty()) {
    fail(KR_ERR_UNSUPPORTED, "a kernel must be a Sum plan, not ",
         plan.recipe().derivations.empty() ? program.reduction->entry.name : "a derivative");
  }
  const auto inputs = plan.inputs();
  const auto is_parameter = [](const Variable& v) { return v.category == Category::Parameter; };
  const auto begins_with = [&](Category first, Category second) {
    return inputs.size() >= 2 && inputs[0].category == first && inputs[1].category == second;
  };
  if (!(begins_with(Category::I, Category::J) || begins_with(Category::J, Category::I)) ||
      inputs[0].dim != inputs[1].dim || !std::ranges::all_of(inputs.subspan(2), is_parameter)) {
    fail(KR_ERR_ARGUMENT, "a kernel's inputs must be one Vi and one Vj of the same dimension, and ",
         "then only parameters, as in \"x=Vi(3), y=Vj(3), scale=Pm(1)\"");
  }
  if (program.uses_indices() || std::ranges::any_of(inputs, &Variable::integer)) {
    fail(KR_ERR_UNSUPPORTED, "a model's kernel is a function of real points and parameters, so it ",
         "cannot use :int, IndexI() or IndexJ()");
  }
  if (const int32_t dim = program.graph.dim(program.steps[0].term); dim != 1) {
    fail(KR_ERR_FORMULA, "a kernel's formula must have dimension 1, not ", dim);
  }
}

Covariance::Covariance(SolverCall& call, const Plan& plan)
    : call_(call), plan_(plan), own_plans_(plan), plans_(*own_plans_) {
  check_covariance(plan);
  set_parameters(std::vector<double>(parameter_components()));
}

Covariance::Covariance(SolverCall& call, const CovariancePlans& plans)
    : call_(call), plan_(plans.covariance()), plans_(plans) {
  set_parameters(std::vector<double>(parameter_components()));
}

int64_t Covariance::parameter_components() const {
  int64_t count = 0;
  for (const Variable& parameter : parameters()) count += parameter.dim;
  return count;
}

void Covariance::set_parameters(std::span<const Tensor> values) {
  std::vector<double> components;
  for (const Tensor& value : values) {
    const std::vector<double> fetched = call_.fetch_vector(value);
    components.insert(components.end(), fetched.begin(), fetched.end());
  }
  set_parameters(components);
}

void Covariance::set_parameters(std::span<const double> components) {
  // Tensors that inputs() has given go on pointing here.
  values_.resize(components.size());
  float32_values_.resize(components.size());
  std::ranges::copy(components, values_.begin());
  std::ranges::copy(components, float32_values_.begin());
}

std::vector<Tensor> Covariance::inputs(const Tensor& x, const Tensor& y) {
  std::vector<Tensor> tensors = {x, y};
  if (plan_.inputs()[0].category == Category::J) std::swap(tensors[0], tensors[1]);
  auto* data = visit_real(x.dtype, [&]<class T>(T) {
    return reinterpret_cast<std::byte*>(
        std::get<std::vector<T>&>(std::tie(values_, float32_values_)).data());
  });
  for (const Variable& parameter : parameters()) {
    tensors.push_back({data, x.dtype, {1, {parameter.dim}}, {1}});
    data += parameter.dim * size_of(x.dtype);
  }
  return tensors;
}

void Covariance::product(const Tensor& x, const Tensor& y, const Tensor& v, const Tensor& out) {
  if (out.shape.count() == 0) return;
  std::vector<Tensor> tensors = inputs(x, y);
  tensors.push_back(v);
  call_.run(product_plan(v.shape[1]), tensors, nullptr, out);
}

void Covariance::block(const Tensor& x, const Tensor& y, const Tensor& out) {
  call_.run(plans_.entries(), inputs(x, y), nullptr, with_unit_axis(out));
}

void Covariance::diagonal(const Tensor& x, const Tensor& out) {
  call_.run(plans_.diagonal(), inputs(x, x), nullptr, out);
}

double Covariance::mean_diagonal(const Tensor& x) {
  const OwnedTensor entries(call_.memory, x.dtype, matrix_shape(x.shape[0], 1));
  diagonal(x, entries);
  const std::vector<double> values = call_.fetch_vector(entries);
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// One pass over the pairs serves every parameter, and the rows are then added in float64.
std::vector<double> Covariance::gradient(const Tensor& x, const Tensor& u, const Tensor& v) {
  std::vector<double> total(values_.size());
  if (total.empty()) return total;
  std::vector<Tensor> tensors = inputs(x, x);
  tensors.insert(tensors.end(), {u, v});
  const OwnedTensor by_row(call_.memory, x.dtype, matrix_shape(x.shape[0], std::ssize(total)));
  const Plan& plan = plans_.low_rank_gradient(u.shape[1]);
  if (x.dtype == Dtype::Float64 && far_share_of_sum(call_, plan, x.shape[0], x.shape[0]) < 0.5) {
    // The probes leave an error of about the norm of the rows.
    constexpr double kError = 1e-6;
    sum_by_far_field(call_, plan, tensors, tensors, kError, by_row);
  } else {
    call_.run(plan, tensors, nullptr, by_row);
  }
  const Matrix<double> rows = call_.fetch_matrix(by_row);
  for (int64_t i = 0; i < rows.rows; ++i) {
    for (int64_t j = 0; j < rows.columns; ++j) total[j] += rows(i, j);
  }
  return total;
}

std::vector<double> Covariance::dense_gradient(const Tensor& x, const Tensor& y,
                                               const Tensor& weights) {
  if (values_.empty()) return {};
  const Shape shape{1, {std::ssize(values_)}};
  const OwnedTensor direction(call_.memory, x.dtype, shape);
  const OwnedTensor total(call_.memory, x.dtype, shape);
  std::vector<Tensor> tensors = inputs(x, y);
  tensors.insert(tensors.end(), {direction, with_unit_axis(weights)});
  call_.run(plans_.dense_gradient(), tensors, nullptr, total);
  return call_.fetch_vector(total);
}

}  // namespace kr::solve
