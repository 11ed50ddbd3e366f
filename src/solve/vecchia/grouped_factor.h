#pragma once

// An approximate square root of a kernel matrix without noise, for drawing from it.

#include <memory>
#include <vector>

#include "solve/vecchia/neighbours.h"

namespace kr::solve {

// R R' stands for K. It is Vecchia's approximation, in which near points form a group that shares
// its neighbours. So each point has several times as many as in a VecchiaFactor, for about the same
// cost. Smooth kernels need that, since near points do not screen off the further ones.
class GroupedFactor {
 public:
  // It is for the first `count` points of a sequence in runs, and no two of them coincide. A
  // group and its neighbours are at most `side` points. The diagonal gets the share `jitter` of
  // itself, or more in a block that rounding makes indefinite.
  GroupedFactor(SolverCall& call, const Entries& entries, const Neighbours& neighbours,
                int64_t count, int64_t side, double jitter);

  // Gives the memory that it needs, for points of this dimension.
  static int64_t bytes(int64_t points, int64_t dim, int64_t side);

  // Gives the side of the largest blocks.
  int64_t side() const { return coarse_ ? std::max(coarse_->side_, side_) : side_; }
  // Takes larger blocks for the first points, as far as their neighbours leave them this variance.
  // That is known after the first product.
  void enlarge(const Neighbours& neighbours, int64_t side, double variance);

  // x = R x and x = R' x. They throw KR_ERR_INDEFINITE.
  void multiply(Columns x);
  void multiply_transposed(Columns x);

 private:
  // Its members are the neighbours, then its own points, and then copies that fill the block.
  struct Group {
    int64_t neighbours;
    int64_t own;
    int64_t first;        // counts the points of the groups before it
    double variance = 0;  // the mean of what its own points add
  };

  void make_groups(const Neighbours& neighbours, int64_t count);
  void factorise(int64_t first, int64_t count);
  Columns rows(int64_t group) const;
  void for_each_group(bool backwards, FunctionRef<void(const Group&, const Point*, Columns)> visit);

  SolverCall& call_;
  const Entries& entries_;
  int64_t side_;
  double jitter_;
  std::vector<Group> groups_;
  std::vector<Point> members_;
  HostMemory::Block reserved_;  // counts those against a budget, and is never touched
  Matrix<double> squares_;      // a batch of blocks
  Matrix<double> kept_;         // the rows of all groups, if they are small
  bool is_kept_ = false;
  std::unique_ptr<GroupedFactor> coarse_;
  int64_t replaced_ = 0;  // it stands in for so many groups, from the first
};

}  // namespace kr::solve
