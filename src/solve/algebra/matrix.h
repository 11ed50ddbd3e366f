#pragma once

// The host matrices and tensors that solvers compute with, as views and as owners.

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/tensor.h"
#include "solve/algebra/host_memory.h"

namespace kr::solve {

template <class T>
constexpr Dtype kDtypeOf = std::is_same_v<T, float> ? Dtype::Float32 : Dtype::Float64;

inline void round_to(Dtype dtype, std::span<double> values) {
  visit_real(dtype, [&]<class T>(T) {
    for (double& value : values) value = static_cast<T>(value);
  });
}

// Gives a row's entry in a list that has one value for all rows, or one for each: a noise or a
// ridge.
template <class Values>
auto& for_row(Values&& values, int64_t row) {
  return values[values.size() == 1 ? 0 : row];
}

inline Shape matrix_shape(int64_t rows, int64_t columns) { return {2, {rows, columns}}; }

// Views packed float64 elements on the host.
inline Tensor packed_on(double* data, const Shape& shape) {
  Tensor tensor = packed_tensor(Dtype::Float64, shape);
  tensor.data = reinterpret_cast<std::byte*>(data);
  return tensor;
}

// Throws KR_ERR_SHAPE unless the tensor called `name` has this shape.
inline void require_shape(const Tensor& tensor, std::string_view name, const Shape& shape) {
  if (tensor.shape == shape) return;
  fail(KR_ERR_SHAPE, named(name), " has shape ", to_string(tensor.shape), " but must have shape ",
       to_string(shape));
}

// Gives a view of some rows of a tensor on any device.
inline Tensor rows_of(Tensor tensor, int64_t begin, int64_t count) {
  if (count > 0) tensor.data += begin * tensor.strides[0] * size_of(tensor.dtype);
  tensor.shape.extents[0] = count;
  return tensor;
}

// Borrowed host memory of float or double. One of the two strides is 1.
template <class T>
struct MatrixView {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  // Only a packed matrix may be asked for this.
  std::span<T> elements() const { return {data, static_cast<size_t>(rows * columns)}; }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  MatrixView block(int64_t row, int64_t column, int64_t n_rows, int64_t n_columns) const {
    return {data + row * row_stride + column * column_stride, n_rows, n_columns, row_stride,
            column_stride};
  }
  MatrixView row_range(int64_t begin, int64_t count) const {
    return block(begin, 0, count, columns);
  }
  MatrixView column_range(int64_t begin, int64_t count) const {
    return block(0, begin, rows, count);
  }
  Tensor tensor() const {
    return {reinterpret_cast<std::byte*>(data),
            kDtypeOf<T>,
            matrix_shape(rows, columns),
            {row_stride, column_stride}};
  }
};

using Columns = MatrixView<double>;

// A row-major matrix that owns its memory, which is zero at first. It converts to a view of itself.
template <class T>
class Matrix : public MatrixView<T> {
 public:
  Matrix() = default;
  Matrix(HostMemory& memory, int64_t rows, int64_t columns)
      : Matrix(memory.allocate(bytes(rows, columns)), rows, columns) {}

  // This is for a matrix that will be written in full.
  static Matrix uninitialised(HostMemory& memory, int64_t rows, int64_t columns) {
    return {memory.allocate_uninitialised(bytes(rows, columns)), rows, columns};
  }

 private:
  Matrix(HostMemory::Block block, int64_t rows, int64_t columns)
      : MatrixView<T>{reinterpret_cast<T*>(block.get()), rows, columns, columns, 1},
        block_(std::move(block)) {}

  static int64_t bytes(int64_t rows, int64_t columns) {
    return checked_product(checked_product(rows, columns), sizeof(T));
  }

  HostMemory::Block block_;
};

// A packed host tensor that owns its memory, and whose dtype is known only at run time.
class OwnedTensor : public Tensor {
 public:
  OwnedTensor() = default;
  // Borrows the memory instead, for callers that only sometimes need a copy.
  explicit OwnedTensor(const Tensor& borrowed) : Tensor(borrowed) {}
  OwnedTensor(HostMemory& memory, Dtype type, const Shape& extents)
      : Tensor(packed_tensor(type, extents)),
        block_(memory.allocate(checked_product(extents.count(), size_of(type)))) {
    data = block_.get();
  }

  static OwnedTensor uninitialised(HostMemory& memory, Dtype type, const Shape& extents) {
    OwnedTensor made(packed_tensor(type, extents));
    made.block_ = memory.allocate_uninitialised(checked_product(extents.count(), size_of(type)));
    made.data = made.block_.get();
    return made;
  }

 private:
  HostMemory::Block block_;
};

}  // namespace kr::solve
