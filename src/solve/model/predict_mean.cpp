#include "solve/model/predict_mean.h"

#include <algorithm>
#include <cmath>

#include "runtime/run.h"
#include "solve/algebra/far_sums.h"
#include "solve/model/covariance.h"

namespace kr::solve {
namespace {

// Rows go in blocks of about this many pairs, which bounds memory and lets progress move.
constexpr int64_t kPredictedPairs = int64_t{1} << 30;

// The far field's error, relative to the means at the model's points. Weights are solved to 1e-6.
constexpr double kFarError = 1e-9;
// The far field pays for the model's points anew in each block.
constexpr int64_t kMostFarRows = int64_t{1} << 21;

void add_trend(SolverCall& call, const Model& model, const Tensor& x, MatrixView<double> means) {
  const std::vector<double> trend = model.values("trend");
  const std::vector<double> origin = model.values("trend_origin");
  call.for_each_row_block(x, [&](int64_t first, MatrixView<double> points) {
    for (int64_t i = 0; i < points.rows; ++i) {
      for (int64_t t = 0; t < means.columns; ++t) {
        double value = trend[t];
        for (int64_t j = 0; j < std::ssize(origin); ++j) {
          value += (points(i, j) - origin[j]) * trend[(1 + j) * means.columns + t];
        }
        means(first + i, t) += value;
      }
    }
  });
}

// Multiplies the weights by the covariance of some points with the model's. The model's side is
// bound, unless a budget calls for its memory back.
class ModelProduct {
 public:
  ModelProduct(SolverCall& call, const Model& model, const PointFrame& frame)
      : call_(call),
        covariance_(call, model.plans()),
        kept_(call.options().memory_budget > 0 ? nullptr : &model.bound().kept),
        points_(model.array("points")),
        weights_(model.array("weights")) {
    covariance_.set_parameters(model.parameters());
    if (kept_ == nullptr) {
      points_ = placed_ = frame.place(call, points_);
      if (frame.dtype == weights_.dtype) return;
      wide_weights_ = model.whole_weights();
      weights_ = viewed(wide_weights_, weights_.shape);
      return;
    }
    if (frame.changes(points_)) {
      const BoundModel::Widened& wide = model.bound().widened.get([&] {
        return BoundModel::Widened{call.fetch_vector(frame.place(call, points_)),
                                   model.whole_weights()};
      });
      points_ = viewed(wide.points, points_.shape);
      weights_ = viewed(wide.weights, weights_.shape);
    }
    kept_->bind(points_);
    kept_->bind(weights_);
  }

  void operator()(const Tensor& x, const Tensor& out) {
    call_.progress().poll();
    if (kept_ == nullptr) return covariance_.product(x, points_, weights_, out);
    std::vector<Tensor> inputs = covariance_.inputs(x, points_);
    inputs.push_back(weights_);
    run(covariance_.product_plan(weights_.shape[1]), inputs, nullptr, {&out, 1}, call_.options(),
        kept_);
  }

  // Does so by the far field, in float64.
  void by_far_field(const Tensor& x, const Tensor& out) {
    std::vector<Tensor> inputs = covariance_.inputs(x, points_);
    inputs.push_back(weights_);
    std::vector<Tensor> typical = inputs;
    typical[0] = points_;
    sum_by_far_field(call_, covariance_.product_plan(weights_.shape[1]), inputs, std::move(typical),
                     kFarError, out);
  }

 private:
  static Tensor viewed(const std::vector<double>& values, const Shape& shape) {
    Tensor tensor = packed_tensor(Dtype::Float64, shape);
    tensor.data = reinterpret_cast<std::byte*>(const_cast<double*>(values.data()));
    return tensor;
  }

