#include "ranges/grid.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "base/error.h"
#include "ranges/cell_tree.h"

namespace kr {
namespace {

void check_points(const NamedArray& points, int index_base, Poller& poller) {
  const Shape& shape = points.tensor.shape;
  points.expect_shape(shape.ndim == 2 && shape[1] > 0, shape_text({"points", "D"}) + " with D > 0");
  for (int64_t row = 0; row < shape[0]; ++row) {
    poller.tick(shape[1]);
    for (int64_t axis = 0; axis < shape[1]; ++axis) {
      const double value = points.real(row, axis);
      if (std::isfinite(value)) continue;
      fail(KR_ERR_ARGUMENT, named(points.name), point_suffix(row + index_base),
           " has the coordinate ", value, ": only finite points can be sorted into a grid");
    }
  }
}

void check_order(const NamedArray& order, const NamedArray& points) {
  order.expect_shape(
      order.tensor.shape.ndim == 1 && order.rows() == points.rows(),
      cat(shape_text({cat(points.rows())}), ", one entry for each point of ", named(points.name)));
  if (order.tensor.strides[0] == 0) {
    fail(KR_ERR_SHAPE, named(order.name), " has stride 0, so its entries overlap");
  }
}

// This is exact, and not a test of address ranges, so that the two may be columns of one matrix.
bool share_an_entry(const NamedArray& a, const NamedArray& b) {
  const int64_t stride = b.tensor.strides[0] * size_of(Dtype::Int64);
  for (int64_t row = 0; row < a.rows(); ++row) {
    const auto offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(a.address(row)) -
                                             reinterpret_cast<uintptr_t>(b.tensor.data));
    if (offset % stride == 0 && offset / stride >= 0 && offset / stride < b.rows()) return true;
  }
  return false;
}

void check(const GridRequest& request, int index_base, Poller& poller) {
  if (!std::isfinite(request.cell_size) || request.cell_size <= 0) {
    fail(KR_ERR_ARGUMENT, named("cell_size"), " is ", request.cell_size,
         " but must be positive and finite");
  }
  if (std::isnan(request.radius) || request.radius < 0) {
    fail(KR_ERR_ARGUMENT, named("radius"), " is ", request.radius, " but must be 0 or more");
  }
  check_points(request.x, index_base, poller);
  check_points(request.y, index_base, poller);
  const int64_t dim = request.x.tensor.shape[1];
  request.y.expect_shape(request.y.tensor.shape[1] == dim,
                         cat(shape_text({"N", cat(dim)}), ", like ", named("x")));
  check_order(request.order_x, request.x);
  check_order(request.order_y, request.y);
  if (share_an_entry(request.order_x, request.order_y)) {
    fail(KR_ERR_SHAPE, named("order_x"), " and ", named("order_y"), " overlap in memory");
  }
}

// Compares distances with the radius, in units of the radius so that no square overflows.
class Reach {
 public:
  // The margin also keeps the pairs that only come within the radius once a formula has rounded
  // their distance, in the points' own precision.
  explicit Reach(const GridRequest& request) : radius_(std::abs(request.radius)) {
    const bool single =
        request.x.tensor.dtype == Dtype::Float32 || request.y.tensor.dtype == Dtype::Float32;
    const double epsilon =
        single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    limit_ = 1 + 2 * epsilon * static_cast<double>(request.x.tensor.shape[1] + 8);
  }

  bool meets_part(const CellTree::Box& cell, const CellTree::Box& node) const {
    return within(cell, node.low, node.high);
  }
  bool meets_all(const CellTree::Box& cell, const CellTree::Box& node) const {
    return within(cell, node.high, node.low);
  }

 private:
  // On each axis, the gap is how far `above` lies above the cell, or `below` below it.
  bool within(const CellTree::Box& cell, std::span<const double> above,
              std::span<const double> below) const {
    double sum = 0;
    for (size_t axis = 0; axis < above.size(); ++axis) {
      const double gap = std::max(above[axis] - cell.high[axis], cell.low[axis] - below[axis]);
      if (gap > 0) sum += (gap / radius_) * (gap / radius_);
    }
    return sum <= limit_ || std::isinf(radius_);
  }

  double radius_;
  double limit_ = 1;
};

void add_neighbours(BlockList& list, const CellTree::Box& cell, const CellTree& tree,
                    const Reach& reach) {
  for (size_t node = 0; node < tree.nodes().size();) {
    const CellTree::Box box = tree.box(node);
    if (!reach.meets_part(cell, box)) {
      node = tree.after(node);
    } else if (tree.nodes()[node].cells == 1 || reach.meets_all(cell, box)) {
      list.add_interval(tree.nodes()[node].points);
      node = tree.after(node);
    } else {
      ++node;
    }
  }
}

bool same_view(const Tensor& a, const Tensor& b) {
  return a.data == b.data && a.dtype == b.dtype && a.shape == b.shape && a.strides == b.strides;
}

void write_order(const NamedArray& order, const CellTree& tree, int index_base) {
  for (int64_t row = 0; row < order.rows(); ++row) {
    const int64_t index = tree.order()[row] + index_base;
    std::memcpy(order.address(row), &index, sizeof index);
  }
}

}  // namespace

RangesSource from_grid(const GridRequest& request, int index_base, Progress& progress) {
  Poller poller(progress);
  check(request, index_base, poller);
  const CellTree x(request.x, request.cell_size, poller);
  std::optional<CellTree> other;
  const CellTree& y = same_view(request.x.tensor, request.y.tensor)
                          ? x
                          : other.emplace(request.y, request.cell_size, poller);
  const Reach reach(request);
  BlockList list;
  for (size_t node = 0; node < x.nodes().size(); ++node) {
    if (x.nodes()[node].cells > 1) continue;
    add_neighbours(list, x.box(node), y, reach);
    list.end_block(x.nodes()[node].points);
    progress.advance(1 / static_cast<double>(x.nodes()[0].cells));
  }
  RangesSource source = {
      .by_i = {std::move(list), kRangeArrayNames[0], kRangeArrayNames[2], poller},
      .sizes = std::array{request.x.rows(), request.y.rows()}};
  write_order(request.order_x, x, index_base);
  write_order(request.order_y, y, index_base);
  return source;
}

}  // namespace kr
