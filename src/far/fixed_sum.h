#pragma once

// A sum that a solver repeats with other weights, and whose error it bounds in absolute terms.

#include <memory>
#include <vector>

#include "far/kept_plans.h"

namespace kr::far {

struct Problem;

// The first sum makes a plan and checks it. Later ones apply that plan, so together they are one
// linear operator, which is symmetric if the kernel is. Only the weights may change between them.
struct FixedSum {
  // The 2-norm of the error that the plan may leave in each component.
  std::vector<double> allowed;
  // Whether a sum that has a plan is compared with exact rows too.
  bool measures = false;

  // It is null after a sum that the far field declined, which was exact.
  std::shared_ptr<const KeptPlan> plan;
  // Bounds on the error in each component, from the last sum that was compared.
  std::vector<double> errors;
  // Rounding allows no finer plan, so this one may leave more than is allowed.
  bool is_finest = false;
  double share_of_dense = 1;  // what a sum with the plan costs
};

// Writes the job's output, or throws Declined.
void sum_fixed(Problem& problem, FixedSum& fixed);

}  // namespace kr::far
