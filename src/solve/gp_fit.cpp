#include "solve/gp_fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.h"
#include "solve/gp_start.h"
#include "solve/lbfgs.h"
#include "solve/moments.h"

namespace kr::solve {
namespace {

// How far a fit may move a value, either way.
constexpr double kLargestFactor = 1e8;

// The variables of a fit are the logarithms of the factors on what is free, with the noise's last.
class Factors {
 public:
  Factors(const SolverCall& call, const Kernel& kernel, Hyperparameters start, double least_noise)
      : start_(std::move(start)) {
    const auto is_free = [&](const std::string& name) {
      return std::ranges::count(call.solver.fixed, name) == 0;
    };
    const double reach = std::log(kLargestFactor);
    size_t component = 0;
    for (const Variable& parameter : kernel.parameters()) {
      for (int32_t k = 0; k < parameter.dim; ++k, ++component) {
        if (is_free(parameter.name)) components_.push_back(component);
      }
    }
    box_.assign(components_.size(), {-reach, reach});
    const double noise = std::ranges::max(start_.noise);
    if (is_free("noise") && noise > 0) {
      box_.push_back({std::min(std::log(least_noise / noise), 0.0), 2 * reach});
    }
  }

  std::span<const Bounds> box() const { return box_; }

  Hyperparameters at(std::span<const double> point) const {
    Hyperparameters values = start_;
    for (size_t k = 0; k < components_.size(); ++k) {
      values.parameters[components_[k]] *= std::exp(point[k]);
    }
    if (fits_noise()) {
      for (double& noise : values.noise) noise *= std::exp(point.back());
    }
    return values;
  }

  std::vector<double> slopes(const Hyperparameters& values, const Hyperparameters& gradient) const {
    std::vector<double> slopes;
    slopes.reserve(box_.size());
    for (const size_t k : components_)
      slopes.push_back(values.parameters[k] * gradient.parameters[k]);
    if (fits_noise()) {
      slopes.push_back(std::inner_product(values.noise.begin(), values.noise.end(),
                                          gradient.noise.begin(), 0.0));
    }
    return slopes;
  }

 private:
  bool fits_noise() const { return box_.size() > components_.size(); }

