#include "far/kept_plans.h"

#include <algorithm>
#include <mutex>

namespace kr::far {

std::shared_ptr<const KeptPlan> KeptPlans::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(plans_, key, [](const auto& entry) { return entry.first; });
  return found == plans_.end() ? nullptr : found->second;
}

void KeptPlans::keep(const Key& key, std::shared_ptr<const KeptPlan> plan) {
  constexpr size_t kMostKept = 8;
  const std::scoped_lock lock(mutex_);
  std::erase_if(plans_, [&](const auto& entry) { return entry.first == key; });
  if (!plan) return;
  if (plans_.size() == kMostKept) plans_.erase(plans_.begin());
  plans_.emplace_back(key, std::move(plan));
}

int64_t KeptPlans::bytes() {
  const std::scoped_lock lock(mutex_);
  int64_t total = 0;
  for (const auto& entry : plans_) total += bytes_of_kept(*entry.second);
  return total;
}

}  // namespace kr::far
