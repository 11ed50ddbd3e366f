#include "solve/algebra/solver_call.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>

#include "base/batch.h"
#include "base/error.h"
#include "device/host_copy.h"
#include "dispatch/devices.h"
#include "platform/settings.h"
#include "platform/thread_pool.h"
#include "runtime/overlap.h"
#include "runtime/run.h"
#include "runtime/sharded_run.h"

namespace kr::solve {
namespace {

constexpr int64_t kPieceBytes = int64_t{4} << 20;

bool is_cpu_alone(std::span<const DeviceId> devices) {
  return devices.size() == 1 && devices[0] == kCpu;
}

void refuse_overlap(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) {
    const auto overlaps = [&](const Tensor& other) {
      return other.data != nullptr && overlap(outputs[k], other);
    };
    if (overlaps_itself(outputs[k])) {
      fail(KR_ERR_SHAPE, "the strides of an output make its elements overlap");
    }
    if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs.first(k), overlaps)) {
      fail(KR_ERR_SHAPE, "an output overlaps another buffer in memory");
    }
  }
}

// Calls visit(position, a, b, length) for matching lines along the last axis of two host tensors,
// in row-major order.
template <class A, class B, class Visit>
void for_each_line(const Tensor& a, const Tensor& b, const Visit& visit) {
  if (a.shape.count() == 0) return;
  Shape outer = a.shape;
  const int last = std::max(outer.ndim - 1, 0);
  const int64_t length = outer.ndim == 0 ? 1 : outer[last];
  outer.ndim = last;
  BatchIndex index(outer);
  for (int64_t line = 0, lines = outer.count(); line < lines; ++line, index.next()) {
    visit(line * length, reinterpret_cast<A*>(a.data) + index.offset(a.strides),
          reinterpret_cast<B*>(b.data) + index.offset(b.strides), length);
  }
}

int64_t last_stride(const Tensor& tensor) {
  return tensor.strides[std::max(tensor.shape.ndim - 1, 0)];
}

// Whether the elements fill one run of memory, with the axes in either order.
bool is_one_run(const Tensor& tensor) {
  const auto is_packed = [&](bool backwards) {
    int64_t stride = 1;
    for (int k = 0; k < tensor.shape.ndim; ++k) {
      const int axis = backwards ? tensor.shape.ndim - 1 - k : k;
      if (tensor.shape[axis] > 1 && tensor.strides[axis] != stride) return false;
      stride *= tensor.shape[axis];
    }
    return true;
  };
  return is_packed(true) || is_packed(false);
}

// Zero times anything but a finite number is NaN. Several sums let the compiler use vectors.
template <class T>
bool are_finite(const T* values, int64_t count) {
  constexpr int64_t kSums = 128 / sizeof(T);
  std::array<T, kSums> sums{};
  int64_t at = 0;
  for (; at + kSums <= count; at += kSums) {
    for (int64_t k = 0; k < kSums; ++k) sums[k] += 0 * values[at + k];
  }
  for (; at < count; ++at) sums[0] += 0 * values[at];
  return std::ranges::count(sums, 0) == kSums;
}

// This is the quick test, which may give false for a finite tensor.
bool is_surely_finite(SolverCall& call, const Tensor& tensor) {
  if (tensor.device != kCpu || is_half(tensor.dtype) || !is_one_run(tensor)) return false;
  const int64_t count = tensor.shape.count();
  const int64_t step = kPieceBytes / size_of(tensor.dtype);
  std::atomic<bool> finite = true;
  call.parallel(ceil_div(count, step), kMaxPoolThreads, [&](int64_t piece) {
    visit_real(tensor.dtype, [&]<class T>(T) {
      const T* values = reinterpret_cast<const T*>(tensor.data) + piece * step;
      if (!are_finite(values, std::min(step, count - piece * step))) finite = false;
    });
  });
  return finite;
}

// Gives the position of the first element that is not finite, or -1.
template <class T>
int64_t find_not_finite(const Tensor& tensor, double& value) {
  int64_t found = -1;
  const int64_t stride = last_stride(tensor);
  for_each_line<T, T>(tensor, tensor, [&](int64_t position, const T* a, const T*, int64_t length) {
    for (int64_t k = 0; k < length && found < 0; ++k) {
      if (std::isfinite(a[k * stride])) continue;
      found = position + k;
      value = a[k * stride];
    }
  });
  return found;
}

}  // namespace

