#pragma once

// What strategies work out from the data and keep, for later jobs on the same data.

#include <atomic>
#include <vector>

#include "base/memo.h"
#include "device/bound_inputs.h"
#include "far/fixed_sum.h"
#include "prune/orders.h"

namespace kr {

// Threads may share it. Its memory is outside any budget.
class Kept {
 public:
  // Promises that the tensor keeps its values for as long as this is used. `on_host` is a copy of
  // a tensor that is on a GPU, in the same layout, or null.
  void bind(const Tensor& tensor, const std::byte* on_host = nullptr);
  // Forgets the tensors. The store must be cleared before any is bound with other values.
  void unbind();
  // Binds a host array like this one, of integers that rise from `first`. Each such array lasts.
  Tensor bind_counting(int64_t first, const Tensor& like);
  // All that it holds, less the bound tensors that are not its own.
  int64_t bytes() { return store.bytes() + orders.bytes() + far_plans.bytes() + counting_bytes_; }
  // What a job that reads this tensor is told about it.
  BoundInputs::Input find(const Tensor& tensor);

  prune::Orders orders;  // found by a hash of the points, which need not be bound
  Store store;           // for what depends on bound tensors alone
  far::KeptPlans far_plans;
  far::FixedSum* fixed_sum = nullptr;  // A solver sets it for a product, and shares this with none.

 private:
  struct Bound {
    Tensor tensor;
    const std::byte* on_host;
  };

  std::atomic<bool> has_bound_ = false;  // It spares an unbound call the lock.
  Mutex mutex_;
  std::vector<Bound> bound_;
  int64_t bound_bytes_ = 0;
  Memo<std::vector<int64_t>, std::pair<int64_t, int64_t>> countings_;
  std::atomic<int64_t> counting_bytes_ = 0;
};

}  // namespace kr
