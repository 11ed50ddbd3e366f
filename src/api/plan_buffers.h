#pragma once

// The buffers of a call to a plan. `convert` is to_tensor, or describe where no data is read.

#include <vector>

#include "api/buffer.h"
#include "plan/plan.h"

namespace kr {

// One tensor for each input. It leaves room for the outputs behind them.
std::vector<Tensor> read_inputs(const Plan& plan, const kr_buffer* inputs, int64_t n_inputs,
                                decltype(&to_tensor) convert);

void append_outputs(std::vector<Tensor>& tensors, const Plan& plan, const kr_buffer* outputs,
                    int64_t n_outputs, decltype(&to_tensor) convert);

}  // namespace kr
