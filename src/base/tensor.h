#pragma once

// An array with its dtype, shape and strides, on any device.

#include <kreduce/kreduce.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "base/half.h"

namespace kr {

enum class Dtype : uint8_t {
  Float32,
  Float64,
  Int8,
  Int32,
  Int64,
  Float16,
  BFloat16,
  UInt8,
  Int16,
  UInt16,
  UInt32,
  Boolean
};

// Any byte but 0 is true, as in NumPy: the booleans of a Pillow image hold 255.
struct Boolean {
  uint8_t byte;

  Boolean() = default;
  explicit Boolean(float value) : byte(value != 0 ? 1 : 0) {}

  // NOLINTNEXTLINE(google-explicit-constructor): it is exact, as from bool to any number.
  operator uint8_t() const { return byte != 0 ? 1 : 0; }
};

// Whether a stored type holds whole numbers only.
template <class Stored>
constexpr bool kIsWhole = std::is_integral_v<Stored> || std::is_same_v<Stored, Boolean>;

const char* name_of(Dtype dtype);
// Throws KR_ERR_DTYPE for a dtype that has reached code which has no case for it.
[[noreturn]] void refuse_dtype(Dtype dtype);

// Calls `visit` with a zero of the dtype's C++ type, which static_cast converts to float or double.
// The compiler reports a dtype that is left out.
template <class Visit>
constexpr decltype(auto) visit_dtype(Dtype dtype, Visit&& visit) {
  switch (dtype) {
    case Dtype::Float32: return visit(float{});
    case Dtype::Float64: return visit(double{});
    case Dtype::Int8: return visit(int8_t{});
    case Dtype::Int32: return visit(int32_t{});
    case Dtype::Int64: return visit(int64_t{});
    case Dtype::Float16: return visit(Float16{});
    case Dtype::BFloat16: return visit(BFloat16{});
    case Dtype::UInt8: return visit(uint8_t{});
    case Dtype::Int16: return visit(int16_t{});
    case Dtype::UInt16: return visit(uint16_t{});
    case Dtype::UInt32: return visit(uint32_t{});
    case Dtype::Boolean: return visit(Boolean{});
  }
  refuse_dtype(dtype);
}

// The same for the dtypes that formulas are computed in. It refuses any other.
template <class Visit>
constexpr decltype(auto) visit_real(Dtype dtype, Visit&& visit) {
  return visit_dtype(dtype, [&]<class T>(T zero) -> decltype(visit(double{})) {
    if constexpr (std::is_floating_point_v<T>) {
      return visit(zero);
    } else {
      refuse_dtype(dtype);
    }
  });
}

constexpr int64_t size_of(Dtype dtype) {
  return visit_dtype(dtype, [](auto zero) { return int64_t{sizeof zero}; });
}
constexpr bool is_float(Dtype dtype) {
  return visit_dtype(dtype, []<class T>(T) { return !kIsWhole<T>; });
}
constexpr bool is_half(Dtype dtype) { return dtype == Dtype::Float16 || dtype == Dtype::BFloat16; }
// An integer that float32 holds exactly, whatever its value.
constexpr bool is_small_integer(Dtype dtype) { return !is_float(dtype) && size_of(dtype) <= 2; }

// The gap between 1 and the next number.
constexpr double epsilon_of(Dtype dtype) {
  return visit_real(dtype, []<class T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
}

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

// For messages: "[4, 3]" once it is worded for C (base/wording.h).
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
