#include "solve/vecchia/ordering.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/random.h"

namespace kr::solve {
namespace {

constexpr int64_t kPolledPoints = 4096;
constexpr size_t kRunPoints = 32;

struct Keyed {
  double key;
  uint32_t lot;  // breaks the ties of grids and copies at random
  Point point;

  bool operator<(const Keyed& other) const {
    return std::tie(other.key, lot, point) < std::tie(key, other.lot, other.point);
  }
};

std::vector<Point> points_of(std::span<const Keyed> sorted) {
  std::vector<Point> points(sorted.size());
  std::ranges::transform(sorted, points.begin(), &Keyed::point);
  return points;
}

// A level ends where the squared gap has halved, or the number of points has doubled. Its runs are
// shuffled, because along one sweep each would extrapolate the errors of the last.
void sort_in_runs(std::span<Keyed> by_gap, Points spatial) {
  Random random(0);
  std::vector<Point> places(spatial.size());
  for (size_t k = 0; k < spatial.size(); ++k) places[spatial[k]] = static_cast<Point>(k);
  for (size_t begin = 1, end = 1; begin < by_gap.size(); begin = end) {
    while (end < std::min(2 * begin, by_gap.size()) && 2 * by_gap[end].key >= by_gap[begin].key)
      ++end;
    std::ranges::sort(by_gap.subspan(begin, end - begin), {},
                      [&](const Keyed& keyed) { return places[keyed.point]; });
    for (size_t k = begin; k < end; ++k)
      by_gap[k].lot =
          (k - begin) % kRunPoints == 0 ? static_cast<uint32_t>(random.bits()) : by_gap[k - 1].lot;
    std::ranges::stable_sort(by_gap.subspan(begin, end - begin), {}, &Keyed::lot);
  }
}

// Rows are moved in place, so that the points of a node stay together in memory.
class CentralTree {
 public:
  CentralTree(SolverCall& call, Columns points)
      : call_(call),
        rows_(call.fetch_matrix(points.tensor())),
        numbers_(all_points(points.rows)),
        mean_(points.columns),
        spread_(points.columns) {}

  Ordering order(Sequence sequence) {
    std::vector<Keyed> by_gap;
    std::vector<Keyed> by_mass;
    Random random(0);
    std::vector<Subtree> pending = {{0, rows_.rows, 0}};
    std::vector<int64_t> ancestors;
    while (!pending.empty()) {
      const auto [begin, end, depth] = pending.back();
      pending.pop_back();
      if (begin == end) continue;
      if (end - begin > kPolledPoints) call_.progress().poll();
      swap_rows(begin, most_central(begin, end));
      ancestors.resize(depth);
      double gap = HUGE_VAL;
      for (const int64_t row : ancestors)
        gap = std::min(gap, squared_distance(begin, &rows_(row, 0)));
      ancestors.push_back(begin);
      const auto lot = static_cast<uint32_t>(random.bits());
      by_gap.push_back({gap, lot, numbers_[begin]});
      if (gap > 0)
        by_mass.push_back({gap * static_cast<double>(end - begin), lot, numbers_[begin]});
      const int64_t middle = split(begin + 1, end);
      pending.push_back({middle, end, depth + 1});
      pending.push_back({begin + 1, middle, depth + 1});
    }
    std::sort(by_gap.begin(), by_gap.end());
    if (sequence == Sequence::InRuns) sort_in_runs(by_gap, numbers_);
    const auto last = by_mass.begin() + std::min(kMostLandmarks, std::ssize(by_mass));
    std::partial_sort(by_mass.begin(), last, by_mass.end());
    return {std::move(numbers_), points_of(by_gap), points_of({by_mass.begin(), last})};
  }

 private:
  struct Subtree {
    int64_t begin, end;
    size_t depth;
  };

  double squared_distance(int64_t row, const double* other) const {
    const double* own = &rows_(row, 0);
    double total = 0;
    for (int64_t j = 0; j < rows_.columns; ++j) total += (own[j] - other[j]) * (own[j] - other[j]);
    return total;
  }

  void swap_rows(int64_t a, int64_t b) {
    if (a == b) return;
    std::swap_ranges(&rows_(a, 0), &rows_(a, 0) + rows_.columns, &rows_(b, 0));
    std::swap(numbers_[a], numbers_[b]);
  }

  // Also measures the mean and the spread along each axis.
  int64_t most_central(int64_t begin, int64_t end) {
    std::ranges::fill(mean_, 0);
    std::ranges::fill(spread_, 0);
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t j = 0; j < rows_.columns; ++j) mean_[j] += rows_(i, j);
    }
    for (double& mean : mean_) mean /= static_cast<double>(end - begin);
    std::pair best{HUGE_VAL, begin};
    for (int64_t i = begin; i < end; ++i) {
      double total = 0;
      for (int64_t j = 0; j < rows_.columns; ++j) {
        const double square = (rows_(i, j) - mean_[j]) * (rows_(i, j) - mean_[j]);
        spread_[j] += square;
        total += square;
      }
      if (total < best.first) best = {total, i};
    }
    return best.second;
  }

  // Splits at the mean of the widest axis. Copies of one point are halved.
  int64_t split(int64_t begin, int64_t end) {
    const int64_t axis = std::ranges::max_element(spread_) - spread_.begin();
    int64_t middle = begin;
    for (int64_t i = begin; i < end; ++i) {
      if (rows_(i, axis) < mean_[axis]) swap_rows(i, middle++);
    }
    return middle == begin || middle == end ? (begin + end) / 2 : middle;
  }

  SolverCall& call_;
  Matrix<double> rows_;
  std::vector<Point> numbers_;
  std::vector<double> mean_;
  std::vector<double> spread_;
};

}  // namespace

Ordering order_points(SolverCall& call, Columns points, Sequence sequence) {
  return CentralTree(call, points).order(sequence);
}

}  // namespace kr::solve
