#include "solve/gp/gp_climb.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace kr::solve {
namespace {

double clamped(double value, Bounds bounds) {
  return std::clamp(value, bounds.lowest, bounds.highest);
}

// Narrows the room for the logarithm of a factor, so that it keeps a value within its bounds.
Bounds narrowed(Bounds room, const ParameterUnit& unit, double value, Bounds bounds) {
  if (value == 0 && !unit.is_logarithm) return room;
  const auto reaching = [&](double bound) {
    return unit.is_logarithm ? bound - value : std::log(std::max(bound / value, 0.0));
  };
  const auto [lowest, highest] = std::minmax({reaching(bounds.lowest), reaching(bounds.highest)});
  return {std::max(room.lowest, lowest), std::min(room.highest, highest)};
}

// The variables of a climb are the logarithms of the factors on what is free, and that of the noise
// comes last.
class Factors {
 public:
  Factors(const GpFreedom& freedom, GpValues start) : freedom_(freedom), start_(std::move(start)) {
    for (size_t k = 0; k < start_.parameters.size(); ++k) {
      start_.parameters[k] = clamped(start_.parameters[k], freedom.bounds[k]);
    }
    const double reach = std::log(freedom.largest_factor);
    for (const ParameterUnit& parameter : freedom.parameters) {
      const int64_t count = freedom.tied && parameter.phase == 0 ? parameter.dim : 1;
      for (int64_t k = parameter.first; k < parameter.first + parameter.dim; k += count) {
        // The likelihood changes with a period as fast as the phase does across the data.
        double radians = 1;
        if (parameter.phase > 0 && parameter.magnitude_of(start_.parameters[k]) != 0) {
          const double length = std::pow(std::abs(parameter.magnitude_of(start_.parameters[k])),
                                         1 / parameter.length);
          radians = radians_across(parameter, length);
        }
        Bounds room{-reach, reach};
        for (int64_t j = k; j < k + count; ++j) {
          room = narrowed(room, parameter, start_.parameters[j], freedom.bounds[j]);
        }
        components_.push_back({k, count, 1 / radians, parameter});
        box_.push_back({room.lowest * radians, room.highest * radians});
      }
    }
    start_.noise_factor = clamped(start_.noise_factor, freedom.noise_factor_bounds);
    if (freedom.noise) {
      const double lowest = std::log(freedom.least_noise_factor / start_.noise_factor);
      box_.push_back(narrowed({std::min(lowest, 0.0), 2 * reach}, {}, start_.noise_factor,
                              freedom.noise_factor_bounds));
    }
  }

  std::span<const Bounds> box() const { return box_; }

  GpValues at(std::span<const double> point) const {
    GpValues values = start_;
    for (size_t k = 0; k < components_.size(); ++k) {
      const auto& [first, count, unit, parameter] = components_[k];
      for (int64_t j = first; j < first + count; ++j) {
        const double value = parameter.times(values.parameters[j], std::exp(unit * point[k]));
        values.parameters[j] = clamped(value, freedom_.bounds[j]);
      }
    }
    if (fits_noise()) values.noise_factor *= std::exp(point.back());
    return values;
  }

  std::vector<double> slopes(const Hyperparameters& values, const Hyperparameters& gradient) const {
    std::vector<double> slopes;
    slopes.reserve(box_.size());
    for (const auto& [first, count, unit, parameter] : components_) {
      double& slope = slopes.emplace_back(0);
      for (int64_t k = first; k < first + count; ++k) {
        slope +=
            unit * (parameter.is_logarithm ? 1 : values.parameters[k]) * gradient.parameters[k];
      }
    }
    if (fits_noise()) {
      slopes.push_back(std::inner_product(values.noise.begin(), values.noise.end(),
                                          gradient.noise.begin(), 0.0));
    }
    return slopes;
  }

 private:
  struct Component {
    int64_t first;
    int64_t count;
    double unit;  // of its variable
    ParameterUnit parameter;
  };

  bool fits_noise() const { return box_.size() > components_.size(); }

  const GpFreedom& freedom_;
  GpValues start_;
  std::vector<Component> components_;
  std::vector<Bounds> box_;
};

}  // namespace

Hyperparameters GpValues::with(std::span<const double> noise_pattern) const {
  Hyperparameters values{parameters, {noise_pattern.begin(), noise_pattern.end()}};
  for (double& variance : values.noise) variance *= noise_factor;
  return values;
}

GpValues within_bounds(const GpFreedom& freedom, const GpValues& values) {
  const Factors factors(freedom, values);
  return factors.at(std::vector<double>(factors.box().size()));
}

GpMaximum climb(SolverCall& call, Likelihood& likelihood, std::span<const double> noise_pattern,
                const GpFreedom& freedom, const GpValues& start, AscentRule rule) {
  const Factors factors(freedom, start);
  const int64_t most_steps = factors.box().empty() ? 0 : rule.most_steps;
  // Most climbs end within a few dozen steps, whatever their cap, and sooner if they know the way.
  double left_by_step = rule.curvature.empty() ? 0.9 : 0.8;
  if (rule.trusts_curvature) left_by_step = 0.4;
  std::map<std::vector<double>, Report> reports;
  const auto evaluate_at = [&](std::vector<double> point, int64_t steps) {
    const SolverCall::ProgressRange progress(call, 1 - std::pow(left_by_step, steps),
                                             1 - std::pow(left_by_step, steps + 1));
    const Hyperparameters values = factors.at(point).with(noise_pattern);
    Hyperparameters gradient;
    const Report& found = reports[point] =
        likelihood.evaluate(values, most_steps > 0 ? &gradient : nullptr);
    Evaluation evaluation{
        std::move(point),
        found.log_likelihood,
        found.standard_error,
        likelihood.gradient_variance() * static_cast<double>(factors.box().size()),
        {}};
    if (most_steps > 0) evaluation.gradient = factors.slopes(values, gradient);
    return evaluation;
  };
  const std::vector<double> origin(factors.box().size());
  const double most_signal =
      most_steps > 0 ? std::max(freedom.most_signal_to_noise,
                                likelihood.signal_to_noise(factors.at(origin).with(noise_pattern)))
                     : 0;
  const auto objective = [&](std::vector<double> point,
                             int64_t steps) -> std::optional<Evaluation> {
    try {
      if (likelihood.signal_to_noise(factors.at(point).with(noise_pattern)) > most_signal) {
        return Evaluation{std::move(point), -HUGE_VAL, 0, 0, {}};
      }
      return evaluate_at(std::move(point), steps + 1);
    } catch (const Error& error) {
      if (!rules_out_values(error)) throw;
      return std::nullopt;
    }
  };
  AscentResult result{evaluate_at(origin, 0), {}, 0, Ascent::Converged};
  if (most_steps > 0)
    result = maximise(objective, result.evaluation, factors.box(), std::move(rule));
  return {factors.at(result.evaluation.point),
          reports.at(result.evaluation.point),
          result.steps,
          result.outcome,
          std::move(result.curvature),
          result.evaluation.value - reports.at(origin).log_likelihood};
}

}  // namespace kr::solve
