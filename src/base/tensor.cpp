#include "base/tensor.h"

#include <vector>

#include "base/error.h"

namespace kr {

const char* name_of(Dtype dtype) {
  switch (dtype) {
    case Dtype::Float32: return "float32";
    case Dtype::Float64: return "float64";
    case Dtype::Int8: return "int8";
    case Dtype::Int32: return "int32";
    case Dtype::Int64: return "int64";
    case Dtype::Float16: return "float16";
    case Dtype::BFloat16: return "bfloat16";
    case Dtype::UInt8: return "uint8";
    case Dtype::Int16: return "int16";
    case Dtype::UInt16: return "uint16";
    case Dtype::UInt32: return "uint32";
    case Dtype::Boolean: return "boolean";
  }
  return "an unknown dtype";
}

void refuse_dtype(Dtype dtype) { fail(KR_ERR_DTYPE, "cannot compute in ", name_of(dtype)); }

std::string device_name(DeviceId device) { return device == kCpu ? "cpu" : cat("cuda:", device); }

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(KR_ERR_LIMIT, "a size of ", a, " x ", b, " is beyond the limit of 2^63");
  }
  return product;
}

int64_t Shape::count() const {
  int64_t product = 1;
  for (int axis = 0; axis < ndim; ++axis) product = checked_product(product, extents[axis]);
  return product;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> extents(shape.ndim);
  for (int axis = 0; axis < shape.ndim; ++axis) extents[axis] = cat(shape[axis]);
  return shape_text(extents);
}

Tensor packed_tensor(Dtype dtype, const Shape& shape) {
  Tensor tensor{.dtype = dtype, .shape = shape};
  int64_t stride = 1;
  for (int axis = shape.ndim - 1; axis >= 0; --axis) {
    tensor.strides[axis] = stride;
    stride = checked_product(stride, shape[axis]);
  }
  return tensor;
}

}  // namespace kr
