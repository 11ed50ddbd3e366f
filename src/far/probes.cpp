#include "far/probes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/random.h"
#include "far/chebyshev.h"

namespace kr::far {
namespace {

// The coefficients beyond the highest order show whether they still fall.
constexpr int kSpareNodes = 3;
// Intervals are often this much too wide. Beyond that, the samples may have missed something.
constexpr double kUsualExcess = 6;
// A coefficient under this share of the values is their rounding. Magnified by that excess, it
// would rule out every box on which a Matern kernel is nearly flat, however far from its peak.
constexpr double kRounding = 3 * std::numeric_limits<double>::epsilon();

double square_of(double value) { return value * value; }

// A Latin hypercube, with most points near the ends. Independent points would now and then all lie
// where the kernel is tame, and a plan seeks out just the pairs that look best.
void spread_over(const Region& region, Random& random, std::span<Point> points) {
  const auto count = static_cast<double>(points.size());
  for (int axis = 0; axis < kMostAxes; ++axis) {
    for (size_t k = 0; k < points.size(); ++k) {
      const double angle = std::numbers::pi * (static_cast<double>(k) + random.uniform()) / count;
      points[k][axis] = region.centre[axis] + region.half[axis] * std::cos(angle);
      std::swap(points[k][axis], points[random.bits() % (k + 1)][axis]);
    }
  }
}

}  // namespace

Probes::Probes(Problem& problem, std::span<const double> stakes, int most_order)
    : problem_(problem),
      stakes_(stakes),
      most_order_(std::min(most_order, kMostOrder - kSpareNodes)),
      nodes_(most_order_ + kSpareNodes),
      lines_per_axis_(problem.pieces.invariant ? 2 : 3),
      bases_(problem.pieces.invariant ? 8 : 3),
      places_(Nodes(static_cast<int>(nodes_)).places) {
  for (const double place : places_) {
    for (int64_t degree = 0; degree < nodes_; ++degree) {
      transform_.push_back(2 * std::cos(static_cast<double>(degree) * std::acos(place)) /
                           static_cast<double>(nodes_));
    }
  }
}

int64_t Probes::samples() const {
  const Separation& separation = problem_.pieces.separation;
  const int64_t axes = std::ssize(separation.row_point) +
                       (problem_.pieces.invariant ? 0 : std::ssize(separation.column_point));
  return axes * lines_per_axis_ * nodes_ * bases_;
}

std::vector<Bound> Probes::bounds(int64_t count, FunctionRef<Regions(int64_t)> regions) const {
  std::vector<Bound> found(count);
  problem_.in_stretches(count, 256, [&](Interval stretch) {
    Smoothness smoothness(problem_.pieces.separation.tape, problem_.constants,
                          largest_finite(problem_.job.dtype));
    for (int64_t k = stretch.begin; k < stretch.end; ++k) {
      Regions own = regions(k);
      // One interval for each difference is tighter than two, if a square has been expanded.
      for (int axis = 0; problem_.pieces.invariant && axis < kMostAxes; ++axis) {
        own.rows.half[axis] += std::exchange(own.columns.half[axis], 0);
      }
      smoothness.evaluate(own.rows, own.columns);
      for (int64_t kernel = 0; kernel < std::ssize(stakes_); ++kernel) {
        // Even with no stake, a kernel that may not be finite must be evaluated.
        const Enclosure& value = smoothness.kernel(kernel);
        const double stake = std::isfinite(value.low) ? stakes_[kernel] : 1;
        found[k].size += square_of(stake * value.size());
        found[k].rough += square_of(stake * value.rough);
        found[k].width += square_of(stake * value.width());
      }
    }
  });
  return found;
}

void Probes::add_side(bool of_rows, std::span<const Regions> regions, uint64_t seed,
                      std::span<double> errors, std::span<Enclosure> seen) {
  const Separation& separation = problem_.pieces.separation;
  const int64_t lines =
      lines_per_axis_ * std::ssize(of_rows ? separation.row_point : separation.column_point);
  const int64_t count = std::ssize(regions);
  const int64_t along = lines * nodes_;
  std::vector<Point> on_lines(count * along);
  std::vector<Point> bases(count * bases_);
  problem_.in_stretches(count, 64, [&](Interval stretch) {
    std::vector<Point> through(lines_per_axis_);
    for (int64_t k = stretch.begin; k < stretch.end; ++k) {
      Random random(seed + k);
      const Region& own = of_rows ? regions[k].rows : regions[k].columns;
      for (int64_t line = 0; line < lines; ++line) {
        if (line % lines_per_axis_ == 0) spread_over(own, random, through);
        Point point = through[line % lines_per_axis_];
        const int64_t axis = line / lines_per_axis_;
        for (int64_t node = 0; node < nodes_; ++node) {
          point[axis] = own.centre[axis] + own.half[axis] * places_[node];
          on_lines[k * along + line * nodes_ + node] = point;
        }
      }
      spread_over(of_rows ? regions[k].columns : regions[k].rows, random,
                  std::span(bases).subspan(k * bases_, bases_));
    }
  });
  const int64_t kernels = std::ssize(stakes_);
  const int64_t per_kernel = bases_ * along;
  std::vector<double> values(count * kernels * per_kernel);
  if (of_rows) {
    problem_.store_kernels(count, on_lines, bases, values.data(),
                           {kernels * per_kernel, 1, along, per_kernel});
  } else {
    problem_.store_kernels(count, bases, on_lines, values.data(),
                           {kernels * per_kernel, along, 1, per_kernel});
  }
  // What an order leaves out comes back as an equal error in the coefficients that it keeps, which
  // makes up for the mean square of 1/2 that a polynomial has. Invariant kernels have like sides.
  const double share =
      (problem_.pieces.invariant ? 2.0 : 1.0) / static_cast<double>(lines_per_axis_ * bases_);
  problem_.in_stretches(count, 16, [&](Interval stretch) {
    for (int64_t k = stretch.begin; k < stretch.end; ++k) {
      std::array<double, kMostOrder> squares{};
      for (int64_t first = 0; first < kernels * per_kernel; first += nodes_) {
        const double* line = &values[k * kernels * per_kernel + first];
        const int64_t kernel = first / per_kernel;
        Enclosure& range = seen[k * kernels + kernel];
        std::array<double, kMostOrder> coefficients{};
        for (int64_t node = 0; node < nodes_; ++node) {
          range = {std::min(range.low, line[node]), std::max(range.high, line[node])};
          const double value = (line[node] - line[0]) * stakes_[kernel];
          const double* from = &transform_[node * nodes_];
          for (int64_t degree = 0; degree < nodes_; ++degree)
            coefficients[degree] += value * from[degree];
        }
        const double rounding =
            kRounding * stakes_[kernel] * std::max(std::abs(line[0]), std::abs(line[nodes_ - 1]));
        for (int64_t degree = 0; degree < nodes_; ++degree) {
          if (!(std::abs(coefficients[degree]) < rounding))
            squares[degree] += square_of(coefficients[degree]);
        }
      }
      double tail = 0;
      for (int64_t order = nodes_ - 1; order > 0; --order) {
        tail += squares[order];
        if (order <= most_order_) errors[k * most_order_ + order - 1] += tail * share;
      }
    }
  });
}

std::vector<double> Probes::interpolation_errors(std::span<const Regions> regions,
                                                 std::span<const Bound> bounds) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  constexpr int64_t kValuesAtOnce = 1 << 18;
  const int64_t kernels = std::ssize(stakes_);
  const int64_t step = std::max<int64_t>(kValuesAtOnce / samples() / kernels, 1);
  problem_.room.need(step * samples() * (kernels * kRealBytes + kPointBytes / 2));
  std::vector<double> errors(regions.size() * most_order_);
  for (int64_t first = 0; first < std::ssize(regions); first += step) {
    const int64_t count = std::min(step, std::ssize(regions) - first);
    const std::span<double> own =
        std::span(errors).subspan(first * most_order_, count * most_order_);
    std::vector<Enclosure> seen(count * kernels, {kEndless, -kEndless});
    add_side(true, regions.subspan(first, count), first, own, seen);
    if (!problem_.pieces.invariant)
      add_side(false, regions.subspan(first, count), ~first, own, seen);
    for (int64_t k = 0; k < count; ++k) {
      const Bound& bound = bounds[first + k];
      double width = 0;
      bool saw_values = true;
      for (int64_t kernel = 0; kernel < kernels; ++kernel) {
        saw_values = saw_values && seen[k * kernels + kernel].size() > 0;
        width += square_of(kUsualExcess * stakes_[kernel] * seen[k * kernels + kernel].width());
      }
      for (double& error : own.subspan(k * most_order_, most_order_)) {
        // Where the samples were all 0, only the intervals speak.
        if (bound.width > width && (error > 0 || !saw_values))
          error = std::min(bound.width, error * (bound.width / width));
        error = std::isnan(error) ? kEndless : error + 4 * bound.rough;
      }
    }
  }
  return errors;
}

}  // namespace kr::far
