#include "far/skeleton.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"
#include "far/products.h"

namespace kr::far {
namespace {

// A matrix whose rows each have a value for every node of a grid, and padding.
struct OverNodes {
  OverNodes(int64_t rows, int64_t nodes)
      : nodes(nodes), width(padded(nodes)), values(rows * width) {}

  int64_t rows() const { return std::ssize(values) / width; }
  double* row(int64_t k) { return &values[k * width]; }
  const double* row(int64_t k) const { return &values[k * width]; }

  int64_t nodes, width;
  std::vector<double> values;
};

// Each row is a kernel against one point, scaled so that the sum of all squares, over the number of
// nodes, estimates a squared error of the result. The box is the rows in half, and the columns in
// half.
OverNodes sampled(Problem& problem, const Grid& grid, const Point& half,
                  std::span<const double> kernel_stakes, std::span<const Partner> partners,
                  int64_t points) {
  std::vector<Point> nodes = grid.points();
  for (Point& node : nodes) {
    for (int axis = 0; axis < kMostAxes; ++axis) node[axis] *= half[axis];
  }
  const int64_t kernels = std::ssize(kernel_stakes);
  OverNodes samples(2 * points * kernels, grid.size());
  Random random(points);
  for (const int side : {kRows, kColumns}) {
    std::vector<Point> others(points);
    std::vector<double> scales(points);
    size_t next = 0;
    double passed = partners[0].chance;
    const double phase = random.uniform();
    for (int64_t k = 0; k < points; ++k) {
      const double at = (static_cast<double>(k) + phase) / static_cast<double>(points);
      while (passed < at && next + 1 < partners.size()) passed += partners[++next].chance;
      const Partner& partner = partners[next];
      for (int axis = 0; axis < kMostAxes; ++axis) {
        others[k][axis] =
            (side == kRows ? -1 : 1) * partner.offset[axis] + half[axis] * random.arcsine();
      }
      scales[k] = std::sqrt(partner.stake / partner.chance / static_cast<double>(points));
    }
    const int64_t first = side * points * kernels;
    const int64_t stride = kernels * samples.width;
    if (side == kRows) {
      problem.store_kernels(1, nodes, others, samples.row(first), {0, 1, stride, samples.width});
    } else {
      problem.store_kernels(1, others, nodes, samples.row(first), {0, stride, 1, samples.width});
    }
    for (int64_t k = 0; k < points * kernels; ++k) {
      const double scale = scales[k / kernels];
      const double stake = kernel_stakes[k % kernels];
      for (double& value : std::span(samples.row(first + k), samples.nodes))
        value = value * stake * scale;
    }
  }
  return samples;
}

// Pivoted Cholesky factorisation of the Gram matrix finds the same nodes as a pivoted QR
// factorisation would, but by matrix products. It resolves only half of the digits, so it is
// repeated on what is left.
class Decomposition {
 public:
  Decomposition(const Problem& problem, OverNodes samples)
      : problem_(problem),
        products_(problem.call),
        residual_(std::move(samples)),
        expand_(0, residual_.nodes) {}

  void run(int64_t step, FunctionRef<double(int64_t)> allowed) {
    constexpr int kRounds = 3;
    for (int round = 0; round < kRounds; ++round) {
      const int64_t before = std::ssize(pivots_);
      OverNodes factor(0, residual_.nodes);
      const bool done = factorise(factor, step, allowed);
      solve(factor, before);
      if (done || factor.rows() == 0) return;
      subtract(residual_, factor, before);
    }
  }

  const std::vector<int64_t>& pivots() const { return pivots_; }
  const OverNodes& expand() const { return expand_; }
  double squared_error() const { return squared_error_; }

 private:
  OverNodes gram() const {
    constexpr int64_t kRowsAtOnce = 48;
    const int64_t nodes = residual_.nodes;
    OverNodes result(nodes, nodes);
    const std::vector<int64_t> rows = evenly(kRowsAtOnce, result.width);
    const std::vector<int64_t> columns = evenly(kRowsAtOnce, 1);
    const double* samples = residual_.row(0);
    problem_.in_stretches(nodes, kRowsAtOnce, [&](Interval own) {
      products_.add({result.row(own.begin) + own.begin, rows},
                    {samples + own.begin, std::span(columns).first(own.size()), result.width},
                    samples + own.begin, result.width, residual_.rows(), result.width - own.begin);
    });
    for (int64_t k = 0; k < nodes; ++k) {
      for (int64_t other = 0; other < k; ++other) result.row(k)[other] = result.row(other)[k];
    }
    return result;
  }

