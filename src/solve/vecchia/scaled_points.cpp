#include "solve/vecchia/scaled_points.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace kr::solve {
namespace {

constexpr int64_t kProbedPoints = 8;
// The steps along an axis go down from its extent, by factors of 4.
constexpr int64_t kProbedSteps = 18;
// Probing takes time in the square of the dimension, so wider points keep their own scales.
constexpr size_t kMostProbedAxes = 64;
constexpr double kLeastFall = 1e-13;

struct Axis {
  size_t input;
  Columns values;  // one column
  int64_t column;
  double lowest;
  double extent;
  std::array<double, kProbedSteps> falls{};  // of the correlation, from the shortest step up
  double scale = 1;

  double step(int64_t k) const {
    return std::ldexp(extent, 2 * static_cast<int>(k + 1 - kProbedSteps));
  }

  // Gives the distance at which the correlation has fallen so far. It is infinite if it never does.
  double reach(double fall) const {
    const int64_t k =
        std::ranges::find_if(falls, [&](double f) { return f >= fall; }) - falls.begin();
    if (k == kProbedSteps) return extent * std::sqrt(fall / std::ranges::max(falls));
    if (k == 0) return step(0);
    const double below = std::max(falls[k - 1], falls[k] / 16);
    return step(k) * std::pow(4, std::log(fall / falls[k]) / std::log(falls[k] / below));
  }
};

std::vector<Axis> varying_axes(const Entries& entries) {
  std::vector<Axis> axes;
  for (size_t k = 0; k < entries.inputs().size(); ++k) {
    const Variable& input = entries.plan().inputs()[k];
    if (input.category != Category::I || input.integer) continue;
    const Columns values{reinterpret_cast<double*>(entries.inputs()[k].data), entries.size(),
                         input.dim, input.dim};
    std::vector<double> lowest(input.dim, HUGE_VAL);
    std::vector<double> highest(input.dim, -HUGE_VAL);
    for (int64_t i = 0; i < values.rows; ++i) {
      for (int64_t j = 0; j < values.columns; ++j) {
        lowest[j] = std::min(lowest[j], values(i, j));
        highest[j] = std::max(highest[j], values(i, j));
      }
    }
    for (int64_t j = 0; j < values.columns; ++j) {
      const double extent = highest[j] - lowest[j];
      if (std::isnormal(extent))
        axes.push_back({k, values.column_range(j, 1), j, lowest[j], extent});
    }
  }
  return axes;
}

// A second difference is blind to what the kernel is merely proportional to, such as a weight.
void probe(const Entries& entries, Points points, Axis& axis) {
  const std::vector<double> centres = entries.diagonal(points);
  std::vector<Point> repeated;
  for (const Point point : points) repeated.insert(repeated.end(), 2 * kProbedSteps, point);
  const int64_t count = std::ssize(repeated);
  Entries::Gathered pairs = entries.gather_blocks(repeated, 1);
  Tensor& moved = pairs.inputs[axis.input];
  const auto* given = reinterpret_cast<const double*>(moved.data);
  std::vector<double> values(given, given + moved.shape.count());
  for (int64_t k = 0; k < count; ++k) {
    values[k * moved.shape[2] + axis.column] +=
        (k % 2 == 0 ? 1 : -1) * axis.step(k / 2 % kProbedSteps);
  }
  moved.data = reinterpret_cast<std::byte*>(values.data());
  std::vector<double> found(count);
  entries.blocks(pairs, count, 1, found.data());
  for (int64_t k = 0; k < count; k += 2) {
    const double fall = 1 - 0.5 * (found[k] + found[k + 1]) / centres[k / (2 * kProbedSteps)];
    // A step may leave the formula's domain.
    if (std::isfinite(fall) && std::abs(fall) > kLeastFall) {
      axis.falls[k / 2 % kProbedSteps] += std::min(std::abs(fall), 1.0) / kProbedPoints;
    }
  }
}

// Finds by bisection the fall whose box holds this share of the points, were they spread evenly.
void set_scales(std::vector<Axis>& axes, double share) {
  double low = kLeastFall;
  double high = 0;
  for (const Axis& axis : axes) high = std::max(high, 0.5 * std::ranges::max(axis.falls));
  if (high <= low) {
    for (Axis& axis : axes) axis.scale = 1 / axis.extent;
    return;
  }
  while (high > 1.1 * low) {
    const double fall = std::sqrt(low * high);
    double held = 1;
    for (const Axis& axis : axes) held *= std::min(1.0, 2 * axis.reach(fall) / axis.extent);
    (held < share ? low : high) = fall;
  }
  for (Axis& axis : axes) axis.scale = 1 / axis.reach(high);
  std::erase_if(axes, [](const Axis& axis) { return !(axis.scale > 0); });
}

}  // namespace

Matrix<double> scaled_points(SolverCall& call, const Entries& entries, int64_t neighbours) {
  std::vector<Axis> axes = varying_axes(entries);
  if (axes.size() <= kMostProbedAxes) {
    const std::vector<Point> points = spread_points(all_points(entries.size()), kProbedPoints);
    for (Axis& axis : axes) probe(entries, points, axis);
    set_scales(axes, static_cast<double>(neighbours) / static_cast<double>(entries.size()));
  } else {
    const double widest = std::ranges::max(axes, {}, &Axis::extent).extent;
    for (Axis& axis : axes) axis.scale = 1 / widest;
  }
  Matrix<double> scaled(call.memory, entries.size(), std::max<int64_t>(std::ssize(axes), 1));
  for (int64_t i = 0; i < scaled.rows; ++i) {
    for (int64_t j = 0; j < std::ssize(axes); ++j) {
      scaled(i, j) = (axes[j].values(i, 0) - axes[j].lowest) * axes[j].scale;
    }
  }
  return scaled;
}

}  // namespace kr::solve
