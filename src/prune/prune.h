#pragma once

// Skips the pairs of a job that cannot matter. docs/pruning.md has the user's side.
//
// Rows and columns are put in a spatial order, and a tree of boxes is built over the columns. For
// each block of rows, a search bounds the formula on pairs of boxes, and an engine hands the leaves
// that may matter to the same kernels that a dense job runs.

#include <optional>

#include "device/device.h"

namespace kr::prune {

struct Request {
  const Routine& routine;
  const Job& job;
  const Options& options;
  Progress& progress;
  int gpus;  // among the devices that compute
};

using RunDensely = FunctionRef<void(const Job&)>;

// From the formula and the shapes alone. For a small job it takes a few comparisons.
bool may_pay(const Request& request);

// The next two are for a request that may pay.

// Gives the number of pairs that were evaluated, or nothing if the job is better left dense. The
// job's operands are on the host. Parts of it that do not repay pruning go to `run_densely`.
std::optional<double> run(const Request& request, RunDensely run_densely);

// The most that run() takes on one device, apart from those parts. It reads no data.
int64_t working_bytes(const Request& request);

}  // namespace kr::prune
