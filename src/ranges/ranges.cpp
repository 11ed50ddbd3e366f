#include "ranges/ranges.h"

#include <utility>

#include "base/error.h"

namespace kr {
namespace {

RangeArray interval_array(const std::vector<Interval>& intervals, int index_base) {
  RangeArray array = {{}, 2, {std::ssize(intervals), 2}, {2, 1}};
  array.values.reserve(2 * intervals.size());
  for (const Interval interval : intervals) {
    array.values.push_back(interval.begin + index_base);
    array.values.push_back(interval.end);
  }
  return array;
}

std::array<RangeArray, 3> to_arrays(const BlockList& list, int index_base) {
  return {interval_array(list.blocks, index_base),
          RangeArray{list.slices, 1, {std::ssize(list.slices), 0}, {1, 0}},
          interval_array(list.intervals, index_base)};
}

}  // namespace

RangesHalf::RangesHalf(BlockList block_list, const char* blocks_name, const char* intervals_name,
                       Poller& poller)
    : list(std::move(block_list)),
      farthest_block(farthest(blocks_name, list.blocks)),
      farthest_interval(farthest(intervals_name, list.intervals)),
      overlap(find_overlap(blocks_name, list.blocks, poller)),
      pattern(overlap ? Pattern() : to_pattern(list, poller)) {}

Ranges::Ranges(RangesSource source, int index_base)
    : source_(std::move(source)), index_base_(index_base) {}

Ranges::Reading Ranges::reading(int plan_axis) const {
  if (plan_axis == 0 && source_.by_j) return {*source_.by_j, true};
  return {source_.by_i, false};
}

void Ranges::check(int plan_axis, int64_t m, int64_t n) const {
  if (source_.sizes && *source_.sizes != std::array{m, n}) {
    fail(KR_ERR_RANGES, "the ranges were made for M = ", (*source_.sizes)[0],
         " and N = ", (*source_.sizes)[1], ", but the inputs have M = ", m, " and N = ", n);
  }
  const auto [half, by_j] = reading(plan_axis);
  check_bound(half.farthest_block, by_j ? 'j' : 'i', by_j ? n : m);
  check_bound(half.farthest_interval, by_j ? 'i' : 'j', by_j ? m : n);
  check_overlap(half);
}

void Ranges::check_bound(const NamedInterval& entry, char index, int64_t size) const {
  if (entry.interval.end <= size) return;
  fail(KR_ERR_RANGES, to_string(entry, index_base_), " is out of bounds: the inputs have ",
       index == 'i' ? "M = " : "N = ", size, either_order(" rows", " points"), " for ", index);
}

void Ranges::check_overlap(const RangesHalf& half) const {
  if (!half.overlap) return;
  fail(KR_ERR_RANGES, to_string((*half.overlap)[0], index_base_), " overlaps ",
       to_string((*half.overlap)[1], index_base_), ": a ", either_order("row", "point"),
       " can belong to one block only");
}

const Pattern& Ranges::pattern(int plan_axis, int axis, Progress& progress) const {
  const Reading read = reading(plan_axis);
  check_overlap(read.half);
  if (read.by_j == (axis == 0)) return read.half.pattern;
  return transposed_[read.by_j ? 1 : 0].get([&] {
    Poller poller(progress);
    return transpose(read.half.pattern, poller);
  });
}

const RangeArray& Ranges::array(int which) const {
  const bool by_j = which >= 3;
  return arrays_[which / 3].get([&] {
    const Reading read = reading(by_j ? 0 : 1);
    if (read.by_j == by_j) return to_arrays(read.half.list, index_base_);
    Progress unwatched(nullptr, nullptr);
    return to_arrays(to_block_list(pattern(1, 0, unwatched)), index_base_);
  })[which % 3];
}

}  // namespace kr
