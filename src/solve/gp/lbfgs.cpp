#include "solve/gp/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace kr::solve {
namespace {

using Vector = std::vector<double>;

constexpr size_t kRemembered = 20;
constexpr double kLongestStep = 2;
constexpr int kMostTrials = 8;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Vector plus(Vector a, double factor, const Vector& b) {
  for (size_t k = 0; k < a.size(); ++k) a[k] += factor * b[k];
  return a;
}

double longest(const Vector& a) {
  double most = 0;
  for (const double value : a) most = std::max(most, std::abs(value));
  return most;
}

// Gives the quasi-Newton step in the variables that no bound holds.
Vector direction_from(const Evaluation& at, std::span<const Bounds> box,
                      const std::vector<Secant>& history) {
  const auto unheld = [&](Vector a) {
    for (size_t k = 0; k < a.size(); ++k) {
      const bool held =
          at.gradient[k] < 0 ? at.point[k] <= box[k].lowest : at.point[k] >= box[k].highest;
      if (held) a[k] = 0;
    }
    return a;
  };
  std::vector<Secant> secants;
  for (const Secant& secant : history) {
    Secant part{unheld(secant.step), unheld(secant.fall)};
    if (dot(part.step, part.fall) > 0) secants.push_back(std::move(part));
  }
  Vector direction = unheld(at.gradient);
  Vector shares(secants.size());
  for (size_t k = secants.size(); k-- > 0;) {
    shares[k] = dot(secants[k].step, direction) / dot(secants[k].step, secants[k].fall);
    direction = plus(direction, -shares[k], secants[k].fall);
  }
  const double scale = secants.empty() ? 1 / std::max(longest(direction), 1e-300)
                                       : dot(secants.back().step, secants.back().fall) /
                                             dot(secants.back().fall, secants.back().fall);
  for (double& component : direction) component *= scale;
  for (size_t k = 0; k < secants.size(); ++k) {
    const double share = dot(secants[k].fall, direction) / dot(secants[k].step, secants[k].fall);
    direction = plus(direction, shares[k] - share, secants[k].step);
  }
  return direction;
}

// Where the difference of two estimates is lost in their error, their gradients measure it better.
double gain_between(const Evaluation& from, const Evaluation& to) {
  const double measured = to.value - from.value;
  const double doubt = 2 * (from.standard_error + to.standard_error) + 4 * from.spurious_gain;
  if (std::abs(measured) >= doubt) return measured;
  return 0.5 * dot(plus(to.point, -1, from.point), plus(from.gradient, 1, to.gradient));
}

double negligible_gain(const Evaluation& at) {
  return std::max({1e-5 + 1e-9 * std::abs(at.value), 0.02 * at.standard_error, at.spurious_gain});
}

// Backtracks along the direction, clamped to the box, until the value rises by some share of what
// the gradient predicts.
// `blocked` says whether the function could not be evaluated at the shortest step.
std::optional<Evaluation> search_line(Objective objective, const AscentResult& result,
                                      const Vector& direction, std::span<const Bounds> box,
                                      bool& blocked) {
  const Evaluation& from = result.evaluation;
  double length = std::min(1.0, kLongestStep / longest(direction));
  for (int trial = 0; trial < kMostTrials; ++trial) {
    Vector point = plus(from.point, length, direction);
    for (size_t k = 0; k < point.size(); ++k) {
      point[k] = std::clamp(point[k], box[k].lowest, box[k].highest);
    }
    const double predicted = dot(plus(point, -1, from.point), from.gradient);
    std::optional<Evaluation> to =
        predicted > 0 ? objective(std::move(point), result.steps) : std::nullopt;
    blocked = predicted > 0 && !to;
    const double gain = to ? gain_between(from, *to) : 0;
    if (to && gain > 1e-4 * predicted) return to;
    // The next length is at the top of the parabola through the two values and the slope.
    length *= to ? std::clamp(0.5 * predicted / (predicted - gain), 0.1, 0.5) : 0.25;
    if (predicted > 0 && predicted < negligible_gain(from)) break;
  }
  return std::nullopt;
}

}  // namespace

AscentResult maximise(Objective objective, Evaluation start, std::span<const Bounds> box,
                      AscentRule rule) {
  AscentResult result{std::move(start), std::move(rule.curvature)};
  std::vector<Secant>& history = result.curvature;
  double last_gain = 0;
  double gain_before = 0;
  while (true) {
    const Evaluation& at = result.evaluation;
    const Vector direction = direction_from(at, box, history);
    const double predicted = dot(direction, at.gradient);
    // Steps along a narrow ridge are short at first, so one small predicted gain is not enough to
    // stop.
    const double recent =
        rule.trusts_curvature && !history.empty() ? 0 : std::max(last_gain, gain_before);
    const bool level = std::max(predicted, recent) < negligible_gain(at) + rule.least_gain;
    if (level || predicted == 0) result.outcome = Ascent::Converged;
    if (result.outcome == Ascent::Converged || result.steps == rule.most_steps) return result;

    bool blocked = false;
    std::optional<Evaluation> next = search_line(objective, result, direction, box, blocked);
    if (!next) {
      // Rounding, or the error of the estimates, hides any smaller gain.
      const bool predicts_little = predicted < 1e-2 + 10 * (negligible_gain(at) + rule.least_gain);
      if (predicts_little || history.empty()) {
        result.outcome = blocked && !predicts_little ? Ascent::Blocked : Ascent::Converged;
        return result;
      }
      history.clear();
      continue;
    }
    gain_before = std::exchange(last_gain, gain_between(at, *next));
    Secant secant{plus(next->point, -1, at.point), plus(at.gradient, -1, next->gradient)};
    if (history.size() == kRemembered) history.erase(history.begin());
    if (dot(secant.step, secant.fall) > 0) {
      history.push_back(std::move(secant));
    } else {
      history.clear();  // The slope grows, so remembered curvature would only hold the steps back.
    }
    result.evaluation = std::move(*next);
    ++result.steps;
  }
}

}  // namespace kr::solve