  SolverCall& call_;
  Covariance covariance_;
  Kept* kept_;
  Tensor points_, weights_;
  OwnedTensor placed_;
  std::vector<double> wide_weights_;
};

}  // namespace

bool far_field_pays(SolverCall& call, const Model& model, int64_t rows, int64_t targets) {
  constexpr double kBoxExcess = 4;
  const Tensor& points = model.array("points");
  const int64_t bytes_per_point = 200 + 100 * targets;
  if (call.memory.available() / points.shape[0] < bytes_per_point) return false;
  const double share =
      far_share_of_sum(call, model.plans().product(targets), rows, points.shape[0]);
  if (share > 0.5) return false;
  const OwnedTensor x = call.fetch(some_rows(points, 17), Dtype::Float64);
  const OwnedTensor y = call.fetch(some_rows(points, 4096), Dtype::Float64);
  const Matrix<double> entries(call.memory, x.shape[0], y.shape[0]);
  Covariance covariance(call, model.plans());
  covariance.set_parameters(model.parameters());
  covariance.block(x, y, entries.tensor());
  const double least = kLostInRounding * std::ranges::max(entries.elements());
  const auto counted = std::ranges::count_if(entries.elements(),
                                             [&](double entry) { return std::abs(entry) > least; });
  return 2 * share * static_cast<double>(entries.elements().size()) <
         kBoxExcess * static_cast<double>(counted);
}

void predict_mean(SolverCall& call, const Model& model, PointFrame frame, const Tensor& x,
                  const Tensor& mean) {
  const Tensor& points = model.array("points");
  const int64_t targets = model.array("weights").shape[1];
  const int64_t count = x.shape[0];
  const auto affordable_rows = [&](bool places) {
    return std::max<int64_t>(
        call.memory.available() / (32 * (targets + (places ? points.shape[1] : 0))), 1);
  };
  const bool is_process = model.kind() == ModelKind::GaussianProcess && count > 0;
  const bool prunes =
      is_process &&
      static_cast<double>(count) * static_cast<double>(points.shape[0]) >= kLeastPairsToSkip;
  // Its own arrays take several times what a block does.
  const int64_t far_blocks = ceil_div(count, std::min(affordable_rows(true) / 8 + 1, kMostFarRows));
  const bool is_far =
      is_process && far_field_pays(call, model, ceil_div(count, far_blocks), targets);
  if (is_far) frame.dtype = Dtype::Float64;

  ModelProduct product(call, model, frame);
  const bool widened = frame.dtype != model.array("weights").dtype;
  const std::vector<double> offsets = model.values("target_mean");
  const std::vector<double> scales = model.values("target_scale");
  const bool has_trend = model.find("trend") != nullptr;

  const int64_t wanted = std::clamp<int64_t>(kPredictedPairs / points.shape[0], 1 << 16, 1 << 20);
  const int64_t step =
      is_far ? ceil_div(count, far_blocks) : std::min(affordable_rows(frame.changes(x)), wanted);
  const auto multiply = [&](const Tensor& at, const Tensor& out) {
    if (is_far) return product.by_far_field(at, out);
    const SolverCall::Inexact inexact(call, {.prune_tolerance = prunes ? kLostInRounding : 0});
    product(at, out);
  };
  for (int64_t begin = 0; begin < count; begin += step) {
    const int64_t rows = std::min(step, count - begin);
    const Tensor part = rows_of(mean, begin, rows);
    const OwnedTensor at = frame.place(call, rows_of(x, begin, rows));
    Matrix<double> values;
    if (widened) {
      values = Matrix<double>(call.memory, rows, targets);
      multiply(at, values.tensor());
    } else {
      multiply(at, part);
      if (!offsets.empty() || has_trend) values = call.fetch_matrix(part);
    }
    for (int64_t i = 0; i < values.rows; ++i) {
      for (int64_t t = 0; t < std::ssize(offsets); ++t) {
        values(i, t) = offsets[t] + scales[t] * values(i, t);
      }
    }
    if (has_trend) add_trend(call, model, rows_of(x, begin, rows), values);
    if (values.rows > 0) call.copy(part, values.tensor());
    call.advance_to(static_cast<double>(begin + rows) / static_cast<double>(count));
  }
}

}  // namespace kr::solve
