#pragma once

// The far-field strategy, which does a sum in linear time to the accuracy that the options state.
// docs/far-field.md has the user's side.
//
// The formula is separated into kernels of a row's point and a column's point (separation.h). A
// plan walks two trees of boxes, and lets proxy points stand for the boxes on which the kernels are
// smooth (planner.h). Exact sample rows check each result (summation.h),
// to an accuracy that is relative (relative_sum.h) or, for a solver, absolute (fixed_sum.h).

#include <memory>
#include <string>
#include <vector>

#include "device/call.h"
#include "far/analysis.h"
#include "far/fixed_sum.h"

namespace kr::far {

struct Request {
  const CompiledStatement& compiled;
  const Analyses& analyses;
  std::vector<bool> totalled;  // the components that a later step sums over the rows
  KeptPlans* kept;             // It may be null.
  FixedSum* fixed;             // If there is one, it takes the place of the accuracy.
};

// Gives `exact` back if the options, the formula or the shapes rule the far field out. Otherwise
// the data decides, and `exact` does what does not pay or cannot be made accurate.
std::unique_ptr<Execution> prepare(Request request, const Job& job, Call& call,
                                   std::unique_ptr<Execution> exact);

// What a sum of this size is likely to cost once it has a plan, as a share of the dense one. It is
// infinite if the far field does not apply.
double likely_share(const CompiledStatement& compiled, const Analyses& analyses, double rows,
                    double columns, const Call& call, double accuracy);

// A sentence on whether the far field applies to the statement, or why not.
std::string explain(const CompiledStatement& compiled, const Analyses& analyses, Dtype dtype,
                    const Options& options);

}  // namespace kr::far
