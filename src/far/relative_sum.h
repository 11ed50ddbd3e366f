#pragma once

// Does a sum to the accuracy of the call's options, which is relative to the result.

#include <vector>

#include "far/kept_plans.h"
#include "far/problem.h"

namespace kr::far {

// Writes the job's output, and gives the relative error that was measured in its worst component.
// Throws Declined instead. `totalled` marks the components whose sum over the rows must be accurate
// too. `kept` may be null.
double sum_to_accuracy(Problem& problem, const std::vector<bool>& totalled, KeptPlans* kept,
                       int64_t element);

}  // namespace kr::far
