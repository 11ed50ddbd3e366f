#pragma once

// The search for the highest of the several maxima that a Gaussian process's likelihood has.

#include <string>

#include "solve/gp/gp_climb.h"
#include "solve/gp/gp_likelihood.h"
#include "solve/gp/gp_problem.h"

namespace kr::solve {

struct GpSearchResult {
  Hyperparameters values;
  GpMaximum maximum;
  // Whether the maximum's report is of the exact process, and not of an approximation.
  bool is_evaluated = true;
  std::string approximation = {};  // what stood in for the likelihood, if anything did
};

// Tries a grid of the values that are not held on a sample, climbs from each of its peaks there,
// and takes the best of those on to all of the data. Throws KR_ERR_INDEFINITE for a covariance that
// only the noise would make positive definite. `likelihood` is that of the whole problem.
GpSearchResult search_gp(SolverCall& call, const GpProblem& problem, GpLikelihood& likelihood);

}  // namespace kr::solve
