#pragma once

// What a model keeps from one prediction to the next, and never saves.

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "base/function_ref.h"
#include "base/memo.h"
#include "base/progress.h"
#include "platform/futex.h"
#include "solve/cells/cell_tree.h"
#include "solve/gp/trend.h"

namespace kr::solve {

// Columns B after a solve with A, the covariance of the training points with their noise. For two
// of them, B1' inverse(A) B2 is the mean of left1' right2 and right1' left2. With a factor L of A
// both sides are inverse(L) B, and `left` stays empty.
struct SolvedColumns {
  Matrix<double> left;
  Matrix<double> right;
};

// What the training points say of the coefficients of a trend.
struct TrendPrecision {
  TrendBasis basis;
  SolvedColumns solved;   // the basis at those points, H
  Matrix<double> factor;  // Cholesky's, of H' inverse(A) H
};

// The Cholesky factor of a Gaussian process's covariance with its noise.
struct KeptFactor {
  HostMemory memory{0};
  Matrix<double> lower;
  double jitter = 0;
  std::optional<TrendPrecision> trend;
};

// Holds a model's factor from when it is first needed. Threads may share it.
class FactorSlot {
 public:
  FactorSlot() = default;
  FactorSlot(const FactorSlot&) = delete;
  FactorSlot& operator=(const FactorSlot&) = delete;
  ~FactorSlot() { delete factor_.load(); }

  // Gives null until there is one.
  const KeptFactor* find() const { return factor_.load(std::memory_order_acquire); }

  // A factor is too large for each thread to make its own, so one makes it and the others wait.
  // They can be cancelled meanwhile, and take over if it fails.
  const KeptFactor& get(Progress& progress, FunctionRef<void(KeptFactor&)> make);

  // Adds to the cost of the iterations that have stood in for a factor, and gives their total.
  double spend(double cost) { return spent_.fetch_add(cost) + cost; }

  // A large model keeps these instead. There is no tree for a covariance that cells do not suit.
  Memo<std::optional<CellTree>> cells;
  Memo<std::vector<double>> trend_covariance;

 private:
  std::atomic<const KeptFactor*> factor_ = nullptr;
  Futex making_ = 0;  // 1 more than the fork generation of the process that is making it, or 0
  std::atomic<std::thread::id> maker_;
  std::atomic<double> spent_ = 0;
};

}  // namespace kr::solve
