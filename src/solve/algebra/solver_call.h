#pragma once

// What all the code of one solver's call shares.

#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/progress.h"
#include "device/options.h"
#include "plan/plan.h"
#include "ranges/ranges.h"
#include "runtime/kept.h"
#include "runtime/shards.h"
#include "solve/algebra/matrix.h"
#include "solve/algebra/solver_options.h"

namespace kr::solve {

// Holds the options, memory, threads and progress of a call.
class SolverCall {
 public:
  // Waits for the caller's streams. If the options name no device, the GPU that holds one of the
  // buffers computes, or else the CPU. Outputs must overlap nothing.
  SolverCall(const Options& options, const SolverOptions& solver_options,
             std::span<const Tensor> inputs, std::span<const Tensor> outputs,
             Shards* ranks = nullptr);
  SolverCall(const SolverCall&) = delete;
  SolverCall& operator=(const SolverCall&) = delete;

  const Options& options() const { return options_; }
  bool on_cpu_alone() const;
  Progress& progress() { return progress_; }

  // Runs a plan on the call's devices, under what is left of its budget.
  void run(const Plan& plan, std::span<const Tensor> inputs, const Ranges* ranges,
           const Tensor& output);

  // Runs a plan over the rows and columns of all shards.
  void run_across_shards(const Plan& plan, std::span<const Tensor> inputs, const Ranges* ranges,
                         std::span<const Tensor> outputs);

  // Calls task(index) for each index below `count`, on at most `most_threads` of the call's
  // threads.
  void parallel(int64_t count, int most_threads, FunctionRef<void(int64_t)> task);

  // Copies between float tensors of one shape, of any dtypes and on any devices.
  void copy(const Tensor& to, const Tensor& from);
  // Makes a packed copy on the host.
  OwnedTensor fetch(const Tensor& from, Dtype dtype);
  // Makes such a copy as a matrix. The last axis gives the columns, and a vector is one column.
  Matrix<double> fetch_matrix(const Tensor& from);
  // Calls visit(first row, rows) for blocks of rows of a matrix, each copied to float64.
  void for_each_row_block(const Tensor& from, FunctionRef<void(int64_t, MatrixView<double>)> visit);
  // These read and write the elements of a small tensor, in row-major order.
  std::vector<double> fetch_vector(const Tensor& from);
  void store_vector(const Tensor& to, std::span<const double> values);
  // Copies the rows of a matrix that have these numbers.
  OwnedTensor gather(const Tensor& from, std::span<const int64_t> rows);
  // Does so where the numbers count over all shards, and this shard begins at `first_row`.
  OwnedTensor gather_over_shards(const Tensor& from, int64_t first_row,
                                 std::span<const int64_t> rows);

  // Throws KR_ERR_NOT_FINITE, naming the first such element of `what`.
  void require_finite(const Tensor& tensor, std::string_view what);

  // Reports how much of the current ProgressRange is done, from 0 to 1. Throws KR_ERR_CANCELLED.
  void advance_to(double done);

  // While it lives, advance_to covers only this share of the enclosing range.
  class ProgressRange {
   public:
    ProgressRange(SolverCall& call, double begin, double end);
    // Covers one of `count` equal shares.
    ProgressRange(SolverCall& call, int64_t index, int64_t count)
        : ProgressRange(call, static_cast<double>(index) / static_cast<double>(count),
                        static_cast<double>(index + 1) / static_cast<double>(count)) {}
    ~ProgressRange();
    ProgressRange(const ProgressRange&) = delete;
    ProgressRange& operator=(const ProgressRange&) = delete;

   private:
    SolverCall& call_;
    double outer_begin_;
    double outer_width_;
  };

  // While it lives, these tensors are bound. What is kept about them lasts for as long as the same
  // serial number is given, which promises that they have the same values.
  class BoundPoints {
   public:
    BoundPoints(SolverCall& call, int64_t serial, std::span<const Tensor> tensors);
    ~BoundPoints() { kept_.unbind(); }
    BoundPoints(const BoundPoints&) = delete;
    BoundPoints& operator=(const BoundPoints&) = delete;

   private:
    Kept& kept_;
  };
  int64_t new_serial() { return ++last_serial_; }

  // While it lives, plans run on the CPU. Many tiny ones would only wait for a GPU.
  class OnCpu {
   public:
    explicit OnCpu(SolverCall& call);
    ~OnCpu();
    OnCpu(const OnCpu&) = delete;
    OnCpu& operator=(const OnCpu&) = delete;

   private:
    SolverCall& call_;
    std::vector<DeviceId> devices_ = {kCpu};
    int64_t memory_budget_ = 0;
  };

  // How far a sum may be from exact. The option `accuracy` applies only through this.
  struct Leeway {
    double accuracy = 0;
    double prune_tolerance = 0;  // if it is more than the option's
    far::FixedSum* fixed_sum = nullptr;
  };
  // While it lives, plans run with this leeway.
  class Inexact {
   public:
    Inexact(SolverCall& call, const Leeway& leeway);
    ~Inexact();
    Inexact(const Inexact&) = delete;
    Inexact& operator=(const Inexact&) = delete;

   private:
    SolverCall& call_;
    double prune_tolerance_;
  };
  double given_accuracy() const { return given_accuracy_; }

  const SolverOptions& solver;
  // The option memory_budget bounds this when the CPU alone computes, and otherwise bounds the
  // GPUs.
  HostMemory memory;

  // Where rows are sharded among processes, replaces each number with its sum over all of them.
  // Every inner product over rows goes through it.
  void sum_over_shards(std::span<double> values) const {
    if (shards != nullptr) shards->sum(values);
  }
  // Whatever steers a solver goes through these, so that all shards take the same path.
  double total_over_shards(double value) const;
  double most_over_shards(double value) const;
  double least_over_shards(double value) const { return -most_over_shards(-value); }
  bool any_shard(bool holds) const { return total_over_shards(holds ? 1 : 0) > 0; }
  Shards* const shards;  // null in one process

 private:
  static int32_t forward_progress(double done, void* self);

  Kept kept_;
  int64_t last_serial_ = 0;
  int64_t kept_serial_ = 0;
  Options options_;
  double given_accuracy_;
  Progress progress_;
  double done_ = 0;
  double range_begin_ = 0;
  double range_width_ = 1;
};

}  // namespace kr::solve
