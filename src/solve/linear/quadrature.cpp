#include "solve/linear/quadrature.h"

#include <cmath>

namespace kr::solve {

// This is the first entry of log(T) for the tridiagonal Lanczos matrix T. It needs no eigenvectors:
// log(T) is the integral of 1/(1+t) - inverse(T+t) over t > 0, whose first entry is a continued
// fraction. In log t the trapezoid rule has an error of about exp(-2 pi^2 / step). With a
// weight of 2 log t, the same integral gives the square of log(T).
LogMoments log_quadrature(const Recurrence& recurrence) {
  constexpr double kStep = 0.5;
  constexpr int kNodesEachSide = 160;
  const std::vector<double>& steps = recurrence.steps;
  const std::vector<double>& ratios = recurrence.ratios;
  if (steps.empty()) return {};
  LogMoments total;
  for (int node = -kNodesEachSide; node <= kNodesEachSide; ++node) {
    const double t = std::exp(kStep * node);
    // The fraction is written as t + rest, in positive terms only, so that nothing cancels.
    double rest = 1 / steps.back();
    for (size_t k = steps.size() - 1; k-- > 0;) {
      rest = (t + rest) / (ratios[k] + steps[k] * (t + rest));
    }
    const double term = kStep * t * (rest - 1) / ((1 + t) * (t + rest));
    total.first += term;
    total.second += 2 * kStep * node * term;
  }
  return total;
}

}  // namespace kr::solve
