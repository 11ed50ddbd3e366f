#include "solve/cells/test_groups.h"

#include <algorithm>

namespace kr::solve {
namespace {

// Counts the data within the region's own radius of it, so that groups shrink towards an edge.
bool is_compact(const CellTree& tree, const Region& region, const GroupLimits& limits) {
  double values = 0;
  std::vector<int32_t> waiting = {0};
  while (!waiting.empty() && values <= limits.values) {
    const int32_t index = waiting.back();
    waiting.pop_back();
    const Cell& cell = tree[index];
    const double distance = tree.distance(index, region);
    if (distance > region.radius + cell.radius) continue;
    if (cell.children != 0 && cell.radius > region.radius / 2) {
      waiting.insert(waiting.end(), {cell.children, cell.children + 1});
    } else if (distance <= region.radius) {
      values += std::min<double>(cell.sites, cell.precision * limits.variance);
    }
  }
  return values <= limits.values;
}

}  // namespace

std::vector<TestGroup> group_tests(SolverCall& call, const CellTree& tree, Columns x,
                                   std::span<int64_t> rows, const GroupLimits& limits) {
  std::vector<TestGroup> groups;
  std::vector<std::span<int64_t>> waiting = {rows};
  while (!waiting.empty()) {
    const std::span<int64_t> own = waiting.back();
    waiting.pop_back();
    const Region region = tree.region_of(x, own);
    if (std::ssize(own) > limits.tests) {
      call.progress().poll();
    } else if (region.radius == 0 || is_compact(tree, region, limits)) {
      groups.push_back({own});
      continue;
    }
    const double middle = midpoint(region);
    const auto is_below = [&](int64_t row) { return x(row, region.longest_axis) < middle; };
    const size_t below = region.radius == 0
                             ? own.size() / 2
                             : std::ranges::partition(own, is_below).begin() - own.begin();
    waiting.insert(waiting.end(), {own.subspan(below), own.first(below)});
  }
  return groups;
}

}  // namespace kr::solve
