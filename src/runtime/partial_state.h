#pragma once

// A reduction over some of its terms, as the C API hands it out: an int64 host tensor
// [batch..., rows, width]. A row holds the cells of reduction/partial.h, with which the devices
// merge their own tiles: a sum's doubles, or for each component a selection's k terms in order.

#include <span>

#include "runtime/run.h"

namespace kr {

// All of these throw KR_ERR_UNSUPPORTED for a plan that has no state, and check their tensors.

int64_t state_width(const Plan& plan);

Shape state_shape(const Plan& plan, std::span<const Tensor> inputs);

// `offset` is added to the indices that a selection finds.
void run_to_state(const Plan& plan, std::span<const Tensor> inputs, const Ranges* ranges,
                  int64_t offset, const Tensor& state, const Options& options);

void merge_states(const Plan& plan, const Tensor& into, const Tensor& from);

void finish_state(const Plan& plan, const Tensor& state, std::span<const Tensor> outputs,
                  int index_base);

}  // namespace kr
