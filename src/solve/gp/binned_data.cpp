#include "solve/gp/binned_data.h"

#include <algorithm>
#include <numeric>

#include "solve/vecchia/lanes.h"
#include "solve/vecchia/scaled_points.h"

namespace kr::solve {
namespace {

constexpr int64_t kLeastMeanCount = 3;
// With fewer bins, other parameters than the present ones could not show their merit.
constexpr int64_t kLeastBins = 2048;
// The variance of a bin's mean about the value at its centroid, over the bin's noise.
constexpr double kMostMismatch = 0.03;
constexpr int64_t kTestedTogether = 64;

using Bin = std::span<Point>;

// Halves bins along their widest scaled axis, for as long as they fail the test.
class Binning {
 public:
  Binning(SolverCall& call, Covariance& covariance, const Observations& all, double noise_factor)
      : call_(call),
        covariance_(covariance),
        all_(all),
        noise_factor_(noise_factor),
        scaled_(scaled_points(call,
                              Entries(call, covariance.plans().entries(),
                                      covariance.inputs(all.points.tensor(), all.points.tensor())),
                              kBlockSide)),
        order_(all_points(all.points.rows)),
        tested_(call.memory, kTestedTogether * kBlockSide, all.points.columns),
        squares_(call.memory, kTestedTogether, kBlockEntries) {}

  std::optional<Observations> run() {
    std::vector<Bin> kept;
    std::vector<Bin> pending = {order_};
    while (!pending.empty()) {
      if (std::ssize(kept) + std::ssize(pending) > std::ssize(order_) / kLeastMeanCount)
        return std::nullopt;
      std::vector<Bin> next;
      for (int64_t first = 0; first < std::ssize(pending); first += kTestedTogether) {
        const std::span bins = std::span(pending).subspan(
            first, std::min(kTestedTogether, std::ssize(pending) - first));
        evaluate(bins);
        for (int64_t k = 0; k < std::ssize(bins); ++k) {
          if (passes(bins[k], &squares_(k, 0))) {
            kept.push_back(bins[k]);
          } else {
            halve(bins[k], next);
          }
        }
      }
      pending = std::move(next);
    }
    return averages(kept);
  }

 private:
  double precision(Point point) const { return 1 / for_row(all_.noise, point); }
  double precision(Bin bin) const {
    return std::transform_reduce(bin.begin(), bin.end(), 0.0, std::plus(),
                                 [&](Point point) { return precision(point); });
  }
  static int64_t sampled(Bin bin) { return std::min(std::ssize(bin), kBlockSide - 1); }

  // Each block has some points of a bin, and their centroid in its other places.
  void evaluate(std::span<const Bin> bins) {
    const int64_t dim = tested_.columns;
    for (int64_t b = 0; b < std::ssize(bins); ++b) {
      const Columns block = tested_.row_range(b * kBlockSide, kBlockSide);
      const int64_t count = sampled(bins[b]);
      for (int64_t j = 0; j < dim; ++j) {
        double total = 0;
        for (int64_t k = 0; k < count; ++k)
          total += block(k, j) = all_.points(bins[b][k * bins[b].size() / count], j);
        for (int64_t k = count; k < kBlockSide; ++k)
          block(k, j) = total / static_cast<double>(count);
      }
    }
    const Tensor points = packed_on(tested_.data, {3, {std::ssize(bins), kBlockSide, dim}});
    covariance_.block(points, points,
                      packed_on(squares_.data, {3, {std::ssize(bins), kBlockSide, kBlockSide}}));
  }

  bool passes(Bin bin, const double* square) const {
    if (bin.size() == 1) return true;
    if (std::ssize(bin) * kLeastBins > std::ssize(order_)) return false;
    const int64_t count = sampled(bin);
    const auto row_mean = [&](int64_t i) {
      return std::reduce(square + i * kBlockSide, square + i * kBlockSide + count) /
             static_cast<double>(count);
    };
    double mismatch = square[kBlockEntries - 1] - 2 * row_mean(kBlockSide - 1);
    for (int64_t i = 0; i < count; ++i) mismatch += row_mean(i) / static_cast<double>(count);
    return mismatch * precision(bin) < kMostMismatch * noise_factor_;
  }

  void halve(Bin bin, std::vector<Bin>& halves) const {
    std::pair<double, int64_t> widest{0, 0};
    for (int64_t j = 0; j < scaled_.columns; ++j) {
      const auto [lowest, highest] =
          std::ranges::minmax(bin, {}, [&](Point point) { return scaled_(point, j); });
      widest = std::max(widest, {scaled_(highest, j) - scaled_(lowest, j), j});
    }
    const size_t middle = bin.size() / 2;
    std::ranges::nth_element(bin, bin.begin() + static_cast<int64_t>(middle), {},
                             [&](Point point) { return scaled_(point, widest.second); });
    halves.insert(halves.end(), {bin.first(middle), bin.subspan(middle)});
  }

  Observations averages(std::span<const Bin> bins) const {
    Observations binned{{call_.memory, std::ssize(bins), all_.points.columns},
                        {call_.memory, std::ssize(bins), all_.targets.columns},
                        {}};
    for (int64_t b = 0; b < std::ssize(bins); ++b) {
      const double noise = binned.noise.emplace_back(1 / precision(bins[b]));
      for (const Point point : bins[b]) {
        const double share = noise * precision(point);
        for (int64_t j = 0; j < all_.points.columns; ++j)
          binned.points(b, j) += share * all_.points(point, j);
        for (int64_t t = 0; t < all_.targets.columns; ++t)
          binned.targets(b, t) += share * all_.targets(point, t);
      }
    }
    return binned;
  }

  SolverCall& call_;
  Covariance& covariance_;
  const Observations& all_;
  double noise_factor_;
  Matrix<double> scaled_;
  std::vector<Point> order_;
  Matrix<double> tested_;
  Matrix<double> squares_;
};

}  // namespace

std::optional<Observations> bin_observations(SolverCall& call, Covariance& covariance,
                                             const Observations& all, double noise_factor) {
  if (!(std::ranges::min(all.noise) * noise_factor > 0)) return std::nullopt;
  return Binning(call, covariance, all, noise_factor).run();
}

}  // namespace kr::solve