  Hyperparameters start_;
  std::vector<size_t> components_;
  std::vector<Bounds> box_;
};

void check_fixed(const SolverCall& call, const Kernel& kernel) {
  std::vector<std::string_view> names = {"noise"};
  std::string listed = "noise";
  for (const Variable& parameter : kernel.parameters()) {
    names.emplace_back(parameter.name);
    listed += ", " + parameter.name;
  }
  for (const std::string& name : call.solver.fixed) {
    if (std::ranges::count(names, name) > 0) continue;
    fail(KR_ERR_OPTION, "the option fixed names \"", name, "\", which is none of ", listed);
  }
}

void round_to(Dtype dtype, std::vector<double>& values) {
  if (dtype == Dtype::Float64) return;
  for (double& value : values) value = static_cast<float>(value);
}

void add_vector(SolverCall& call, Model& model, std::string name, Dtype dtype,
                std::span<const double> values) {
  call.store_vector(model.add(std::move(name), dtype, {1, {std::ssize(values)}}), values);
}

void standardize_targets(SolverCall& call, Model& model, Dtype dtype, Columns y) {
  auto [means, scales] = column_moments(y);
  round_to(dtype, means);
  round_to(dtype, scales);
  std::ranges::replace(scales, 0, 1);
  for (int64_t i = 0; i < y.rows; ++i) {
    for (int64_t j = 0; j < y.columns; ++j) y(i, j) = (y(i, j) - means[j]) / scales[j];
  }
  add_vector(call, model, "target_mean", dtype, means);
  add_vector(call, model, "target_scale", dtype, scales);
}

// Gives the summit, and sets `report` to that of its likelihood.
Summit climb(SolverCall& call, GpLikelihood& likelihood, const Factors& factors, Report& report) {
  const int64_t most_steps = factors.box().empty() ? 0 : call.solver.fit_iterations;
  std::map<std::vector<double>, Report> reports;
  const auto sample_at = [&](std::vector<double> point, int64_t steps) {
    const SolverCall::Part part(call, steps, std::min<int64_t>(most_steps, 1000) + 1);
    const Hyperparameters values = factors.at(point);
    Hyperparameters gradient;
    const Report& found = reports[point] =
        likelihood.evaluate_or_widen(values, most_steps > 0 ? &gradient : nullptr);
    Sample sample{std::move(point),
                  found.log_likelihood,
                  found.standard_error,
                  likelihood.gradient_variance() * static_cast<double>(factors.box().size()),
                  {}};
    if (most_steps > 0) sample.gradient = factors.slopes(values, gradient);
    return sample;
  };
  const auto objective = [&](std::vector<double> point, int64_t steps) -> std::optional<Sample> {
    try {
      return sample_at(std::move(point), steps + 1);
    } catch (const Error& error) {
      if (!rules_out_values(error)) throw;
      return std::nullopt;
    }
  };
  Summit summit{sample_at(std::vector<double>(factors.box().size()), 0), 0, Ascent::Converged};
  if (most_steps > 0) summit = maximise(objective, summit.sample, factors.box(), most_steps);
  report = reports.at(summit.sample.point);
  return summit;
}

std::string describe_ascent(const Summit& summit) {
  const std::string steps = cat(summit.steps, summit.steps == 1 ? " step" : " steps");
  if (summit.outcome == Ascent::Converged) return cat("the fit ended after ", steps);
  if (summit.outcome == Ascent::Capped) {
    return cat("the likelihood was still rising at fit_iterations, after ", steps);
  }
  return cat("the fit was stuck after ", steps, ": the matrix is too near to singular further on");
}

}  // namespace

Report fit_gp(SolverCall& call, Model& model, const Tensor& x, const Tensor& y,
              std::span<const Tensor> parameters, const Tensor* noise) {
  Kernel kernel(call, model.kernel());
  check_fixed(call, kernel);
  const Dtype dtype = x.dtype;
  const Matrix<double> targets = call.fetch_matrix(y);
  if (call.solver.standardize) standardize_targets(call, model, dtype, targets);
  const Hyperparameters start = [&] {
    const SolverCall::Part part(call, 0.0, 0.0);
    return starting_values(call, kernel, x, targets, parameters, noise);
  }();
  // Data without noise would drive it to 0, and the weights beyond what the dtype can sum.
  const double least_noise = target_power(targets) * (dtype == Dtype::Float32 ? 1e-4 : 1e-6);
  const Factors factors(call, kernel, start, least_noise);
  GpLikelihood likelihood(call, kernel, x, targets, call.solver.method);
  Report evaluated;
  const Summit summit = [&] {
    const SolverCall::Part part(call, 0.0, 0.95);
    return climb(call, likelihood, factors, evaluated);
  }();

  Hyperparameters fitted = factors.at(summit.sample.point);
  round_to(dtype, fitted.parameters);
  round_to(dtype, fitted.noise);
  const Matrix<double> weights(call.memory, targets.rows, targets.columns);
  const SolverCall::Part part(call, 0.95, 1.0);
  auto [report, needs_float64] = likelihood.solve_weights(fitted, weights);
  call.copy(model.add("points", dtype, x.shape), x);
  call.copy(model.add("weights", dtype, y.shape), weights.tensor());
  if (needs_float64) {
    for (double& weight : std::span(weights.data, y.shape.count())) {
      weight -= static_cast<float>(weight);
    }
    call.copy(model.add("weights_remainder", dtype, y.shape), weights.tensor());
  }
  std::span<const double> components = fitted.parameters;
  for (const Variable& parameter : kernel.parameters()) {
    add_vector(call, model, "parameter." + parameter.name, dtype, components.first(parameter.dim));
    components = components.subspan(parameter.dim);
  }
  add_vector(call, model, "noise", dtype, fitted.noise);
  call.require_finite(model.array("weights"),
                      cat("the array of weights, in ", name_of(dtype), ','));

  report.message = cat(describe_ascent(summit), ". The solve for its weights ", report.message);
  if (evaluated.converged == 0) report.message += ". That for its likelihood " + evaluated.message;
  if (summit.outcome != Ascent::Converged || evaluated.converged == 0) report.converged = 0;
  report.iterations = static_cast<double>(summit.steps);
  report.log_likelihood = evaluated.log_likelihood;
  report.standard_error = evaluated.standard_error;
  return report;
}

}  // namespace kr::solve
