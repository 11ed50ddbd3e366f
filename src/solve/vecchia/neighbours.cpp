#include "solve/vecchia/neighbours.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "solve/algebra/derived_plan.h"
#include "solve/vecchia/blocks.h"
#include "solve/vecchia/low_rank_part.h"
#include "solve/vecchia/ordering.h"
#include "solve/vecchia/scaled_points.h"

namespace kr::solve {
namespace {

constexpr int64_t kNeighbours = kBlockSide - 1;
// So many points are searched in one call, as the first of the order.
constexpr int64_t kFirstSearched = 2048;
constexpr int64_t kTriedPoints = 64;
// A search by correlation may have to see every pair, so it must lower the variances that the
// neighbours leave by this share.
constexpr double kLeastCorrelationGain = 0.05;
constexpr int64_t kRemainderPoints = 256;
// In many dimensions the further neighbours lower the variance by this share or more. Landmarks
// then help even if they leave so many times what the neighbours do.
constexpr double kPoorScreening = 0.1;
constexpr double kMostRemainder = 10;
// The sparse factor copes with the rest once so many landmarks in a row each explain, over all the
// points, less than so many ridges.
constexpr int64_t kAveragedLandmarks = 32;
constexpr double kLeastExplained = 2;

Tensor column_of(std::vector<double>& values) {
  return Columns{values.data(), std::ssize(values), 1, 1}.tensor();
}

// Finds for some points the best of those before them, all counted in the coarse-to-fine order.
class EarlierSearch {
 public:
  // By distance.
  EarlierSearch(SolverCall& call, const Entries& entries, Points order, Columns points)
      : EarlierSearch(call, entries, order) {
    points_ = Matrix<double>(call.memory, points.rows, points.columns);
    for (int64_t i = 0; i < points.rows; ++i) {
      std::copy_n(&points(order[i], 0), points.columns, &points_(i, 0));
    }
    ParsedFormula formula;
    const NodeId x = add_variable(formula, "x", Category::I, points.columns);
    const NodeId gap =
        formula.graph.sub(x, add_variable(formula, "y", Category::J, points.columns));
    formula.term = formula.graph.sum(formula.graph.mul(gap, gap));
    make_plan(std::move(formula));
  }

  // By correlation, which suits kernels that no scaling of the axes describes.
  EarlierSearch(SolverCall& call, const Entries& entries, Points order,
                std::span<const double> ridge)
      : EarlierSearch(call, entries, order) {
    weights_ = entries.diagonal(order);
    for (size_t k = 0; k < order.size(); ++k) {
      const double variance = weights_[k] + for_row(ridge, order[k]);
      weights_[k] = variance > 0 ? -1 / std::sqrt(variance) : 0;
    }
    ParsedFormula formula = formula_of(entries.plan());
    const NodeId weight = add_variable(formula, "(weight)", Category::J, 1);
    formula.term = formula.graph.mul(formula.graph.apply(Op::Abs, formula.term), weight);
    make_plan(std::move(formula));
  }

  // Writes the blocks of so many points from `first`, where block_of(place) says.
  void find(int64_t first, int64_t count, int64_t step, FunctionRef<Point*(int64_t)> block_of) {
    const int64_t end = first + (count - 1) * step + 1;
    const auto searched = [&](Tensor all) {
      all = rows_of(all, first, count);
      all.strides[0] *= step;
      return all;
    };
    Entries::Gathered gathered;
    if (weights_.empty()) {
      gathered.inputs = {searched(points_.tensor()), rows_of(points_.tensor(), 0, end)};
    } else {
      std::vector<Point> rows(count);
      for (int64_t k = 0; k < count; ++k) rows[k] = order_[first + k * step];
      gathered = entries_.gather(rows, order_.first(end));
      gathered.inputs.push_back(rows_of(column_of(weights_), 0, end));
    }
    gathered.inputs.push_back(searched(column_of(places_)));
    gathered.inputs.push_back(rows_of(column_of(places_), 0, end));
    const OwnedTensor found(call_.memory, Dtype::Int64, matrix_shape(count, kNeighbours));
    entries_.run(*plan_, gathered.inputs, found);
    const auto* index = reinterpret_cast<const int64_t*>(found.data);
    for (int64_t place = first; place < end; place += step) {
      Point* block = block_of(place);
      std::fill_n(block, kBlockSide, order_[place]);
      for (int64_t k = 0, free = kNeighbours; k < kNeighbours; ++k) {
        const int64_t other = *index++ - call_.options().index_base;
        if (other >= 0 && other < place) block[--free] = order_[other];
      }
    }
  }

 private:
  EarlierSearch(SolverCall& call, const Entries& entries, Points order)
      : call_(call), entries_(entries), order_(order), places_(order.size()) {
    std::iota(places_.begin(), places_.end(), 0.0);
  }

  void make_plan(ParsedFormula formula) {
    const NodeId own = add_variable(formula, "(own place)", Category::I, 1);
    const NodeId other = add_variable(formula, "(other place)", Category::J, 1);
    Graph& graph = formula.graph;
    formula.term =
        graph.select(graph.apply(Op::Less, other, own), formula.term, graph.constant(HUGE_VAL));
    Recipe recipe = recipe_for("ArgKMin");
    recipe.k = kNeighbours;
    plan_.emplace(std::move(recipe), std::move(formula));
  }

