#pragma once

// The plans that were last used, for further products on the same points.

#include <memory>
#include <vector>

#include "base/tensor.h"
#include "platform/fork.h"

namespace kr::far {

struct KeptPlan;
int64_t bytes_of_kept(const KeptPlan& kept);

// Threads may share it. A user of a plan checks that it has the same points, so they need not be
// bound.
class KeptPlans {
 public:
  struct Key {
    uint64_t pieces;  // their serial number
    int64_t element;  // of the batch
    Dtype dtype;
    double accuracy;

    bool operator==(const Key&) const = default;
  };

  std::shared_ptr<const KeptPlan> find(const Key& key);
  // Null forgets the plan.
  void keep(const Key& key, std::shared_ptr<const KeptPlan> plan);
  int64_t bytes();

 private:
  Mutex mutex_;
  std::vector<std::pair<Key, std::shared_ptr<const KeptPlan>>> plans_;  // oldest first
};

}  // namespace kr::far
