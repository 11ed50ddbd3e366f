#pragma once

// Runs jobs on any of the devices, or on several together. Operands may be anywhere.

#include <span>

#include "device/device.h"

namespace kr {

// Throws KR_ERR_DEVICE, with the reason, for a device that cannot be used.
void with_device(DeviceId id, FunctionRef<void(const Device&)> use);

// Those of the options, or else the CPU.
std::span<const DeviceId> devices_or_cpu(const Options& options);

// The options, less the devices that must not share the steps of this graph. Pinned terms need the
// same bits in every step, which only GPUs of one architecture give.
Options options_for(const Graph& graph, Options options);

// Each device takes a share of the rows or of the batch, on a thread of its own.
void run_job(std::span<const DeviceId> devices, const Routine& routine, const Job& job,
             const Options& options, Progress& progress);

// The same for a job over pairs, less those that pruning shows cannot matter.
void run_pruned_job(std::span<const DeviceId> devices, const Routine& routine, const Job& job,
                    const Options& options, Progress& progress);

// The most working memory that each of those takes on one device.
int64_t pruned_working_bytes(std::span<const DeviceId> devices, const Routine& routine,
                             const Job& job, const Options& options, Progress& progress);
int64_t working_bytes(std::span<const DeviceId> devices, const Routine& routine, const Job& job,
                      const Options& options, Progress& progress);

}  // namespace kr