  SolverCall& call_;
  const Entries& entries_;
  Points order_;
  std::vector<double> places_;
  Matrix<double> points_;
  std::vector<double> weights_;
  std::optional<Plan> plan_;
};

// What a search's neighbours leave of a point's variance, on a sample.
struct Unexplained {
  double log_variance = 0;
  double signal = 0;      // without the ridge
  double outer_gain = 0;  // by how much the further half of them lower log_variance
};

Unexplained variance_left(SolverCall& call, const Entries& entries, std::span<const double> ridge,
                          EarlierSearch& search) {
  const int64_t step = entries.size() / (kTriedPoints + 1);
  const int64_t half = kTriedPoints * kBlockSide;
  std::vector<Point> members(2 * half);
  search.find(step, kTriedPoints, step,
              [&](int64_t place) { return &members[(place / step - 1) * kBlockSide]; });
  for (int64_t k = 0; k < half; ++k) {
    members[half + k] = members[k % kBlockSide < kBlockSide / 2 ? k | (kBlockSide - 1) : k];
  }
  Blocks blocks(call, entries, members, {}, ridge, false);
  std::vector<double> columns(members.size());
  for (int64_t first = 0; first < blocks.count(); first += blocks.batch_size()) {
    blocks.factorise(first, blocks.gather(first), [&](int64_t block, const double* factors) {
      blocks.inverse_columns(factors, &columns[block * kBlockSide]);
    });
  }
  Unexplained left;
  for (int64_t last = kBlockSide - 1; last < half; last += kBlockSide) {
    const double variance = 1 / (columns[last] * columns[last]);
    left.log_variance += std::log(variance) / kTriedPoints;
    left.signal += (variance - for_row(ridge, members[last])) / kTriedPoints;
    left.outer_gain += 2 * std::log(columns[last] / columns[half + last]) / kTriedPoints;
  }
  return left;
}

// Landmarks help where they predict a point better than its neighbours do. That is so if the noise
// must be averaged over many points.
int64_t useful_rank(SolverCall& call, const Entries& entries, const Ordering& ordering,
                    int64_t most_rank, std::span<const double> ridge, Unexplained by_neighbours) {
  most_rank = std::min(most_rank, std::ssize(ordering.landmarks));
  if (most_rank < kGroupBlocks) return 0;
  const std::vector<Point> rows = spread_points(ordering.spatial, kRemainderPoints);
  const std::vector<double> diagonal = entries.diagonal(rows);
  const LowRankPart part(call, entries, Points(ordering.landmarks).first(most_rank), rows);
  const auto count = static_cast<double>(rows.size());
  const double noise = std::reduce(ridge.begin(), ridge.end()) / static_cast<double>(ridge.size());
  const double least =
      kLeastExplained * kAveragedLandmarks * noise / static_cast<double>(entries.size());
  double left = std::reduce(diagonal.begin(), diagonal.end()) / count;
  int64_t rank = 0;
  for (double explained = HUGE_VAL; rank + kGroupBlocks <= most_rank && explained > least;) {
    const int64_t more =
        std::min(kAveragedLandmarks, (most_rank - rank) / kGroupBlocks * kGroupBlocks);
    explained = 0;
    for (int64_t i = 0; i < part.features.rows; ++i) {
      const double* added = &part.features(i, rank);
      explained += std::inner_product(added, added + more, added, 0.0) / count;
    }
    left -= explained;
    rank += more;
  }
  const double allowance = by_neighbours.outer_gain < kPoorScreening ? 1 : kMostRemainder;
  return left < allowance * by_neighbours.signal ? rank : 0;
}

}  // namespace

int64_t Neighbours::bytes(int64_t points, int64_t dim) {
  return checked_product(points, 12 * kBlockSide + 32 * dim + 96);
}

Neighbours::Neighbours(SolverCall& call, const Entries& entries, std::span<const double> ridge,
                       int64_t most_rank, Sequence order) {
  const int64_t n = entries.size();
  Matrix<double> points = scaled_points(call, entries, kNeighbours);
  const Ordering ordering = order_points(call, points, order);
  EarlierSearch by_distance(call, entries, ordering.coarse_to_fine, points);
  EarlierSearch by_correlation(call, entries, ordering.coarse_to_fine, ridge);
  points = {};
  EarlierSearch* search = &by_distance;
  if (n > kTriedPoints) {
    Unexplained left = variance_left(call, entries, ridge, by_distance);
    if (const Unexplained other = variance_left(call, entries, ridge, by_correlation);
        other.log_variance < left.log_variance - kLeastCorrelationGain) {
      search = &by_correlation;
      left = other;
    }
    const int64_t rank = useful_rank(call, entries, ordering, most_rank, ridge, left);
    landmarks.assign(ordering.landmarks.begin(), ordering.landmarks.begin() + rank);
  }

  std::vector<Point> block_of(n);
  for (int64_t k = 0; k < n; ++k) block_of[ordering.spatial[k]] = static_cast<Point>(k);
  for (const Point point : ordering.coarse_to_fine) sequence.push_back(block_of[point]);
  storage = OwnedTensor::uninitialised(call.memory, Dtype::Int32,
                                       matrix_shape(round_up(n, kGroupBlocks), kBlockSide));
  auto* const blocks = reinterpret_cast<Point*>(storage.data);
  // In each search at least half of the columns come before every row, so pruning works.
  for (int64_t first = 0, count = 0; first < n; first += count) {
    const int64_t affordable = std::max<int64_t>(call.memory.available() / (64 * kBlockSide), 1);
    count = std::min({std::max(first, kFirstSearched), n - first, affordable});
    search->find(first, count, 1,
                 [&](int64_t place) { return blocks + sequence[place] * kBlockSide; });
    call.advance_to(static_cast<double>(first + count) / static_cast<double>(n));
  }
  for (int64_t k = n; k < storage.shape[0]; ++k) {
    std::copy_n(blocks + (n - 1) * kBlockSide, kBlockSide, blocks + k * kBlockSide);
  }
}

}  // namespace kr::solve
