#include "runtime/bound_arrays.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "device/host_copy.h"
#include "dispatch/devices.h"
#include "platform/huge_pages.h"
#include "platform/memory_limit.h"
#include "runtime/sizes.h"

namespace kr {
namespace {

int64_t padded_bytes(const Tensor& tensor) { return round_up(bytes_of(tensor), kGpuAlignment); }

std::shared_ptr<std::byte> allocate_copies(int64_t bytes) {
  check_memory_limit(bytes, "the copy of the bound inputs");
  std::byte* const data = allocate_dense(std::max(bytes, kGpuAlignment));
  if (data == nullptr) fail(KR_ERR_MEMORY, "cannot allocate ", bytes, " bytes for bound inputs");
  return {data, std::free};
}

}  // namespace

BoundArrays::BoundArrays(const Plan& plan, std::vector<Array> given, const Options& options)
    : arrays_(std::move(given)) {
  std::ranges::sort(arrays_, {}, &Array::input);
  std::vector<Tensor> sources;
  std::vector<Tensor> inputs(plan.inputs().size());
  std::vector<bool> known(inputs.size());
  for (const auto& [input, tensor] : arrays_) {
    if (known[input]) fail(KR_ERR_ARGUMENT, named(plan.inputs()[input].name), " is bound twice");
    if (plan.inputs()[input].category == Category::Unused) {
      fail(KR_ERR_ARGUMENT, "input ", numbered(input),
           " cannot be bound, as nothing declares that position");
    }
    known[input] = true;
    inputs[input] = sources.emplace_back(tensor);
    if (home_ == kCpu) home_ = tensor.device;
    if (__builtin_add_overflow(bytes_, padded_bytes(tensor), &bytes_)) {
      fail(KR_ERR_LIMIT, "the bound inputs are beyond the limit of 2^63 bytes");
    }
  }
  check_some_inputs(plan, inputs, known);

  Progress progress(options.progress, options.progress_data);
  const std::span<const DeviceId> devices = computing_devices(options, sources, {});
  await_caller(sources, {}, options, progress);
  const Copy on_host = lay_out(allocate_copies(bytes_), kCpu);
  memory_ = on_host.memory;
  Call call(options, progress);
  for (size_t k = 0; k < arrays_.size(); ++k) {
    copy(call, on_host.tensors[k], sources[k]);
    kept_.bind(arrays_[k].tensor = on_host.tensors[k]);
  }
  if (devices.size() == 1 && devices[0] != kCpu) copy_on(devices[0], options, true);
}

bool BoundArrays::has(int64_t input) const {
  return std::ranges::binary_search(arrays_, input, {}, &Array::input);
}

BoundArrays::Copy BoundArrays::lay_out(std::shared_ptr<std::byte> memory, DeviceId device) const {
  Copy laid{std::move(memory), {}};
  std::byte* next = laid.memory.get();
  for (const Array& array : arrays_) {
    const int64_t bytes = padded_bytes(array.tensor);
    laid.tensors.push_back(packed_like(array.tensor, bytes > 0 ? next : nullptr, device));
    next += bytes;
  }
  return laid;
}

const BoundArrays::Copy* BoundArrays::copy_on(DeviceId gpu, const Options& options,
                                              bool may_make) const {
  const std::pair key(gpu, fork_generation());
  if (const Copy* known = copies_.find(key)) return known;
  // Arrays from the host that would crowd the GPU or the budget are streamed, as they are unbound.
  const int64_t budget = options.memory_budget > 0 ? options.memory_budget : INT64_MAX;
  if (!may_make || bytes_ == 0 ||
      (gpu != home_ && bytes_ > std::min(device_of(gpu).room(), budget) / 2)) {
    return nullptr;
  }
  std::shared_ptr<std::byte> memory = allocate_lasting(gpu, bytes_);
  if (!memory) return nullptr;
  const Copy& kept = copies_.get(key, [&] {
    auto made = std::make_unique<Copy>(lay_out(memory, gpu));
    Progress progress(options.progress, options.progress_data);
    Call call(options, progress);
    for (size_t k = 0; k < arrays_.size(); ++k) copy(call, made->tensors[k], arrays_[k].tensor);
    return made;
  });
  if (kept.memory != memory) return &kept;  // Another thread was quicker.
  gpu_bytes_ += bytes_;
  for (size_t k = 0; k < arrays_.size(); ++k) kept_.bind(kept.tensors[k], arrays_[k].tensor.data);
  return &kept;
}

void BoundArrays::place(std::span<Tensor> inputs, std::span<const Tensor> outputs,
                        const Options& options, Blocking blocking) const {
  const std::span<const DeviceId> devices = computing_devices(options, inputs, outputs);
  if (devices.size() != 1) return;
  // Arrays that came from a GPU draw the work there, as they do unbound.
  const bool drawn =
      options.devices.empty() && devices[0] == kCpu && generation_ == fork_generation();
  const DeviceId gpu = drawn ? home_ : devices[0];
  if (gpu == kCpu) return;
  // Allocating would break the capture of a CUDA graph.
  const bool may_make = blocking == Blocking::Always || !is_capturing(gpu, options);
  if (const Copy* on_gpu = copy_on(gpu, options, may_make)) {
    for (size_t k = 0; k < arrays_.size(); ++k) inputs[arrays_[k].input] = on_gpu->tensors[k];
  }
}

}  // namespace kr
