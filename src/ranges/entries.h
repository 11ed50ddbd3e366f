#pragma once

// Reads the entries of the user's range arrays, and names them in error messages.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/poller.h"
#include "base/tensor.h"
#include "device/pattern.h"

namespace kr {

// One of the user's arrays, under the name that the header gives it.
struct NamedArray {
  const char* name = "";
  Tensor tensor;

  int64_t rows() const { return tensor.shape[0]; }
  // `column` is 0 for an array of one dimension.
  std::byte* address(int64_t row, int64_t column = 0) const {
    const int64_t offset = row * tensor.strides[0] + column * tensor.strides[1];
    return tensor.data + offset * size_of(tensor.dtype);
  }
  int64_t integer(int64_t row, int64_t column = 0) const;
  double real(int64_t row, int64_t column) const;

  // Throws KR_ERR_SHAPE unless `holds`. `wanted` begins with the shape_text that it should have.
  void expect_shape(bool holds, std::string_view wanted) const;
};

// Returns text such as "slices_i[3]". `index` is counted from 0.
std::string element_name(const char* array, int64_t index, int index_base);

// One interval of the user's, remembered for a message.
struct NamedInterval {
  const char* array = "";
  int64_t index = 0;
  Interval interval;
};

// Returns text such as "ranges_i[3] = [4, 9)", which in base 1 is "ranges_i[4] = [5, 9]".
std::string to_string(const NamedInterval& entry, int index_base);

// Reads an array [count, 2] and refuses intervals that are reversed or start too early.
std::vector<Interval> read_intervals(const NamedArray& array, int index_base, Poller& poller);

// Returns the interval that ends last, or one that ends at 0 if the list is empty.
NamedInterval farthest(const char* array, std::span<const Interval> intervals);

// Returns two intervals that share an index, if there are any.
std::optional<std::array<NamedInterval, 2>> find_overlap(const char* array,
                                                         std::span<const Interval> intervals,
                                                         Poller& poller);

}  // namespace kr
