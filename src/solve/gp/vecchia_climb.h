#pragma once

// The ascent of Vecchia's likelihood, from a small subset of the points to all of them.

#include <span>

#include "solve/gp/gp_climb.h"
#include "solve/gp/gp_problem.h"

namespace kr::solve {

// Gives the least memory that the ascent takes.
int64_t vecchia_climb_bytes(const GpProblem& problem);

// The report has the approximate likelihood, and its message says what that was.
GpMaximum climb_by_vecchia(SolverCall& call, const GpProblem& problem,
                           std::span<const double> noise_pattern, const GpFreedom& freedom,
                           const GpValues& start, int64_t most_steps);

}  // namespace kr::solve
