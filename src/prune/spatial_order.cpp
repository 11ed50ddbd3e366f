#include "prune/spatial_order.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/thread_pool.h"

namespace kr::prune {
namespace {

constexpr int64_t kPointsPerPoll = 1 << 16;
// One thread finishes a subtree of this size, while its points are in the cache.
constexpr int64_t kSubtreePoints = 1 << 11;

// A sortable key above a label.
using Item = uint64_t;

Item item_of(float key, Label label) {
  const auto bits = std::bit_cast<int32_t>(key);
  const uint32_t sortable = static_cast<uint32_t>(bits) ^ ((bits >> 31) | 0x80000000U);
  return Item{sortable} << 32 | label;
}

// Moves the `rank` least items to the front. std::nth_element takes three times as long, since it
// branches on every comparison.
void split_items(std::span<Item> items, int64_t rank, Progress& progress) {
  constexpr int kMostPasses = 48;
  for (int pass = 0; pass < kMostPasses && items.size() > 3; ++pass) {
    const size_t size = items.size();
    if (size > kPointsPerPoll) progress.poll();
    const auto [low, high] = std::minmax({items[size / 6], items[size / 2]});
    const Item pivot = std::clamp(items[size - 1 - size / 6], low, high);
    int64_t below = 0;
    for (Item& item : items) {
      const Item moved = std::exchange(item, items[below]);
      items[below] = moved;
      below += moved < pivot ? 1 : 0;
    }
    if (below == rank) return;
    items = below > rank ? items.first(below) : items.subspan(below);
    rank -= below > rank ? 0 : below;
  }
  std::nth_element(items.begin(), items.begin() + rank, items.end());
}

template <class T>
class Orderer {
 public:
  Orderer(const Points& points, std::span<const Interval> intervals, Progress& progress)
      : intervals_(intervals), progress_(progress) {
    for (const Points::Axis& axis : points.axes) {
      if (axis.stride != 0) (axis.gain > 0 ? ordered_ : others_).push_back(axis);
    }
  }

  Orders::Key survey() {
    uint64_t hash = 0;
    const auto mix = [&](double value) {
      hash = (std::rotl(hash, 23) ^ std::bit_cast<uint64_t>(value)) * 0x9e3779b97f4a7c15U;
    };
    for (const Points::Axis& axis : ordered_) mix(axis.gain);
    each_label([&](Label label) {
      for (const Points::Axis& axis : ordered_) mix(axis.at<T>(label));
      ++count_;
      if (is_finite(label)) {
        ++finite_;
      } else {
        mix(label);
      }
    });
    Orders::Key key = {std::bit_cast<int64_t>(hash)};
    for (const Interval interval : intervals_)
      key.insert(key.end(), {interval.begin, interval.end});
    return key;
  }

  Labels order(int threads) {
    items_ = std::make_unique_for_overwrite<Item[]>(count_);
    std::array<int64_t, 2> next = {0, finite_};
    each_label([&](Label label) {
      items_[next[finite_ == count_ || is_finite(label) ? 0 : 1]++] = label;
    });
    auto size = static_cast<int64_t>(ordered_.empty() ? 0 : std::bit_ceil<uint64_t>(finite_));
    for (; size > kSubtreePoints; size /= 2) {
      cpu::parallel_for(ceil_div(finite_, size), threads, false, progress_,
                        [&](int64_t node, int) { split(node * size, size); });
    }
    cpu::parallel_for(size > 0 ? ceil_div(finite_, size) : 0, threads, false, progress_,
                      [&](int64_t node, int) { finish_subtree(node * size, size); });
    return {items_.get(), items_.get() + count_};
  }

 private:
  template <class Visit>
  void each_label(Visit visit) const {
    for (const Interval interval : intervals_) {
      for (int64_t label = interval.begin; label < interval.end; ++label) {
        if (label % kPointsPerPoll == 0) progress_.poll();
        visit(static_cast<Label>(label));
      }
    }
  }

  bool is_finite(Label label) const {
    bool finite = true;
    for (const Points::Axis& axis : ordered_) finite &= std::isfinite(axis.at<T>(label));
    for (const Points::Axis& axis : others_) {
      for (int32_t k = 0; k < axis.components; ++k) finite &= std::isfinite(axis.at<T>(label, k));
    }
    return finite;
  }

  void finish_subtree(int64_t first, int64_t size) const {
    for (int64_t part = size; part > kLeafPoints; part /= 2) {
      for (int64_t begin = first; begin < first + size; begin += part) split(begin, part);
    }
  }

  // Judged by a sample.
  const Points::Axis& widest(std::span<const Item> items) const {
    const size_t step = std::max<size_t>(items.size() / (items.size() > 1024 ? 64 : 12), 1);
    const Points::Axis* best = ordered_.data();
    double best_width = 0;
    for (const Points::Axis& axis : ordered_) {
      T low = std::numeric_limits<T>::max();
      T high = -low;
      for (size_t k = 0; k < items.size(); k += step) {
        const T value = axis.at<T>(static_cast<Label>(items[k]));
        low = std::min(low, value);
        high = std::max(high, value);
      }
      const double width = axis.gain * (high - low);
      best = width > best_width ? &axis : best;
      best_width = std::max(best_width, width);
    }
    return *best;
  }

  // Halves the node that would have `size` points if it were not the last.
  void split(int64_t begin, int64_t size) const {
    if (begin + size / 2 >= finite_) return;
    const std::span items(items_.get() + begin, std::min(size, finite_ - begin));
    const Points::Axis axis = widest(items);
    // From a point of the node, so that a float tells apart doubles that are far from 0.
    const T origin = axis.at<T>(static_cast<Label>(items[items.size() / 2]));
    for (Item& item : items) {
      const auto label = static_cast<Label>(item);
      item = item_of(static_cast<float>(axis.at<T>(label) - origin), label);
    }
    split_items(items, size / 2, progress_);
  }

  std::span<const Interval> intervals_;
  Progress& progress_;
  std::vector<Points::Axis> ordered_, others_;
  int64_t count_ = 0;
  int64_t finite_ = 0;
  std::unique_ptr<Item[]> items_;
};

}  // namespace

std::shared_ptr<const Labels> spatial_order(const Points& points,
                                            std::span<const Interval> intervals, Orders& orders,
                                            int threads, Progress& progress) {
  return with_real(points.dtype, [&]<class T>(T) {
    Orderer<T> orderer(points, intervals, progress);
    return orders.find_or_make(orderer.survey(), [&] { return orderer.order(threads); });
  });
}

// A radix sort. On a few hundred labels, std::sort would take longer than the kernel does.
void sort_labels(std::span<Label> labels, Labels& spare) {
  constexpr int kDigitBits = 7;
  constexpr Label kLastDigit = (1U << kDigitBits) - 1;
  Label bits = 0;
  for (const Label label : labels) bits |= label;
  for (int shift = 0; shift < static_cast<int>(std::bit_width(bits)); shift += kDigitBits) {
    spare.assign(labels.begin(), labels.end());
    std::array<uint32_t, kLastDigit + 1> places{};
    for (const Label label : spare) ++places[label >> shift & kLastDigit];
    uint32_t total = 0;
    for (uint32_t& place : places) total += std::exchange(place, total);
    for (const Label label : spare) labels[places[label >> shift & kLastDigit]++] = label;
  }
}

}  // namespace kr::prune
