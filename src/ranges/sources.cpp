#include "ranges/sources.h"

#include <utility>
#include <vector>

#include "base/error.h"

namespace kr {
namespace {

std::vector<int64_t> read_slices(const NamedArray& array, const NamedArray& blocks,
                                 const NamedArray& intervals, int index_base, Poller& poller) {
  array.expect_shape(
      array.tensor.shape.ndim == 1 && array.rows() == blocks.rows(),
      cat(shape_text({cat(blocks.rows())}), ", one entry for each block of ", named(blocks.name)));
  std::vector<int64_t> slices;
  slices.reserve(array.rows());
  int64_t previous = 0;
  for (int64_t row = 0; row < array.rows(); ++row) {
    poller.tick();
    const int64_t slice = array.integer(row);
    const auto entry = [&] { return cat(element_name(array.name, row, index_base), " = ", slice); };
    if (slice < previous) {
      fail(KR_ERR_RANGES, entry(), " is less than ", previous,
           ": slices are running totals of intervals, and cannot decrease");
    }
    if (slice > intervals.rows() || (row + 1 == array.rows() && slice != intervals.rows())) {
      fail(KR_ERR_RANGES, entry(), ", but slices should rise to ", intervals.rows(),
           ", the number of intervals in ", named(intervals.name));
    }
    slices.push_back(previous = slice);
  }
  if (slices.empty() && intervals.rows() > 0) {
    fail(KR_ERR_RANGES, named(intervals.name), " is not empty, but ", named(blocks.name),
         " has no block");
  }
  return slices;
}

RangesHalf read_half(std::span<const NamedArray> arrays, int index_base, Poller& poller) {
  BlockList list;
  list.blocks = read_intervals(arrays[0], index_base, poller);
  list.intervals = read_intervals(arrays[2], index_base, poller);
  list.slices = read_slices(arrays[1], arrays[0], arrays[2], index_base, poller);
  return {std::move(list), arrays[0].name, arrays[2].name, poller};
}

struct Group {
  int64_t label = 0;
  Interval members;
};

std::vector<Group> read_groups(const NamedArray& labels, int index_base, Poller& poller) {
  labels.expect_shape(labels.tensor.shape.ndim == 1, shape_text({"points"}));
  std::vector<Group> groups;
  for (int64_t row = 0; row < labels.rows(); ++row) {
    poller.tick();
    const int64_t label = labels.integer(row);
    if (!groups.empty() && label < groups.back().label) {
      fail(KR_ERR_RANGES, element_name(labels.name, row, index_base), " = ", label, " follows ",
           groups.back().label, ": labels must be sorted in ascending order");
    }
    if (groups.empty() || label != groups.back().label) groups.push_back({label, {row, row}});
    ++groups.back().members.end;
  }
  return groups;
}

}  // namespace

RangesSource from_arrays(std::span<const NamedArray> three_or_six, int index_base, Poller& poller) {
  RangesSource source = {read_half(three_or_six.first(3), index_base, poller)};
  if (three_or_six.size() == 6) source.by_j = read_half(three_or_six.last(3), index_base, poller);
  return source;
}

RangesSource from_groups(const NamedArray& labels_i, const NamedArray& labels_j, int index_base,
                         Poller& poller) {
  const std::vector<Group> groups_i = read_groups(labels_i, index_base, poller);
  const std::vector<Group> groups_j = read_groups(labels_j, index_base, poller);
  BlockList list;
  auto match = groups_j.begin();
  for (const Group& group : groups_i) {
    poller.tick();
    while (match != groups_j.end() && match->label < group.label) ++match;
    if (match != groups_j.end() && match->label == group.label) list.add_interval(match->members);
    list.end_block(group.members);
  }
  return {.by_i = {std::move(list), kRangeArrayNames[0], kRangeArrayNames[2], poller},
          .sizes = std::array{labels_i.rows(), labels_j.rows()}};
}

RangesSource from_mask(const NamedArray& blocks_i, const NamedArray& blocks_j,
                       const NamedArray& mask, int index_base, Poller& poller) {
  const std::vector<Interval> rows = read_intervals(blocks_i, index_base, poller);
  const std::vector<Interval> columns = read_intervals(blocks_j, index_base, poller);
  const Shape wanted = {2, {blocks_i.rows(), blocks_j.rows()}};
  mask.expect_shape(mask.tensor.shape == wanted, to_string(wanted));
  BlockList list;
  for (int64_t a = 0; a < blocks_i.rows(); ++a) {
    for (int64_t b = 0; b < blocks_j.rows(); ++b) {
      poller.tick();
      if (mask.integer(a, b) != 0) list.add_interval(columns[b]);
    }
    list.end_block(rows[a]);
  }
  RangesSource source = {{std::move(list), blocks_i.name, blocks_j.name, poller}};
  // Messages name the blocks of j, which the user gave, and not the intervals merged from them.
  source.by_i.farthest_interval = farthest(blocks_j.name, columns);
  return source;
}

}  // namespace kr
