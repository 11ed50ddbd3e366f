#include "far/costs.h"

#include <algorithm>
#include <cmath>

#include "far/check.h"

namespace kr::far {
namespace {

constexpr double kInstructionPerByte = 0.36 / 32;
// A large GPU evaluates kernels about this many times as fast as the host does the rest.
constexpr double kGpuSpeed = 30;
// Finding a pair of boxes, pricing it, and its share of the passes over the boxes.
constexpr double kBoxPair = 200;
// Without invariance, each pair is also probed.
constexpr double kProbedPair = 15000;

}  // namespace

Costs::Costs(const Pieces& pieces, Dtype dtype, const Call& call, double accuracy)
    : fields_(static_cast<double>(pieces.field_count())),
      weights_(static_cast<double>(pieces.weight_count())),
      invariant_(pieces.invariant),
      single_(accuracy >= 1e-5),
      usual_order_(static_cast<int>(std::max(std::ceil(0.9 - std::log10(accuracy)), 2.0))) {
  const auto gpus =
      static_cast<double>(std::ssize(call.devices) - std::ranges::count(call.devices, kCpu));
  const double speed = gpus == 0 || call.options.prune_always ? 1 : kGpuSpeed * gpus;
  const auto kernel = [&](double instructions, Dtype real) {
    const auto bytes = static_cast<double>(size_of(real));
    const double pair = instructions * kInstructionPerByte * bytes / speed;
    // A block of rows has 128 bytes of lanes, of which more than half are idle at its end.
    return Kernel{pair, 0.6 * 128 / bytes * pair + (4 + weights_) / speed};
  };
  near_ = kernel(pieces.pair_cost, dtype);
  field_ = kernel(pieces.field_cost, Dtype::Float64);
  stored_ = field_.pair + 4 * static_cast<double>(pieces.kernel_count());
  for (const std::vector<Link>& links : pieces.separation.fields)
    links_ += static_cast<double>(links.size());
}

double Costs::overhead(double rows, double columns) const {
  constexpr double kSetUp = 2e6;
  constexpr double kPoint = 250;
  constexpr double kValue = 60;
  return kSetUp + rows * (kPoint + kValue * fields_) + columns * (kPoint + kValue * weights_) +
         near(kPilotRows + kCheckedRows, columns);
}

double Costs::interpolation(double rows, double columns, double grid) const {
  return 3 * product((rows * fields_ + columns * weights_) * grid);
}

Proxies Costs::proxies_for(int order, int row_axes, int column_axes) const {
  const auto count = [&](int axes) {
    // A skeleton keeps about this share of a grid.
    const double share = invariant_ ? std::pow(0.67, std::max(axes - 1, 0)) : 1;
    return std::max(std::pow(order, axes) * share, 1.0);
  };
  return {count(row_axes), count(column_axes), invariant_, single_ && allows_single};
}

double Costs::per_box_pair() const { return invariant_ ? kBoxPair : kProbedPair; }

// What the boxes that are not neighbours cost a box, for each neighbour.
double Costs::far_pair(int axes) const {
  const Proxies proxies = proxies_for(usual_order_, axes, axes);
  const double each = invariant_ ? translated(proxies) : evaluated(proxies.rows, proxies.columns);
  return (std::exp2(axes) - 1) * (each + per_box_pair());
}

double Costs::leaf_points(int axes) const {
  constexpr double kLeast = 48;
  return std::max(std::sqrt(far_pair(axes) / near_.pair), kLeast);
}

double Costs::per_point(int axes) const {
  const double points = leaf_points(axes);
  return std::pow(3, axes) * (near(points, points) + far_pair(axes)) / points;
}

}  // namespace kr::far
