#include "solve/gp/given_values.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace kr::solve {
namespace {

// Gives the number of the parameter that an option names. The noise comes after the last.
size_t named_parameter(const Covariance& covariance, const char* option, const std::string& name) {
  const auto parameters = covariance.parameters();
  const auto found = std::ranges::find(parameters, name, &Variable::name);
  if (found != parameters.end() || name == "noise") return found - parameters.begin();
  std::string listed = "noise";
  for (const Variable& parameter : parameters) listed += ", " + parameter.name;
  fail(KR_ERR_OPTION, "the option ", named(option), " names \"", name, "\", which is none of ",
       listed);
}

}  // namespace

bool is_held(const SolverCall& call, std::string_view name) {
  return call.solver.fit_iterations == 0 || std::ranges::count(call.solver.fixed, name) > 0;
}

void check_given_values(SolverCall& call, const Covariance& covariance,
                        const CovarianceUnits& units, std::span<const Tensor> parameters,
                        const Tensor* noise) {
  // A negative term of a sum can hide behind the others on the training points.
  for (size_t k = 0; k < parameters.size(); ++k) {
    const std::string& name = covariance.parameters()[k].name;
    const ParameterUnit& unit = units.parameters[k];
    if (parameters[k].data == nullptr || !name.ends_with("variance") || unit.variance <= 0)
      continue;
    if (const double least = unit.magnitude_of(std::ranges::min(call.fetch_vector(parameters[k])));
        least < 0) {
      fail(KR_ERR_ARGUMENT, "the parameter ", named(name), " cannot be ", least);
    }
  }
  for (const std::string& name : call.solver.fixed) named_parameter(covariance, "fixed", name);
  for (const auto& [name, lowest, highest] : call.solver.bounds) {
    const size_t k = named_parameter(covariance, "bounds", name);
    const Tensor* given = k < parameters.size() ? &parameters[k] : noise;
    if (name == "noise" && highest <= 0)
      fail(KR_ERR_OPTION, "the highest bound on the noise must be above 0");
    if (given == nullptr || given->data == nullptr || !is_held(call, name)) continue;
    for (const double value : call.fetch_vector(*given)) {
      if (value >= lowest && value <= highest) continue;
      fail(KR_ERR_OPTION, named(name), " is held at ", value, ", outside its bounds of ", lowest,
           " and ", highest);
    }
  }
}

std::vector<ParameterBounds> bounds_in_unit(const SolverCall& call, const Covariance& covariance,
                                            const CovarianceUnits& units, double unit) {
  std::vector<ParameterBounds> scaled = call.solver.bounds;
  for (auto& [name, lowest, highest] : scaled) {
    const size_t k = named_parameter(covariance, "bounds", name);
    const ParameterUnit own =
        k < units.parameters.size() ? units.parameters[k] : ParameterUnit{.variance = 1};
    for (double* bound : {&lowest, &highest})
      *bound = own.times(*bound, std::pow(unit, -2 * own.variance));
  }
  return scaled;
}

bool holds_a_variance(const SolverCall& call, const Covariance& covariance,
                      const CovarianceUnits& units, std::span<const Tensor> parameters,
                      const Tensor* noise) {
  const auto holds = [&](const std::string& name, bool is_given) {
    return (is_given && is_held(call, name)) ||
           std::ranges::count(call.solver.bounds, name, &ParameterBounds::name) > 0;
  };
  for (size_t k = 0; k < parameters.size(); ++k) {
    if (units.parameters[k].variance != 0 &&
        holds(covariance.parameters()[k].name, parameters[k].data != nullptr)) {
      return true;
    }
  }
  return holds("noise", noise != nullptr);
}

std::vector<OwnedTensor> parameters_in_unit(SolverCall& call, std::span<const Tensor> parameters,
                                            const CovarianceUnits& units, double unit) {
  std::vector<OwnedTensor> scaled;
  for (size_t k = 0; k < parameters.size(); ++k) {
    if (parameters[k].data == nullptr) {
      scaled.emplace_back(parameters[k]);
      continue;
    }
    std::vector<double> values = call.fetch_vector(parameters[k]);
    for (double& value : values)
      value = units.parameters[k].times(value, std::pow(unit, -2 * units.parameters[k].variance));
    call.store_vector(scaled.emplace_back(call.memory, Dtype::Float64, parameters[k].shape),
                      values);
  }
  return scaled;
}

}  // namespace kr::solve
