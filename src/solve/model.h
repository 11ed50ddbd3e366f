#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "plan/plan.h"

namespace kr {

enum class ModelKind : uint8_t { GaussianProcess, Nystrom };

// "gp", "nystrom"
const char* name_of(ModelKind kind);

// A fitted model: a kernel, and packed host arrays of one float type.
//
//   points [m, D], weights [m, T]   a prediction is the sum over j of k(x, points[j]) weights[j]
//   weights_remainder [m, T]        if float32 cannot sum the weights: added to them in float64
//   parameter.NAME [dim]            for each parameter of the kernel
//   noise [1] or [m]                of a Gaussian process
//   target_mean, target_scale [T]   if the targets were standardised: mean + scale * prediction
class Model {
 public:
  struct Array {
    std::string name;
    Tensor tensor;
    std::unique_ptr<std::byte[]> memory;
  };

  Model(ModelKind kind, Recipe kernel)
      : kind_(kind), kernel_(std::make_unique<Plan>(std::move(kernel))) {}

  // A new array, for the caller to fill.
  Tensor add(std::string name, Dtype dtype, const Shape& shape);
  // A copy of a host tensor.
  void add(std::string name, const Tensor& values);
  // Copies of host tensors, one for each parameter of the kernel.
  void add_parameters(std::span<const Tensor> values);

  ModelKind kind() const { return kind_; }
  const Plan& kernel() const { return *kernel_; }
  std::span<const Array> arrays() const { return arrays_; }

  // Null if there is none.
  const Tensor* find(std::string_view name) const;
  // Throws KR_ERR_FORMAT if there is none.
  const Tensor& array(std::string_view name) const;
  // In the order of the kernel's inputs.
  std::vector<Tensor> parameters() const;

 private:
  ModelKind kind_;
  std::unique_ptr<Plan> kernel_;  // a plan cannot move
  std::vector<Array> arrays_;
};

}  // namespace kr