  // Gives false if rounding stopped it.
  bool factorise(OverNodes& factor, int64_t step, FunctionRef<double(int64_t)> allowed) {
    constexpr double kResolution = 1e-13;
    const int64_t nodes = residual_.nodes;
    const OverNodes matrix = gram();
    std::vector<double> left(nodes);
    for (int64_t k = 0; k < nodes; ++k) left[k] = matrix.row(k)[k];
    for (const int64_t pivot : pivots_) left[pivot] = 0;
    const double least = std::ranges::max(left) * kResolution;
    if (!std::isfinite(std::accumulate(left.begin(), left.end(), 0.0))) throw Declined();
    const std::array<int64_t, 1> origin{};
    for (;;) {
      problem_.call.progress.poll();
      const int64_t rank = std::ssize(pivots_);
      squared_error_ = std::accumulate(left.begin(), left.end(), 0.0) / static_cast<double>(nodes);
      // What is left may have been rounded to 0, and only the next round can tell.
      const bool enough =
          rank == nodes || (rank > 0 && std::max(squared_error_, least / 64) <= allowed(rank));
      const int64_t pivot = std::ranges::max_element(left) - left.begin();
      if (left[pivot] <= least || (enough && rank % step == 0)) return enough;
      const int64_t own = factor.rows();
      factor.values.resize(factor.values.size() + factor.width);
      double* line = factor.row(own);
      products_.add({line, origin}, {factor.row(0) + pivot, origin, factor.width}, factor.row(0),
                    factor.width, own, factor.width);
      const double scale = 1 / std::sqrt(left[pivot]);
      for (int64_t k = 0; k < nodes; ++k) {
        line[k] = (matrix.row(pivot)[k] - line[k]) * scale;
        left[k] = std::max(left[k] - line[k] * line[k], 0.0);
      }
      left[pivot] = 0;
      pivots_.push_back(pivot);
    }
  }

  // Turns the factor into the rows of `expand` for the new pivots, and corrects the earlier rows.
  void solve(OverNodes& factor, int64_t before) {
    const std::array<int64_t, 1> origin{};
    const int64_t count = factor.rows();
    std::vector<double> later(count);
    for (int64_t k = count; k-- > 0;) {
      double* line = factor.row(k);
      const double scale = 1 / line[pivots_[before + k]];
      for (int64_t m = k + 1; m < count; ++m) later[m - k - 1] = -line[pivots_[before + m]];
      products_.add({line, origin}, {later.data(), origin}, line + factor.width, factor.width,
                    count - k - 1, factor.width);
      for (double& value : std::span(line, factor.nodes)) value *= scale;
    }
    subtract(expand_, factor, before);
    expand_.values.insert(expand_.values.end(), factor.values.begin(), factor.values.end());
  }

  // Takes from each row what its values at the new pivots predict.
  void subtract(OverNodes& from, const OverNodes& rows, int64_t before) const {
    const int64_t count = rows.rows();
    if (count == 0) return;
    problem_.in_stretches(from.rows(), 64, [&](Interval own) {
      std::vector<double> picked;
      for (int64_t k = own.begin; k < own.end; ++k) {
        for (int64_t m = 0; m < count; ++m) picked.push_back(-from.row(k)[pivots_[before + m]]);
      }
      products_.add({from.row(own.begin), evenly(own.size(), from.width)},
                    {picked.data(), evenly(own.size(), count)}, rows.row(0), rows.width, count,
                    rows.width);
    });
  }

  const Problem& problem_;
  Products<double> products_;
  OverNodes residual_;
  OverNodes expand_;  // a row for each pivot
  std::vector<int64_t> pivots_;
  double squared_error_ = 0;
};

}  // namespace

int64_t skeleton_samples(double rank, int64_t kernels) {
  return static_cast<int64_t>(2 * (rank * std::max(3.0, static_cast<double>(kernels)) + 64));
}

Skeleton find_skeleton(Problem& problem, const Grid& grid, const Point& half,
                       std::span<const double> kernel_stakes, std::span<const Partner> partners,
                       double likely_rank, int64_t step, FunctionRef<double(int64_t)> allowed) {
  // The decomposition fits its own samples this much better than other points.
  constexpr double kOverfit = 3;
  const int64_t kernels = std::ssize(kernel_stakes);
  const int64_t samples = skeleton_samples(likely_rank, kernels);
  const int64_t size = grid.size();
  problem.room.need((samples + 3 * size) * padded(size) * kRealBytes);
  Decomposition decomposition(
      problem, sampled(problem, grid, half, kernel_stakes, partners, samples / kernels / 2));
  decomposition.run(step, [&](int64_t rank) { return allowed(rank) / kOverfit; });

  Skeleton skeleton{{}, decomposition.squared_error() * kOverfit};
  Basis& basis = skeleton.basis;
  const std::vector<Point> nodes = grid.points();
  for (const int64_t pivot : decomposition.pivots()) basis.nodes.push_back(nodes[pivot]);
  basis.expand = decomposition.expand().values;
  if (basis.nodes.empty()) {  // The kernels were 0 at every sample.
    basis.nodes.push_back(nodes[0]);
    basis.expand.resize(padded(size));
  }
  basis.stride = round_up(basis.rank(), step);
  basis.compress.resize(size * basis.stride);
  for (int64_t proxy = 0; proxy < basis.rank(); ++proxy) {
    for (int64_t node = 0; node < size; ++node) {
      basis.compress[node * basis.stride + proxy] = basis.expand[proxy * padded(size) + node];
    }
  }
  return skeleton;
}

}  // namespace kr::far