SolverCall::SolverCall(const Options& options, const SolverOptions& solver_options,
                       std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                       Shards* ranks)
    : solver(solver_options),
      memory(is_cpu_alone(computing_devices(options, inputs, outputs)) ? options.memory_budget : 0),
      shards(ranks),
      options_(options),
      given_accuracy_(std::exchange(options_.accuracy, 0)),
      progress_(options.progress, options.progress_data) {
  refuse_overlap(inputs, outputs);
  // Ranks that differ in the other options fall out of step, which is noticed.
  if (shards != nullptr) {
    shards->require_same("the options solve_tolerance and seed",
                         cat(solver.tolerance.value_or(-1), " ", solver.seed));
  }
  const std::span<const DeviceId> devices = computing_devices(options, inputs, outputs);
  options_.devices.assign(devices.begin(), devices.end());
  await_caller(inputs, outputs, options, progress_);
  if (options.progress == nullptr) return;
  options_.progress = forward_progress;
  options_.progress_data = this;
}

bool SolverCall::on_cpu_alone() const { return is_cpu_alone(options_.devices); }

int32_t SolverCall::forward_progress(double /*done*/, void* self) {
  try {
    static_cast<SolverCall*>(self)->progress_.poll();
    return 0;
  } catch (...) {
    return 1;
  }
}

void SolverCall::run(const Plan& plan, std::span<const Tensor> inputs, const Ranges* ranges,
                     const Tensor& output) {
  progress_.poll();
  if (memory.has_budget()) options_.memory_budget = memory.available();
  kr::run(plan, inputs, ranges, {&output, 1}, options_, &kept_);
}

void SolverCall::run_across_shards(const Plan& plan, std::span<const Tensor> inputs,
                                   const Ranges* ranges, std::span<const Tensor> outputs) {
  progress_.poll();
  if (memory.has_budget()) options_.memory_budget = memory.available();
  if (shards == nullptr) return kr::run(plan, inputs, ranges, outputs, options_, &kept_);
  run_sharded(plan, inputs, ranges, outputs, options_, *shards, &kept_);
}

SolverCall::BoundPoints::BoundPoints(SolverCall& call, int64_t serial,
                                     std::span<const Tensor> tensors)
    : kept_(call.kept_) {
  if (std::exchange(call.kept_serial_, serial) != serial) kept_.store.clear();
  // What is kept is outside any budget, and a ring passes copies of the points.
  if (call.options_.memory_budget > 0 || call.shards != nullptr) return;
  for (const Tensor& tensor : tensors) kept_.bind(tensor);
}

double SolverCall::total_over_shards(double value) const {
  sum_over_shards({&value, 1});
  return value;
}

double SolverCall::most_over_shards(double value) const {
  if (shards == nullptr) return value;
  for (const int64_t bits : shards->gather(std::bit_cast<int64_t>(value))) {
    value = std::max(value, std::bit_cast<double>(bits));
  }
  return value;
}

void SolverCall::parallel(int64_t count, int most_threads, FunctionRef<void(int64_t)> task) {
  const int threads = options_.threads > 0 ? options_.threads : threads_setting();
  parallel_for(count, std::min(threads, most_threads), false, progress_,
               [&](int64_t index, int) { task(index); });
}

void SolverCall::copy(const Tensor& to, const Tensor& from) {
  if (to.shape.count() == 0) return;
  Call call(options_, progress_);
  if (to.dtype == from.dtype) return kr::copy(call, to, from);
  const auto on_host = [&](Tensor tensor, OwnedTensor& relay) -> Tensor {
    if (tensor.device == kCpu) return tensor;
    return relay = OwnedTensor(memory, tensor.dtype, tensor.shape);
  };
  OwnedTensor relay_from;
  OwnedTensor relay_to;
  const Tensor source = on_host(from, relay_from);
  const Tensor target = on_host(to, relay_to);
  if (from.device != kCpu) kr::copy(call, source, from);
  convert_on_host(target, source);
  if (to.device != kCpu) kr::copy(call, to, target);
}

OwnedTensor SolverCall::fetch(const Tensor& from, Dtype dtype) {
  OwnedTensor copied(memory, dtype, from.shape);
  copy(copied, from);
  return copied;
}

Matrix<double> SolverCall::fetch_matrix(const Tensor& from) {
  const int64_t columns = from.shape.ndim < 2 ? 1 : from.shape[from.shape.ndim - 1];
  Matrix<double> matrix(memory, from.shape.count() / std::max<int64_t>(columns, 1), columns);
  copy(packed_on(matrix.data, from.shape), from);
  return matrix;
}

void SolverCall::for_each_row_block(const Tensor& from,
                                    FunctionRef<void(int64_t, MatrixView<double>)> visit) {
  const int64_t bytes = std::min(kPieceBytes, memory.available() / 4);
  const int64_t step = std::max<int64_t>(bytes / (8 * from.shape[1]), 1);
  for (int64_t begin = 0; begin < from.shape[0]; begin += step) {
    progress_.poll();
    visit(begin, fetch_matrix(rows_of(from, begin, std::min(step, from.shape[0] - begin))));
  }
}

std::vector<double> SolverCall::fetch_vector(const Tensor& from) {
  std::vector<double> values(from.shape.count());
  copy(packed_on(values.data(), from.shape), from);
  return values;
}

