#include "solve/vecchia/entries.h"

#include <algorithm>
#include <numeric>

#include "platform/settings.h"
#include "solve/algebra/derived_plan.h"
#include "solve/algebra/spread_rows.h"

namespace kr::solve {
namespace {

constexpr int64_t kGatheredWords = 8192;

bool is_per_point(const Variable& input) {
  return input.category == Category::I || input.category == Category::J;
}

}  // namespace

Entries::Entries(SolverCall& call, const Plan& dense, std::span<const Tensor> inputs)
    : call_(call), dense_(dense) {
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Variable& variable = dense.inputs()[k];
    const Tensor& input = inputs[k];
    const Tensor wanted = packed_tensor(
        variable.integer && !is_float(input.dtype) ? Dtype::Int64 : Dtype::Float64, input.shape);
    if (is_per_point(variable)) size_ = input.shape[0];
    if (variable.category == Category::Unused) {
      inputs_.emplace_back(wanted);
    } else if (input.device == kCpu && input.dtype == wanted.dtype &&
               std::equal(input.strides.begin(), input.strides.begin() + input.shape.ndim,
                          wanted.strides.begin())) {
      inputs_.emplace_back(input);
    } else {
      inputs_.push_back(call.fetch(input, wanted.dtype));
    }
  }
}

OwnedTensor Entries::copy_rows(const Tensor& from, Points rows) const {
  const int64_t dim = from.shape.count() / size_;
  const int64_t count = std::ssize(rows);
  OwnedTensor to = OwnedTensor::uninitialised(call_.memory, from.dtype, matrix_shape(count, dim));
  const int64_t step = ceil_div(kGatheredWords, dim);
  call_.parallel(ceil_div(count, step), kMaxPoolThreads, [&](int64_t piece) {
    for (int64_t k = piece * step; k < std::min(count, (piece + 1) * step); ++k) {
      std::copy_n(from.data + 8 * dim * rows[k], 8 * dim, to.data + 8 * dim * k);
    }
  });
  return to;
}

Entries::Gathered Entries::gather(Points rows, Points columns) const {
  Gathered gathered{{inputs_.begin(), inputs_.end()}, {}};
  const bool is_square = rows.data() == columns.data() && rows.size() == columns.size();
  for (size_t k = 0; k < inputs_.size(); ++k) {
    const Variable& variable = dense_.inputs()[k];
    if (!is_per_point(variable)) continue;
    size_t twin = 0;
    while (twin < k &&
           !(is_per_point(dense_.inputs()[twin]) && inputs_[twin].data == inputs_[k].data &&
             inputs_[twin].shape == inputs_[k].shape)) {
      ++twin;
    }
    gathered.inputs[k] = is_square && twin < k
                             ? gathered.inputs[twin]
                             : gathered.copies.emplace_back(copy_rows(
                                   inputs_[k], variable.category == Category::I ? rows : columns));
  }
  return gathered;
}

Entries::Gathered Entries::gather_blocks(Points members, int64_t side) const {
  Gathered batch = gather(members, members);
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (!is_per_point(dense_.inputs()[k])) continue;
    Tensor& input = batch.inputs[k];
    const int64_t dim = input.shape[1];
    input.shape = {3, {std::ssize(members) / side, side, dim}};
    input.strides = {side * dim, dim, 1};
  }
  return batch;
}

void Entries::run(const Plan& plan, std::span<const Tensor> inputs, const Tensor& out) const {
  const SolverCall::OnCpu on_cpu(call_);
  call_.run(plan, inputs, nullptr, out);
}

void Entries::rectangle(Points rows, Points columns, Columns out) const {
  run(dense_, gather(rows, columns).inputs, with_unit_axis(out.tensor()));
}

void Entries::blocks(const Gathered& batch, int64_t count, int64_t side, double* out) const {
  run(dense_, batch.inputs, packed_on(out, {4, {count, side, side, 1}}));
}

std::vector<double> Entries::diagonal(Points points) const {
  std::vector<double> values(points.size());
  blocks(gather_blocks(points, 1), std::ssize(points), 1, values.data());
  return values;
}

std::vector<Point> all_points(int64_t count) {
  std::vector<Point> points(count);
  std::iota(points.begin(), points.end(), 0);
  return points;
}

std::vector<Point> spread_points(Points points, int64_t count) {
  std::vector<Point> drawn;
  for (const int64_t place : spread_rows(std::ssize(points), count)) drawn.push_back(points[place]);
  return drawn;
}

}  // namespace kr::solve
