#pragma once

// Evaluates and factorises the blocks of a Vecchia factor, a batch at a time.

#include <span>

#include "solve/vecchia/entries.h"
#include "solve/vecchia/lanes.h"

namespace kr::solve {

// The blocks are those of K - V V' + diag(ridge), for the features V. A point with too few
// neighbours names itself in their places, which then count for nothing.
class Blocks {
 public:
  // `members` has whole groups of blocks. With `keeps`, a batch that is asked for again is not
  // factorised again.
  Blocks(SolverCall& call, const Entries& entries, Points members, Columns features,
         std::span<const double> ridge, bool keeps);

  Isa isa() const { return isa_; }
  int64_t count() const { return std::ssize(members_) / kBlockSide; }
  int64_t batch_size() const { return batch_size_; }
  const Point* members(int64_t block) const { return &members_[block * kBlockSide]; }
  bool is_absent(int64_t block, int64_t place) const {
    return place + 1 < kBlockSide && members(block)[place] == members(block)[kBlockSide - 1];
  }

  // Gives the kernel's inputs for the batch that begins at this block.
  Entries::Gathered gather(int64_t first) const;
  // Calls visit(first block, factors) for each group of that batch, on several threads. Throws
  // KR_ERR_INDEFINITE.
  void factorise(int64_t first, const Entries::Gathered& batch,
                 FunctionRef<void(int64_t, const double*)> visit);

  // Writes the columns of the inverse factor for a group. Each is a point's error of prediction
  // from its neighbours, over the deviation of that error.
  void inverse_columns(const double* factors, double* columns) const;

 private:
  void complete(int64_t block, double* square) const;

  SolverCall& call_;
  const Entries& entries_;
  Points members_;
  Columns features_;
  std::span<const double> ridge_;
  Isa isa_;
  int64_t batch_size_;
  Matrix<double> squares_;
  Matrix<double> factors_;
  int64_t kept_ = 0;  // blocks, from the first
};

}  // namespace kr::solve
