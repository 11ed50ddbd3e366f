#include "solve/cells/cut.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>
#include <utility>

namespace kr::solve {
namespace {

// A cell looms over the points within so many of its radii.
constexpr double kLoomingRadii = 1.1;
// Its precision times a variance bounds the share of that variance that it can explain. A looming
// cell may have the first share, and its mean site the second.
constexpr double kMostCellShare = 1;
constexpr double kMostSiteShare = 0.05;
// Below the resolution of the data, the priority of a cell falls as this power of its size.
constexpr double kDiscountPower = 0.8;
// Children inherit little, so that the splits go to all cells that matter and not deep into one.
constexpr double kInheritedNeed = 0.02;

}  // namespace

void Cut::learn(std::vector<double> variances, std::span<const double> influences) {
  variances_ = std::move(variances);
  largest_variance_ = std::ranges::max(variances_);
  for (int64_t k = 0; k < size(); ++k) {
    // A weight may pass through 0 by chance, so an earlier one is not forgotten.
    Member& member = members_[k];
    member.need = std::max(member.need, influences[k] * (*tree_)[member.cell].variation);
  }
}

std::vector<bool> Cut::find_hidden() const {
  std::vector<bool> hidden(rows_.size());
  for (const Member& member : members_) {
    if (!looms(member.cell)) continue;
    for (size_t t = 0; t < hidden.size(); ++t) hidden[t] = hidden[t] || hides(member.cell, t);
  }
  return hidden;
}

// The weights show where a coarse cell is trusted, but not where finer ones would be. So some of
// the splits go by distance alone.
void Cut::refine(int64_t count) {
  members_.reserve(count);
  const auto by_distance = [&](const Member& member) { return nearness(member.cell); };
  if (variances_.empty()) return split_until(count, by_distance);
  split_until((size() + count) / 2, [&](const Member& member) { return obscurity(member.cell); });
  split_until((size() + count) / 2, by_distance);
  split_until(count, [](const Member& member) { return member.need; });
  split_until(count, by_distance);
}

// A cell of priority 0 is left alone.
template <class Priority>
void Cut::split_until(int64_t count, const Priority& priority) {
  if (size() >= count) return;
  std::priority_queue<std::pair<double, int64_t>> queue;
  const auto offer = [&](int64_t place) {
    if ((*tree_)[members_[place].cell].children == 0) return;
    if (const double value = priority(members_[place]); value > 0) queue.emplace(value, place);
  };
  for (int64_t place = 0; place < size(); ++place) offer(place);
  while (size() < count && !queue.empty()) {
    const int64_t place = queue.top().second;
    queue.pop();
    const Member parent = members_[place];
    const int32_t first = (*tree_)[parent.cell].children;
    members_[place] = {first, parent.need * kInheritedNeed};
    members_.push_back({first + 1, parent.need * kInheritedNeed});
    offer(place);
    offer(size() - 1);
  }
}

bool Cut::looms(int32_t cell) const {
  return tree_->distance(cell, region_) < kLoomingRadii * (*tree_)[cell].radius;
}

bool Cut::hides(int32_t cell, size_t test) const {
  const Cell& own = (*tree_)[cell];
  return own.precision * variances_[test] >
             std::min<double>(kMostCellShare, kMostSiteShare * own.sites) &&
         tree_->distance(cell, &x_(rows_[test], 0)) < kLoomingRadii * own.radius;
}

double Cut::obscurity(int32_t cell) const {
  if (!looms(cell)) return 0;
  for (size_t t = 0; t < rows_.size(); ++t) {
    if (hides(cell, t)) return (*tree_)[cell].radius;
  }
  return 0;
}

// It is never 0. A cell whose noise exceeds the variances is finer than the data resolve.
double Cut::nearness(int32_t cell) const {
  const Cell& own = (*tree_)[cell];
  const double distance = tree_->distance(cell, region_) + (region_.radius + own.radius) / 2;
  const double resolved = own.precision * largest_variance_;
  const double discount =
      resolved < 1 ? std::pow(resolved, kDiscountPower / static_cast<double>(tree_->dim())) : 1;
  return std::fmax(discount * own.radius / (distance * std::sqrt(distance)),
                   std::numeric_limits<double>::min());
}

}  // namespace kr::solve
