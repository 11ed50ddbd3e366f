#pragma once

#include "runtime/call.h"

namespace kr {

// Writes float64 `totals` to `output`, which has the same shape and may be on a GPU.
void round_into(Call& call, const Tensor& output, const Tensor& totals);

// Sums the packed array `full`, which has the call's whole batch, over the batch dimensions that
// `output` lacks or has of size 1. `element_ndim` dimensions follow the batch in both.
void sum_over_batches(Call& call, const Tensor& output, const Tensor& full, int element_ndim);

}  // namespace kr
