#include "api/training_data.h"

#include "api/guard.h"
#include "api/plan_handle.h"
#include "solve/model/covariance.h"

namespace kr {

TrainingData::TrainingData(const kr_plan* covariance_plan, const kr_buffer* points,
                           const kr_buffer* targets, const kr_buffer* values, int64_t n_values,
                           bool parameters_may_be_absent, bool is_shard)
    : covariance(plan_of(required(covariance_plan, "kernel"))),
      x(to_tensor(*required(points, "x"), {"", "x"}, Accepts::Floats)),
      y(to_tensor(*required(targets, "y"), {"", "y"}, Accepts::Floats)) {
  solve::check_covariance(covariance);
  const int64_t dim = covariance.inputs()[0].dim;
  if (x.shape.ndim != 2 || x.shape[1] != dim || (x.shape[0] == 0 && !is_shard)) {
    fail(KR_ERR_SHAPE, named("x"), " has shape ", to_string(x.shape), " but must have shape ",
         shape_text({"N", cat(dim)}), ", with at least one point");
  }
  if (y.shape.ndim != 2 || y.shape[0] != x.shape[0] || y.shape[1] == 0) {
    const bool is_single = y.shape.ndim == 2 && y.shape[1] == 1;
    fail(KR_ERR_SHAPE, named("y"), " has shape ", to_string(y.shape), " but must have shape ",
         shape_text({cat(x.shape[0]), is_single ? "1" : "T"}),
         is_single ? ", as there are that many points" : ", with at least one target");
  }
  const auto declared = covariance.inputs().subspan(2);
  if (n_values != std::ssize(declared)) {
    fail(KR_ERR_ARGUMENT, "the kernel takes ", declared.size(),
         declared.size() == 1 ? " parameter" : " parameters", ", not ", n_values);
  }
  for (const Variable& variable : declared) {
    const kr_buffer& buffer = required(values, "parameters")[parameters.size()];
    const Shape shape{1, {variable.dim}};
    Tensor value = parameters_may_be_absent && buffer.data == nullptr
                       ? packed_tensor(x.dtype, shape)
                       : to_tensor(buffer, {"the parameter ", variable.name}, Accepts::Floats);
    given_shapes.push_back(value.shape);
    if (value.shape == Shape{1, {1}} && value.shape != shape) {
      value.shape = shape;
      value.strides[0] = 0;
    }
    solve::require_shape(value, "the parameter " + variable.name, shape);
    parameters.push_back(value);
  }
}

std::vector<Tensor> TrainingData::tensors() const {
  std::vector<Tensor> all = {x, y};
  for (const Tensor& parameter : parameters) {
    if (parameter.data != nullptr) all.push_back(parameter);
  }
  return all;
}

void TrainingData::require_finite(solve::SolverCall& call) const {
  call.require_finite(x, "x");
  call.require_finite(y, "y");
  for (size_t k = 0; k < parameters.size(); ++k) {
    if (parameters[k].data == nullptr) continue;
    call.require_finite(parameters[k], "the parameter " + covariance.inputs()[2 + k].name);
  }
}

}  // namespace kr
