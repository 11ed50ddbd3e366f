#pragma once

// The parts of run() that a sharded run shares.

#include <span>

#include "runtime/call.h"

namespace kr {

ArrayId output_array(const Program& program, size_t output);

void check_outputs(const Plan& plan, const Sizes& sizes, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, Mode mode);

// Runs a stage over any domain but Winners, on the call's views.
void run_on_device(Call& call, const Stage& stage, const Ranges* ranges, double share);

double weight_of(const Stage& stage);

DeviceId home_of(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

}  // namespace kr
