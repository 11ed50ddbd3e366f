#pragma once

// The L-BFGS optimiser, for functions whose values may be estimates.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"

namespace kr::solve {

// A function's value and gradient at a point. Both may be estimates.
struct Evaluation {
  std::vector<double> point;
  double value = 0;
  double standard_error = 0;
  double spurious_gain = 0;  // the rise that the gradient's error alone would predict
  std::vector<double> gradient;
};

struct Bounds {
  double lowest;
  double highest;
};

enum class Ascent : uint8_t { Converged, Capped, Blocked };

// A step, and how far the gradient fell over it.
struct Secant {
  std::vector<double> step;
  std::vector<double> fall;
};

struct AscentRule {
  int64_t most_steps = 0;
  double least_gain = 0;               // that is worth a step, beyond the evaluations' own errors
  std::vector<Secant> curvature = {};  // from an ascent of a like function
  bool trusts_curvature = false;       // to say by itself that little more can be gained
};

struct AscentResult {
  Evaluation evaluation;
  std::vector<Secant> curvature = {};
  int64_t steps = 0;
  Ascent outcome = Ascent::Capped;
};

// An empty result means that the function cannot be evaluated there, and a value of minus infinity
// that the point is out of bounds. `steps` is how many have been taken so far.
using Objective = FunctionRef<std::optional<Evaluation>(std::vector<double> point, int64_t steps)>;

// Maximises a log-likelihood by L-BFGS within a box, over variables that vary by about 1, as
// logarithms do. It stops once a step gains nothing of statistical meaning.
AscentResult maximise(Objective objective, Evaluation start, std::span<const Bounds> box,
                      AscentRule rule);

}  // namespace kr::solve
