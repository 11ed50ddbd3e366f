#include "runtime/devices.h"

#include <algorithm>
#include <deque>

#include "cpu/cpu_device.h"
#include "cpu/thread_pool.h"
#include "cuda/cuda_device.h"
#include "cuda/transfer.h"
#include "device/tile.h"
#include "runtime/host_array.h"

namespace kr {
namespace {

bool is_on_host(const Job& job) {
  const auto on_host = [](const Operand& operand) { return operand.device == kCpu; };
  return on_host(job.values) && on_host(job.companion) && std::ranges::all_of(job.inputs, on_host);
}

// The CPU works on copies of what is on a GPU.
void run_on_copies(const Routine& routine, const Job& job, const Options& options,
                   Progress& progress) {
  if (job.rows == 0 || job.batch.count() == 0) return;
  Part part(routine.statement(), job, whole_of(job));
  std::deque<HostArray> copies;
  for (size_t k = 0; k < part.operand_count(); ++k) {
    HostArray& copy = copies.emplace_back(part.block(k));
    if (part.block(k).device != kCpu) part.relocate(k, copy.tensor().data, kCpu);
    if (!part.is_output(k)) copy.fetch(options, progress);
  }
  cpu::device().run(routine, part.job(), options, progress);
  for (size_t k = 0; k < copies.size(); ++k) {
    if (part.is_output(k)) copies[k].store(options, progress);
  }
}

void run_on(DeviceId id, const Routine& routine, const Job& job, const Options& options,
            Progress& progress) {
  if (id == kCpu && !is_on_host(job)) return run_on_copies(routine, job, options, progress);
  with_device(id, [&](const Device& device) { device.run(routine, job, options, progress); });
}

void with_share(const Routine& routine, const Job& job, const Tile& tile,
                FunctionRef<void(const Job&)> use) {
  const Part part(routine.statement(), job, tile);
  Job share = part.job();
  const auto pairs = [](const Job& of) {
    return pairs_of(of) * static_cast<double>(of.batch.count());
  };
  share.share *= pairs(share) / std::max(pairs(job), 1.0);
  use(share);
}

bool has_pin(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Pin) return true;
  }
  return false;
}

}  // namespace

void with_device(DeviceId id, FunctionRef<void(const Device&)> use) {
  if (id == kCpu) return use(cpu::device());
  use(cuda::CudaDevice(id));
}

std::span<const DeviceId> devices_or_cpu(const Options& options) {
  return options.devices.empty() ? std::span(&kCpu, 1) : options.devices;
}

Options options_for(const Graph& graph, Options options) {
  if (options.devices.size() < 2 || !has_pin(graph)) return options;
  const auto architecture = [](DeviceId id) { return cuda::Context::of(id).gpu.architecture; };
  std::erase(options.devices, kCpu);
  const int first = architecture(options.devices.front());
  std::erase_if(options.devices, [&](DeviceId id) { return architecture(id) != first; });
  return options;
}

void run_job(std::span<const DeviceId> devices, const Routine& routine, const Job& job,
             const Options& options, Progress& progress) {
  if (devices.size() == 1) return run_on(devices[0], routine, job, options, progress);
  if (job.rows == 0 || job.batch.count() == 0) return;
  const auto count = static_cast<int>(devices.size());
  const std::vector<Tile> shares = shares_of(job, count);
  cpu::parallel_for(count, count, false, progress, [&](int64_t k, int /*worker*/) {
    with_share(routine, job, shares[k],
               [&](const Job& share) { run_on(devices[k], routine, share, options, progress); });
  });
}

int64_t working_bytes(std::span<const DeviceId> devices, const Routine& routine, const Job& job,
                      const Options& options, Progress& progress) {
  if (job.rows == 0 || job.batch.count() == 0) return 0;
  const std::vector<Tile> shares = shares_of(job, std::ssize(devices));
  int64_t most = 0;
  for (size_t k = 0; k < devices.size(); ++k) {
    with_share(routine, job, shares[k], [&](const Job& share) {
      with_device(devices[k], [&](const Device& device) {
        most = std::max(most, device.working_bytes(routine, share, options, progress));
      });
    });
  }
  return most;
}

}  // namespace kr
