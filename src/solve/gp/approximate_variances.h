#pragma once

// The variances of a large model in a few dimensions, from the tree of cells that it keeps.

#include <optional>

#include "solve/cells/cell_variances.h"
#include "solve/gp/posterior.h"

namespace kr::solve {

// Gives none if the options, the size, the dimension, the memory or the covariance rule cells out.
// The values are as those of Conditioning.
std::optional<CellVariances> approximate_variances(const Posterior& posterior, const Tensor& x);

// Says what was done, and the error that the check measured.
std::string describe(const CellVariances& found);

}  // namespace kr::solve
