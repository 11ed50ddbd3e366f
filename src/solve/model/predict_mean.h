#pragma once

// The predicted means of a model.

#include "solve/algebra/solver_call.h"
#include "solve/model/model.h"
#include "solve/model/point_frame.h"

namespace kr::solve {

// Writes the mean [M, T] at the points x [M, D], for a model of either kind. It needs no LAPACK.
// A Gaussian process takes the far field for many pairs, at an error far below that of its weights.
void predict_mean(SolverCall& call, const Model& model, PointFrame frame, const Tensor& x,
                  const Tensor& mean);

// Whether the far field is clearly quicker than pruning, which needs no plan, for a product of so
// many rows with as many columns of weights as `targets`.
bool far_field_pays(SolverCall& call, const Model& model, int64_t rows, int64_t targets);

}  // namespace kr::solve
