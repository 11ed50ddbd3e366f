#include "solve/cells/metric.h"

#include <algorithm>

#include <cmath>

#include "solve/algebra/spread_rows.h"

namespace kr::solve {
namespace {

constexpr int64_t kRays = 4;
constexpr double kStepsInOctave = 7;
// A covariance that rises and falls smoothly across the data bends back this often at most.
constexpr int64_t kMostBends = 3;
// Formulas lose a few digits.
constexpr double kEntryError = 1e-12;
// The axes are compared at about the distance that holds so many points.
constexpr double kComparedPoints = 32;

// Against the squared step, the slope of an ordinary semivariogram only falls. This counts how
// often it turns to rise, which shows a weak period on top of a steep trend too.
int64_t count_bends(const AlongRay& squares, const AlongRay& values, double error) {
  int64_t bends = 0;
  bool is_rising = false;
  double turning = HUGE_VAL;
  for (int64_t k = 1; k < kRayPoints; ++k) {
    const double run = squares[k] - squares[k - 1];
    const double least = (values[k] - values[k - 1] - error) / run;
    const double most = (values[k] - values[k - 1] + error) / run;
    if (!std::isfinite(least) || !std::isfinite(most)) continue;
    if (is_rising ? most < turning : least > turning) {
      is_rising = !is_rising;
      bends += is_rising ? 1 : 0;
    }
    turning = is_rising ? std::max(turning, least) : std::min(turning, most);
  }
  return bends;
}

std::optional<Variogram> probe_axis(SolverCall& call, Covariance& covariance, Columns points,
                                    int64_t axis) {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  for (int64_t i = 0; i < points.rows; ++i) {
    lowest = std::min(lowest, points(i, axis));
    highest = std::max(highest, points(i, axis));
  }
  Variogram found{.extent = highest - lowest};
  if (found.extent == 0) return found;
  const Matrix<double> ray(call.memory, kRayPoints, points.columns);
  const Matrix<double> entries = Matrix<double>::uninitialised(call.memory, kRayPoints, kRayPoints);
  for (const int64_t start : spread_rows(points.rows, kRays)) {
    // It heads for the further edge, so that it stays within the formula's domain.
    const double direction = points(start, axis) < lowest + found.extent / 2 ? 1 : -1;
    for (int64_t k = 0; k < kRayPoints; ++k) {
      std::copy_n(&points(start, 0), points.columns, &ray(k, 0));
      ray(k, axis) += direction * found.step(k);
    }
    covariance.block(ray.tensor(), ray.tensor(), entries.tensor());
    AlongRay squares{};
    AlongRay values{};
    double error = 0;
    for (int64_t k = 0; k < kRayPoints; ++k) {
      squares[k] = std::pow((ray(k, axis) - ray(0, axis)) / found.extent, 2);
      values[k] = (entries(0, 0) + entries(k, k)) / 2 - entries(0, k);
      if (!std::isfinite(values[k])) return std::nullopt;
      error = std::max(error, kEntryError * entries(k, k));
      found.values[k] += std::max(values[k], 0.0) / kRays;
    }
    if (count_bends(squares, values, error) > kMostBends) return std::nullopt;
    // An axis that seems to be ignored is still split in the end.
    found.values.back() += error;
  }
  for (int64_t k = 1; k < kRayPoints; ++k)
    found.values[k] = std::max(found.values[k], found.values[k - 1]);
  return found;
}

// A sum or product of rough kernels of single coordinates has a crease along each axis, where far
// points still tell much. Across a crease, a second difference falls as the step, not as its
// square.
bool has_crease(SolverCall& call, Covariance& covariance, Columns points, const Metric& metric,
                int64_t along, int64_t across) {
  constexpr std::array<double, 5> kSteps = {0, -1.0 / 16, 1.0 / 16, -1.0 / 64, 1.0 / 64};
  constexpr double kOffset = 2;
  if (along == across || metric.scales[across] == 0 ||
      metric.scales[along] * metric.axes[along].extent < 2 * kOffset)
    return false;
  const double unit = std::min(1 / metric.scales[across], metric.axes[across].extent);
  // The block has the shape of a ray's, so that it needs no other compiled kernel.
  const Matrix<double> probes(call.memory, kRayPoints, points.columns);
  const Matrix<double> entries = Matrix<double>::uninitialised(call.memory, kRayPoints, kRayPoints);
  for (int64_t k = 0; k < kRayPoints; ++k)
    std::copy_n(&points(points.rows / 2, 0), points.columns, &probes(k, 0));
  for (int64_t k = 0; k < std::ssize(kSteps); ++k) {
    probes(1 + k, along) += kOffset / metric.scales[along];
    probes(1 + k, across) += kSteps[k] * unit;
  }
  covariance.block(probes.tensor(), probes.tensor(), entries.tensor());
  const double wide = std::abs(entries(0, 2) + entries(0, 3) - 2 * entries(0, 1));
  const double narrow = std::abs(entries(0, 4) + entries(0, 5) - 2 * entries(0, 1));
  return narrow > wide / 8 + kEntryError * entries(0, 0);
}

}  // namespace

double Variogram::step(int64_t k) const {
  const auto below_last = static_cast<double>(kRayPoints - 1 - k);
  return k == 0 ? 0 : extent / 2 * std::exp2(-below_last / kStepsInOctave);
}

double Variogram::at(double length) const {
  const double below_last =
      std::clamp<double>(kStepsInOctave * std::log2(extent / 2 / length), 0, kRayPoints - 2);
  return values[kRayPoints - 1 - static_cast<int64_t>(below_last)];
}

double Variogram::reach(double level) const {
  const int64_t k = std::ranges::lower_bound(values, level) - values.begin();
  return k < kRayPoints ? step(k) : extent / 2 * std::sqrt(level / values.back());
}

double Metric::variation(double distance) const {
  double most = 0;
  for (size_t j = 0; j < axes.size(); ++j) {
    if (scales[j] > 0 && distance > 0) most = std::max(most, axes[j].at(distance / scales[j]));
  }
  return most;
}

std::optional<Metric> local_metric(SolverCall& call, Covariance& covariance, Columns points) {
  std::vector<Variogram> axes;
  double high = 0;
  for (int64_t j = 0; j < points.columns; ++j) {
    const std::optional<Variogram> axis = probe_axis(call, covariance, points, j);
    if (!axis || (axis->extent > 0 && !std::isnormal(axis->values.back()))) return std::nullopt;
    high = std::max(high, axes.emplace_back(*axis).values.back() / 2);
  }
  // Bisection finds the level whose box would hold that many of evenly spread points.
  for (double low = kEntryError * high; high > 1.1 * low;) {
    const double level = low * std::sqrt(high / low);
    auto held = static_cast<double>(points.rows);
    for (const Variogram& axis : axes) {
      if (axis.extent > 0) held *= std::min(1.0, 2 * axis.reach(level) / axis.extent);
    }
    (held < kComparedPoints ? low : high) = level;
  }
  std::vector<double> scales;
  scales.reserve(axes.size());
  for (const Variogram& axis : axes) scales.push_back(axis.extent > 0 ? 1 / axis.reach(high) : 0);
  Metric metric{std::move(scales), std::move(axes)};
  for (int64_t along = 0; along < points.columns; ++along) {
    for (int64_t across = 0; across < points.columns; ++across) {
      if (has_crease(call, covariance, points, metric, along, across)) return std::nullopt;
    }
  }
  return metric;
}

}  // namespace kr::solve
