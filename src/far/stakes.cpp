#include "far/stakes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kr::far {
namespace {

std::vector<double> sizes_of(const Problem& problem, std::span<const double> values,
                             size_t points) {
  std::vector<double> sizes(values.size() / points);
  problem.parallel(std::ssize(sizes), [&](int64_t k) {
    sizes[k] = norm_of(values.subspan(k * points, points)) / std::sqrt(static_cast<double>(points));
  });
  if (!std::ranges::all_of(sizes, [](double size) { return size == 0 || std::isnormal(size); })) {
    throw Declined();
  }
  return sizes;
}

}  // namespace

double norm_of(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) {
    if (std::abs(value) > largest && std::isfinite(value)) largest = std::abs(value);
  }
  if (!std::isnormal(largest)) return largest;
  const double scale = 1 / largest;
  double squares = 0;
  for (const double value : values) {
    if (std::isfinite(value)) squares += (value * scale) * (value * scale);
  }
  return largest * std::sqrt(squares);
}

Stakes::Stakes(Problem& problem, const Side& rows, std::span<const Label> row_labels,
               const Side& columns, std::span<const Label> column_labels) {
  const int64_t count = std::ssize(row_labels);
  problem.room.take(kRealBytes * (count * (std::ssize(problem.pieces.separation.factors) + 1) +
                                  std::ssize(column_labels) * problem.pieces.weight_count()));
  factors = rows.multipliers(problem, row_labels);
  weights = columns.multipliers(problem, column_labels);
  factor_sizes_ = sizes_of(problem, factors, count);
  weight_sizes_ = sizes_of(problem, weights, column_labels.size());
  by_row.resize(count);
  problem.in_stretches(count, kStretch, [&](Interval stretch) {
    for (int64_t k = 0; k < std::ssize(factor_sizes_); ++k) {
      const double scale = factor_sizes_[k] > 0 ? 1 / factor_sizes_[k] : 0;
      for (int64_t row = stretch.begin; row < stretch.end; ++row) {
        const double factor = factors[k * count + row] * scale;
        by_row[row] = std::max(by_row[row], factor * factor);
      }
    }
  });
}

void Stakes::set_norms(const Separation& separation, std::span<const double> norms) {
  // A component of size 0 allows no error, but a kernel that has none must still pass.
  constexpr double kMost = 1e300;
  kernels.assign(separation.tape.kernels.size(), 0);
  std::vector<double> own(kernels.size());
  for (size_t c = 0; c < norms.size(); ++c) {
    std::ranges::fill(own, 0);
    for (const Part part : separation.components[c]) {
      for (const Link link : separation.fields[part.field]) {
        if (factor_sizes_[part.factor] == 0 || weight_sizes_[link.weight] == 0) continue;
        const double share = factor_sizes_[part.factor] * (weight_sizes_[link.weight] / norms[c]);
        own[link.kernel] = std::hypot(own[link.kernel], share);
      }
    }
    for (size_t k = 0; k < own.size(); ++k)
      kernels[k] = std::max(kernels[k], std::min(own[k], kMost));
  }
}

double Stakes::of_rows(Interval rows) const {
  return std::accumulate(by_row.begin() + rows.begin, by_row.begin() + rows.end, 0.0);
}

// Errors add up like weights of random signs, and also like the weights' sum where they are alike.
// Every column counts for something, so that a kept plan also suits other weights.
double Stakes::of_columns(Interval columns) const {
  const size_t count = weights.size() / weight_sizes_.size();
  double most = static_cast<double>(columns.size());
  for (size_t k = 0; k < weight_sizes_.size(); ++k) {
    const double scale = weight_sizes_[k] > 0 ? 1 / weight_sizes_[k] : 0;
    double sum = 0;
    double squares = 0;
    for (const double weight :
         std::span(weights).subspan(k * count + columns.begin, columns.size())) {
      sum += weight * scale;
      squares += (weight * scale) * (weight * scale);
    }
    most = std::max(most, (squares + sum * sum) / 2);
  }
  return most;
}

bool Stakes::are_moderate() const {
  return std::ranges::all_of(
      weight_sizes_, [](double size) { return size == 0 || (size > 1e-12 && size < 1e12); });
}

}  // namespace kr::far
