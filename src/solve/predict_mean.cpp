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
  const Tensor& points = model.array("points");
  const Tensor& weights = model.array("weights");
  Matrix<double> offsets;
  Matrix<double> scales;
  if (model.find("target_mean") != nullptr) {
    offsets = call.fetch_matrix(model.array("target_mean"));
    scales = call.fetch_matrix(model.array("target_scale"));
  }
  const int64_t count = x.shape[0];
  const int64_t affordable = call.memory.available() / (32 * weights.shape[1]);
  const int64_t wanted = std::clamp<int64_t>(kPredictedPairs / points.shape[0], 1 << 16, 1 << 20);
  const int64_t step = std::clamp<int64_t>(affordable, 1, wanted);
  for (int64_t begin = 0; begin < count; begin += step) {
    const int64_t rows = std::min(step, count - begin);
    const Tensor part = rows_of(mean, begin, rows);
    kernel.product(rows_of(x, begin, rows), points, weights, part);
    if (offsets.rows > 0) {
      const Matrix<double> values = call.fetch_matrix(part);
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t t = 0; t < values.columns; ++t) {
          values(i, t) = offsets(t, 0) + scales(t, 0) * values(i, t);
        }
      }
      call.copy(part, values.tensor());
    }
    call.advance_to(static_cast<double>(begin + rows) / static_cast<double>(count));
  }
}

}  // namespace kr::solve
