#include "runtime/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace kr {
namespace {

// Addresses from `first`, `length` bytes long.
struct Span {
  uint64_t first;
  uint64_t length;
};

// What the tensor covers along the axes whose stride in bytes is not a multiple of `period`
// (along all, for 0). Modulo the period, that is all that it covers.
Span span_of(const Tensor& tensor, uint64_t period) {
  const int64_t size = size_of(tensor.dtype);
  Span span{reinterpret_cast<uintptr_t>(tensor.data), static_cast<uint64_t>(size)};
  for (int axis = 0; axis < tensor.shape.ndim; ++axis) {
    if (tensor.shape[axis] == 1) continue;
    const auto stride = static_cast<uint64_t>(std::abs(tensor.strides[axis]) * size);
    if (period != 0 && stride % period == 0) continue;
    const uint64_t reach = stride * static_cast<uint64_t>(tensor.shape[axis] - 1);
    if (tensor.strides[axis] < 0) span.first -= reach;
    span.length += reach;
  }
  return span;
}

bool is_empty(const Tensor& tensor) {
  const auto extents = std::span(tensor.shape.extents).first(tensor.shape.ndim);
  return std::ranges::find(extents, 0) != extents.end();
}

// Whether the two take turns in memory, repeating at one of the strides of `a`.
bool interleaved(const Tensor& a, const Tensor& b) {
  for (int axis = 0; axis < a.shape.ndim; ++axis) {
    if (a.shape[axis] == 1 || a.strides[axis] == 0) continue;
    const auto period = static_cast<uint64_t>(std::abs(a.strides[axis]) * size_of(a.dtype));
    const Span first = span_of(a, period);
    const Span second = span_of(b, period);
    const uint64_t gap = (second.first % period + period - first.first % period) % period;
    if (gap >= first.length && gap + second.length <= period) return true;
  }
  return false;
}

}  // namespace

bool overlaps_itself(const Tensor& tensor) {
  if (is_empty(tensor)) return false;
  // Each axis must step over all that the axes with smaller strides cover.
  for (int axis = 0; axis < tensor.shape.ndim; ++axis) {
    if (tensor.shape[axis] == 1) continue;
    const int64_t stride = std::abs(tensor.strides[axis]);
    int64_t covered = 0;
    for (int other = 0; other < tensor.shape.ndim; ++other) {
      if (other == axis || tensor.shape[other] == 1) continue;
      const int64_t smaller = std::abs(tensor.strides[other]);
      if (smaller <= stride) covered += smaller * (tensor.shape[other] - 1);
    }
    if (stride <= covered) return true;
  }
  return false;
}

bool overlap(const Tensor& a, const Tensor& b) {
  if (is_empty(a) || is_empty(b)) return false;
  const Span first = span_of(a, 0);
  const Span second = span_of(b, 0);
  if (first.first >= second.first + second.length) return false;
  if (second.first >= first.first + first.length) return false;
  return !interleaved(a, b) && !interleaved(b, a);
}

}  // namespace kr
