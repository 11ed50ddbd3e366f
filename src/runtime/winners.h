#pragma once

#include "runtime/call.h"

namespace kr {

// Runs a stage over Domain::Winners into `output`. The winners are listed a chunk at a time, each
// with a copy of what it reads, so that to a device they are just rows. Their results are added up
// in order, which keeps the bits the same for any number of threads.
// The arrays that it reads are on the host.
void run_over_winners(Call& call, const Stage& stage, const Tensor& output, double share);

}  // namespace kr
