#include "runtime/totals.h"

#include "base/batch.h"
#include "runtime/host_array.h"

namespace kr {
namespace {

constexpr int64_t kElementsPerPoll = 1 << 16;

template <class T>
void round_as(const Tensor& output, const double* totals, Progress& progress) {
  BatchIndex place(output.shape);
  for (int64_t k = 0, count = output.shape.count(); k < count; ++k, place.next()) {
    reinterpret_cast<T*>(output.data)[place.offset(output.strides)] = static_cast<T>(totals[k]);
    if (k % kElementsPerPoll == 0) progress.poll();
  }
}

template <class T>
void add_batches(Call& call, const Tensor& totals, const Tensor& full, int element_ndim) {
  Extents strides{};
  for (int axis = 0; axis < totals.shape.ndim - element_ndim; ++axis) {
    strides[axis] = totals.shape[axis] == 1 ? 0 : totals.strides[axis];
  }
  const int64_t batches = call.sizes.batch.count();
  const int64_t size = batches == 0 ? 0 : full.shape.count() / batches;
  const T* from = reinterpret_cast<const T*>(full.data);
  BatchIndex batch(call.sizes.batch);
  for (int64_t done = 0; done < batches * size; batch.next()) {
    double* to = reinterpret_cast<double*>(totals.data) + batch.offset(strides);
    for (int64_t k = 0; k < size; ++k, ++done) {
      to[k] += from[done];
      if (done % kElementsPerPoll == 0) call.progress.poll();
    }
  }
}

}  // namespace

void round_into(Call& call, const Tensor& output, const Tensor& totals) {
  if (call.mode == Mode::Rehearse) return;
  const HostArray rounded(output);
  const auto round = output.dtype == Dtype::Float32 ? round_as<float> : round_as<double>;
  round(rounded.tensor(), reinterpret_cast<const double*>(totals.data), call.progress);
  rounded.store(call.options, call.progress);
}

void sum_over_batches(Call& call, const Tensor& output, const Tensor& full, int element_ndim) {
  const Tensor totals = call.allocate(Dtype::Float64, output.shape);
  const auto add = full.dtype == Dtype::Float32 ? add_batches<float> : add_batches<double>;
  if (call.mode == Mode::Run) add(call, totals, call.on_host(full), element_ndim);
  round_into(call, output, totals);
}

}  // namespace kr
