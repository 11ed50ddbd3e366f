#include "solve/predict_mean.h"

#include <algorithm>

#include "solve/kernel.h"

namespace kr::solve {
namespace {

// Rows go in stretches of about this many pairs, which bounds memory and lets progress move.
constexpr int64_t kPredictedPairs = int64_t{1} << 30;

}  // namespace

void predict_mean(SolverCall& call, const Model& model, const Tensor& x, const Tensor& mean) {
  Kernel kernel(call, model.kernel());
  kernel.set_parameters(model.parameters());
  Tensor points = model.array("points");
  Tensor weights = model.array("weights");
  const Tensor* remainder = model.find("weights_remainder");
  OwnedTensor wide_points;
  Matrix<double> wide_weights;
  if (remainder != nullptr) {
    wide_weights = call.fetch_matrix(weights);
    const Matrix<double> rest = call.fetch_matrix(*remainder);
    for (int64_t k = 0; k < weights.shape.count(); ++k) wide_weights.data[k] += rest.data[k];
    weights = wide_weights.tensor();
    points = wide_points = call.fetch(points, Dtype::Float64);
  }
  Matrix<double> offsets;
  Matrix<double> scales;
  if (model.find("target_mean") != nullptr) {
    offsets = call.fetch_matrix(model.array("target_mean"));
    scales = call.fetch_matrix(model.array("target_scale"));
  }
  const int64_t count = x.shape[0];
  const int64_t staged = weights.shape[1] + (remainder == nullptr ? 0 : points.shape[1]);
  const int64_t affordable = call.memory.available() / (32 * staged);
  const int64_t wanted = std::clamp<int64_t>(kPredictedPairs / points.shape[0], 1 << 16, 1 << 20);
  const int64_t step = std::clamp<int64_t>(affordable, 1, wanted);
  for (int64_t begin = 0; begin < count; begin += step) {
    const int64_t rows = std::min(step, count - begin);
    const Tensor part = rows_of(mean, begin, rows);
    const Tensor at = rows_of(x, begin, rows);
    Matrix<double> values;
    if (remainder == nullptr) {
      kernel.product(at, points, weights, part);
      if (offsets.rows > 0) values = call.fetch_matrix(part);
    } else {
      values = Matrix<double>(call.memory, rows, weights.shape[1]);
      kernel.product(call.fetch(at, Dtype::Float64), points, weights, values.tensor());
    }
    for (int64_t i = 0; i < values.rows; ++i) {
      for (int64_t t = 0; t < offsets.rows; ++t) {
        values(i, t) = offsets(t, 0) + scales(t, 0) * values(i, t);
      }
    }
    if (values.rows > 0) call.copy(part, values.tensor());
    call.advance_to(static_cast<double>(begin + rows) / static_cast<double>(count));
  }
}

}  // namespace kr::solve
