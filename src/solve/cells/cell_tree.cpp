#include "solve/cells/cell_tree.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace kr::solve {
namespace {

constexpr int64_t kPolledRows = 4096;

Region empty_box() {
  Region box;
  box.lowest.fill(HUGE_VAL);
  box.highest.fill(-HUGE_VAL);
  return box;
}

void include(Region& box, const double* point, int64_t dim) {
  for (int64_t j = 0; j < dim; ++j) {
    box.lowest[j] = std::min(box.lowest[j], point[j]);
    box.highest[j] = std::max(box.highest[j], point[j]);
  }
}

// Moves the rows below the box's midpoint to the front, and counts them. It does not branch on
// them, which would be mispredicted half of the time.
int64_t partition_rows(Columns rows, const Region& box) {
  const double middle = midpoint(box);
  int64_t below = 0;
  for (int64_t i = 0; i < rows.rows; ++i) {
    const bool is_below = rows(i, box.longest_axis) < middle;
    std::swap_ranges(&rows(i, 0), &rows(i, 0) + rows.columns, &rows(below, 0));
    below += is_below ? 1 : 0;
  }
  return below;
}

}  // namespace

double midpoint(const Region& box) {
  const double low = box.lowest[box.longest_axis];
  const double high = box.highest[box.longest_axis];
  const double middle = low / 2 + high / 2;
  return middle > low ? middle : high;
}

// Midpoints, unlike medians, part clusters where they have their gaps.
CellTree::CellTree(SolverCall& call, Columns points, std::span<const double> noise,
                   const Metric& metric)
    : scales_(metric.scales), cells_(1), centroids_(dim()) {
  const auto rows = Matrix<double>::uninitialised(call.memory, points.rows, dim() + 1);
  for (int64_t i = 0; i < rows.rows; ++i) {
    std::copy_n(&points(i, 0), dim(), &rows(i, 0));
    rows(i, dim()) = 1 / for_row(noise, i);
  }
  cells_.reserve(2 * rows.rows);
  centroids_.reserve(2 * rows.rows * dim());
  std::vector<std::pair<int32_t, Columns>> waiting = {{0, rows}};
  while (!waiting.empty()) {
    const auto [cell, own] = waiting.back();
    waiting.pop_back();
    if (own.rows > kPolledRows) call.progress().poll();
    const Region box = summarise(cell, own);
    if (box.radius == 0) continue;
    cells_[cell].variation = metric.variation(cells_[cell].radius);
    const int64_t below = partition_rows(own, box);
    const auto first = static_cast<int32_t>(cells_.size());
    cells_[cell].children = first;
    cells_.resize(first + 2);
    centroids_.resize(cells_.size() * dim());
    waiting.emplace_back(first + 1, own.row_range(below, own.rows - below));
    waiting.emplace_back(first, own.row_range(0, below));
  }
  for (Cell& cell : std::views::reverse(cells_)) {
    if (cell.children != 0)
      cell.sites = cells_[cell.children].sites + cells_[cell.children + 1].sites;
  }
}

int64_t CellTree::bytes(int64_t points, int64_t dim) {
  return 2 * points * (int64_t{sizeof(Cell)} + 8 * dim);
}

// Each row is a point and then its precision.
Region CellTree::summarise(int32_t cell, Columns rows) {
  Region box = empty_box();
  std::array<double, kMostCellDim> moments{};
  double precision = 0;
  for (int64_t i = 0; i < rows.rows; ++i) {
    include(box, &rows(i, 0), dim());
    precision += rows(i, dim());
    for (int64_t j = 0; j < dim(); ++j) moments[j] += rows(i, dim()) * (rows(i, j) - rows(0, j));
  }
  measure_box(box);
  double square = 0;
  for (int64_t j = 0; j < dim(); ++j) {
    const double at = centroids_[cell * dim() + j] = rows(0, j) + moments[j] / precision;
    const double reach = scales_[j] * std::max(at - box.lowest[j], box.highest[j] - at);
    square += reach * reach;
  }
  cells_[cell].precision = precision;
  cells_[cell].radius = std::sqrt(square);
  return box;
}

void CellTree::measure_box(Region& box) const {
  double square = 0;
  double longest = 0;
  for (int64_t j = 0; j < dim(); ++j) {
    const double side = scales_[j] * (box.highest[j] - box.lowest[j]);
    square += side * side;
    if (side <= longest) continue;
    longest = side;
    box.longest_axis = j;
  }
  box.radius = std::sqrt(square) / 2;
}

Region CellTree::region_of(Columns x, std::span<const int64_t> rows) const {
  Region box = empty_box();
  for (const int64_t row : rows) include(box, &x(row, 0), dim());
  measure_box(box);
  return box;
}

double CellTree::distance(int32_t cell, const double* point) const {
  double square = 0;
  for (int64_t j = 0; j < dim(); ++j)
    square += std::pow(scales_[j] * (centroid(cell)[j] - point[j]), 2);
  return std::sqrt(square);
}

double CellTree::distance(int32_t cell, const Region& region) const {
  double square = 0;
  for (int64_t j = 0; j < dim(); ++j) {
    const double at = centroid(cell)[j];
    const double gap = scales_[j] * std::max({region.lowest[j] - at, at - region.highest[j], 0.0});
    square += gap * gap;
  }
  return std::sqrt(square);
}

}  // namespace kr::solve
