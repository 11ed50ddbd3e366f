#pragma once

// The only rewrites that change rounding. Each touches just what is computed for every pair, and
// passes over the nodes where rounding_matters.

#include "schedule/schedule.h"

namespace kr {

// Collects the constants and parameters that multiply one value into one scale, computed once: a
// division becomes a multiplication, and Exp takes its log2(e) for free. Runs first, as it makes
// products.
void fold_scales(Schedule& schedule);

// Makes a * b + c one instruction. We choose where, rather than LLVM, so that equal columns give
// equal bits however a loop is unrolled: ties depend on that.
void fuse_multiply_adds(Schedule& schedule);

}  // namespace kr
