#pragma once

// Offers a step to the far field, if what its program does with the result keeps it accurate.

#include <memory>
#include <string>

#include "device/call.h"
#include "plan/plan.h"
#include "runtime/kept.h"

namespace kr {

// `exact` does the job otherwise. `kept` may be null.
std::unique_ptr<Execution> with_far_field(const CompiledStep& compiled, const Job& job, Call& call,
                                          Kept* kept, std::unique_ptr<Execution> exact);

// What the far field is likely to leave of the cost of a plan that is one sum over these pairs. It
// is infinite for any other plan, and where the far field does not apply.
double far_share(const Plan& plan, int64_t rows, int64_t columns, const Options& options,
                 double accuracy);

std::string explain_far_field(const CompiledStep& compiled, Dtype dtype, const Options& options);

}  // namespace kr
