#pragma once

// The shapes of one call: what the inputs say about batches, M and N, and what follows from that.

#include <span>

#include "base/tensor.h"
#include "device/device.h"
#include "plan/plan.h"

namespace kr {

struct Sizes {
  Dtype dtype = Dtype::Float64;
  Shape batch;
  int64_t m = 1;
  int64_t n = 1;

  int64_t count(Category category) const { return category == Category::J ? n : m; }
};

// Checks the inputs against the plan and each other.
Sizes infer_sizes(const Plan& plan, std::span<const Tensor> inputs);

// The shape of an array within one batch element.
Shape element_shape(const Program& program, const Sizes& sizes, ArrayId array);

// The batch shape of a checked input.
Shape batch_shape(const Program& program, ArrayId array, const Tensor& input);

Shape joined(Shape batch, const Shape& element);

// An array of the program on its memory. Strides count elements, and are 0 where it does not vary.
struct View {
  std::byte* data = nullptr;
  Extents batch_strides{};
  int64_t i_stride = 0;
  int64_t j_stride = 0;
  int64_t rank_stride = 0;  // between the k terms of a selection
  int64_t component_stride = 0;
  DeviceId device = kCpu;
};

View view_of(const Program& program, ArrayId array, const Tensor& tensor);

}  // namespace kr
