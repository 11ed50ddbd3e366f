#include "solve/model/training_sample.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace kr::solve {
namespace {

constexpr int64_t kPatches = 4;

// Adds the points nearest to each of a few anchors, until there are `count` rows.
std::vector<int64_t> add_patches(SolverCall& call, const Tensor& x, std::span<const int64_t> rows,
                                 int64_t count) {
  const Matrix<double> spread = call.fetch_matrix(call.gather(x, rows));
  const std::vector<double> units = occupied_extents(spread);
  std::set<int64_t> chosen(rows.begin(), rows.end());
  std::vector<std::pair<double, int64_t>> by_distance(x.shape[0]);
  int64_t patches_left = kPatches;
  for (const int64_t anchor : spread_rows(spread.rows, kPatches)) {
    call.for_each_row_block(x, [&](int64_t first, Columns block) {
      for (int64_t i = 0; i < block.rows; ++i) {
        by_distance[first + i] = {squared_distance(&block(i, 0), &spread(anchor, 0), units),
                                  first + i};
      }
    });
    std::ranges::partial_sort(by_distance, by_distance.begin() + count);
    const int64_t goal = std::ssize(chosen) + (count - std::ssize(chosen)) / patches_left--;
    for (size_t k = 0; std::ssize(chosen) < goal; ++k) chosen.insert(by_distance[k].second);
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace

TrainingSample sample_with_patches(SolverCall& call, const Tensor& x, Columns y, int64_t count) {
  std::vector<int64_t> rows = count >= y.rows
                                  ? spread_rows(y.rows, count)
                                  : add_patches(call, x, spread_rows(y.rows, count / 2), count);
  Matrix<double> points = call.fetch_matrix(call.gather(x, rows));
  Matrix<double> targets = call.fetch_matrix(call.gather(y.tensor(), rows));
  return {std::move(rows), std::move(points), std::move(targets), x.dtype};
}

std::vector<double> occupied_extents(Columns points) {
  std::vector<double> extents(points.columns);
  for (int64_t j = 0; j < points.columns; ++j) {
    std::vector<double> gaps(points.rows);
    for (int64_t i = 0; i < points.rows; ++i) gaps[i] = points(i, j);
    std::ranges::sort(gaps);
    std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
    gaps[0] = 0;
    std::erase(gaps, 0);
    if (gaps.empty()) continue;
    std::ranges::sort(gaps);
    const double widest = 30 * gaps[(gaps.size() - 1) * 9 / 10];
    for (const double gap : gaps) extents[j] += std::min(gap, widest);
  }
  return extents;
}

double squared_distance(const double* a, const double* b, std::span<const double> units) {
  double total = 0;
  for (size_t j = 0; j < units.size(); ++j) {
    const double difference = units[j] > 0 ? (a[j] - b[j]) / units[j] : 0;
    total += difference * difference;
  }
  return total;
}

}  // namespace kr::solve
