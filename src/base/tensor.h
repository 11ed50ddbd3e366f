#pragma once

#include <kreduce/kreduce.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace kr {

enum class Dtype : uint8_t { Float32, Float64, Int8, Int32, Int64 };

constexpr int64_t size_of(Dtype dtype) {
  if (dtype == Dtype::Int8) return 1;
  return dtype == Dtype::Float32 || dtype == Dtype::Int32 ? 4 : 8;
}
constexpr bool is_float(Dtype dtype) { return dtype == Dtype::Float32 || dtype == Dtype::Float64; }
const char* name_of(Dtype dtype);

// The number of a CUDA device, or the CPU.
using DeviceId = int32_t;
constexpr DeviceId kCpu = -1;
// "cpu", "cuda:0"
std::string device_name(DeviceId device);

using Extents = std::array<int64_t, KR_MAX_NDIM>;

struct Shape {
  int ndim = 0;
  Extents extents{};

  void push(int64_t extent) { extents[ndim++] = extent; }
  int64_t operator[](int axis) const { return extents[axis]; }
  // Throws KR_ERR_LIMIT when the product does not fit in 63 bits.
  int64_t count() const;
  bool operator==(const Shape&) const = default;
};

// "[4, 3]"
std::string to_string(const Shape& shape);

// A checked kr_buffer: aligned, with explicit strides in elements, and offsets that cannot
// overflow.
struct Tensor {
  std::byte* data = nullptr;
  Dtype dtype = Dtype::Float32;
  Shape shape;
  Extents strides{};
  DeviceId device = kCpu;
};

// Row-major, without memory.
Tensor packed_tensor(Dtype dtype, const Shape& shape);

// a * b for sizes, or KR_ERR_LIMIT.
int64_t checked_product(int64_t a, int64_t b);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace kr
