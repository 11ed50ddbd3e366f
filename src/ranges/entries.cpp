#include "ranges/entries.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace kr {
namespace {

template <class T>
T load(const std::byte* address) {
  T value{};
  std::memcpy(&value, address, sizeof value);
  return value;
}

std::string spell(const char* array, int64_t index, int64_t first, int64_t second, int index_base) {
  return cat(element_name(array, index, index_base), " = [", first, ", ", second,
             index_base == 0 ? ")" : "]");
}

[[noreturn]] void refuse_interval(const NamedArray& array, int64_t row, int index_base) {
  const int64_t first = array.integer(row, 0);
  const std::string entry = spell(array.name, row, first, array.integer(row, 1), index_base);
  if (first < index_base) {
    fail(KR_ERR_RANGES, entry, " is out of bounds: indices start at ", index_base);
  }
  fail(KR_ERR_RANGES, entry, " is reversed: it ends before it begins");
}

// A matrix of clusters gives millions of intervals, so the loop is kept to the loads and one test.
template <class T>
std::vector<Interval> intervals_of(const NamedArray& array, int index_base, Poller& poller) {
  constexpr int64_t kAtOnce = 1024;
  const std::byte* const data = array.tensor.data;
  const int64_t row_bytes = array.tensor.strides[0] * int64_t{sizeof(T)};
  const int64_t column_bytes = array.tensor.strides[1] * int64_t{sizeof(T)};
  std::vector<Interval> intervals;
  intervals.reserve(array.rows());
  for (int64_t row = 0; row < array.rows();) {
    const int64_t end = std::min(row + kAtOnce, array.rows());
    poller.tick(end - row);
    intervals.resize(end);
    for (Interval* const to = intervals.data(); row < end; ++row) {
      const int64_t first = load<T>(data + row * row_bytes);
      const int64_t second = load<T>(data + row * row_bytes + column_bytes);
      if (first < index_base || second < first - index_base)
        refuse_interval(array, row, index_base);
      to[row] = {first - index_base, second};
    }
  }
  return intervals;
}

}  // namespace

int64_t NamedArray::integer(int64_t row, int64_t column) const {
  const std::byte* at = address(row, column);
  if (tensor.dtype == Dtype::Int8) return load<uint8_t>(at);  // only masks have 8 bits
  return tensor.dtype == Dtype::Int32 ? load<int32_t>(at) : load<int64_t>(at);
}

double NamedArray::real(int64_t row, int64_t column) const {
  const std::byte* at = address(row, column);
  return visit_real(tensor.dtype, [&]<class T>(T) -> double { return load<T>(at); });
}

void NamedArray::expect_shape(bool holds, std::string_view wanted) const {
  if (holds) return;
  fail(KR_ERR_SHAPE, named(name), " has shape ", to_string(tensor.shape), " but should have shape ",
       wanted);
}

std::string element_name(const char* array, int64_t index, int index_base) {
  return named(array) + entry_suffix(index + index_base);
}

std::string to_string(const NamedInterval& entry, int index_base) {
  return spell(entry.array, entry.index, entry.interval.begin + index_base, entry.interval.end,
               index_base);
}

std::vector<Interval> read_intervals(const NamedArray& array, int index_base, Poller& poller) {
  array.expect_shape(array.tensor.shape.ndim == 2 && array.tensor.shape[1] == 2,
                     shape_text({"intervals", "2"}));
  return array.tensor.dtype == Dtype::Int32 ? intervals_of<int32_t>(array, index_base, poller)
                                            : intervals_of<int64_t>(array, index_base, poller);
}

NamedInterval farthest(const char* array, std::span<const Interval> intervals) {
  if (intervals.empty()) return {array, 0, {}};
  const auto last = std::ranges::max_element(intervals, {}, &Interval::end);
  return {array, last - intervals.begin(), *last};
}

std::optional<std::array<NamedInterval, 2>> find_overlap(const char* array,
                                                         std::span<const Interval> intervals,
                                                         Poller& poller) {
  std::vector<NamedInterval> entries;
  entries.reserve(intervals.size());
  for (int64_t index = 0; index < std::ssize(intervals); ++index) {
    poller.tick();
    if (intervals[index].size() > 0) entries.push_back({array, index, intervals[index]});
  }
  std::ranges::sort(entries, poller.less([](const NamedInterval& e) {
    return std::pair(e.interval.begin, e.index);
  }));
  const auto clash =
      std::ranges::adjacent_find(entries, [](const NamedInterval& a, const NamedInterval& b) {
        return a.interval.end > b.interval.begin;
      });
  if (clash == entries.end()) return std::nullopt;
  return std::array{clash[0], clash[1]};
}

}  // namespace kr