void SolverCall::store_vector(const Tensor& to, std::span<const double> values) {
  copy(to, packed_on(const_cast<double*>(values.data()), to.shape));
}

OwnedTensor SolverCall::gather(const Tensor& from, std::span<const int64_t> rows) {
  OwnedTensor gathered(memory, from.dtype, matrix_shape(std::ssize(rows), from.shape[1]));
  for (int64_t k = 0, run = 1; k < std::ssize(rows); k += run) {
    for (run = 1; k + run < std::ssize(rows) && rows[k + run] == rows[k] + run;) ++run;
    copy(rows_of(gathered, k, run), rows_of(from, rows[k], run));
  }
  return gathered;
}

// Each shard gives the rows that it holds and zeros for the rest, so their sum is exact. Integers
// take a maximum instead, as a double would round them.
OwnedTensor SolverCall::gather_over_shards(const Tensor& from, int64_t first_row,
                                           std::span<const int64_t> rows) {
  if (shards == nullptr) return gather(from, rows);
  const bool real = is_float(from.dtype);
  const OwnedTensor all(memory, real ? Dtype::Float64 : Dtype::Int64,
                        matrix_shape(std::ssize(rows), from.shape[1]));
  const std::span integers(reinterpret_cast<int64_t*>(all.data), all.shape.count());
  if (!real) std::ranges::fill(integers, INT64_MIN);
  for (int64_t k = 0; k < std::ssize(rows); ++k) {
    const int64_t row = rows[k] - first_row;
    if (row >= 0 && row < from.shape[0]) copy(rows_of(all, k, 1), rows_of(from, row, 1));
  }
  if (real) {
    sum_over_shards({reinterpret_cast<double*>(all.data), integers.size()});
  } else {
    shards->maximum(integers);
  }
  return fetch(all, from.dtype);
}

void SolverCall::require_finite(const Tensor& tensor, std::string_view what) {
  if (tensor.shape.count() == 0 || !is_float(tensor.dtype) || is_surely_finite(*this, tensor))
    return;
  int64_t passed = 0;
  for_each_piece(tensor, tensor, kPieceBytes, [&](const Tensor& piece, const Tensor&) {
    progress_.poll();
    const Dtype real = is_half(piece.dtype) ? Dtype::Float32 : piece.dtype;
    const bool in_place = piece.device == kCpu && real == piece.dtype;
    const OwnedTensor fetched = in_place ? OwnedTensor() : fetch(piece, real);
    const Tensor& values = in_place ? piece : fetched;
    double value = 0;
    const int64_t found =
        visit_real(real, [&]<class T>(T) { return find_not_finite<T>(values, value); });
    if (found >= 0) {
      const BatchIndex index(tensor.shape, passed + found);
      Shape place;
      for (int axis = 0; axis < tensor.shape.ndim; ++axis) place.push(index[axis]);
      const auto ndim = static_cast<size_t>(place.ndim);
      fail(KR_ERR_NOT_FINITE, named(what), " holds ", std::isnan(value) ? "NaN" : "an infinity",
           " at ", place_text({place.extents.data(), ndim}, {tensor.shape.extents.data(), ndim}),
           ", but a solver needs finite values");
    }
    passed += piece.shape.count();
  });
}

void SolverCall::advance_to(double done) {
  const double reached = std::max(done_, range_begin_ + range_width_ * std::min(1.0, done));
  const double share = reached - done_;
  done_ = reached;
  progress_.advance(share);
}

SolverCall::ProgressRange::ProgressRange(SolverCall& call, double begin, double end)
    : call_(call), outer_begin_(call.range_begin_), outer_width_(call.range_width_) {
  call.range_begin_ += begin * outer_width_;
  call.range_width_ *= end - begin;
}

SolverCall::OnCpu::OnCpu(SolverCall& call) : call_(call) {
  std::swap(devices_, call.options_.devices);
  std::swap(memory_budget_, call.options_.memory_budget);
}

SolverCall::OnCpu::~OnCpu() {
  std::swap(devices_, call_.options_.devices);
  call_.options_.memory_budget = memory_budget_;
}

SolverCall::Inexact::Inexact(SolverCall& call, const Leeway& leeway)
    : call_(call), prune_tolerance_(call.options_.tolerance) {
  call.options_.accuracy = leeway.accuracy;
  call.options_.tolerance = std::max(prune_tolerance_, leeway.prune_tolerance);
  call.kept_.fixed_sum = leeway.fixed_sum;
}

SolverCall::Inexact::~Inexact() {
  call_.options_.accuracy = 0;
  call_.options_.tolerance = prune_tolerance_;
  call_.kept_.fixed_sum = nullptr;
}

SolverCall::ProgressRange::~ProgressRange() {
  call_.range_begin_ = outer_begin_;
  call_.range_width_ = outer_width_;
}

}  // namespace kr::solve
