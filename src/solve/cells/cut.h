#pragma once

// A set of cells that holds each training point once, and is finest where some test points need it.

#include <span>
#include <vector>

#include "solve/cells/cell_tree.h"

namespace kr::solve {

class Cut {
 public:
  // It begins as the root alone, for these rows of x.
  Cut(const CellTree& tree, Columns x, std::span<const int64_t> rows)
      : tree_(&tree), x_(x), rows_(rows), region_(tree.region_of(x, rows)) {}

  struct Member {
    int32_t cell = 0;
    double need = 0;  // of being split, as the solves saw it
  };
  std::span<const Member> members() const { return members_; }
  int64_t size() const { return std::ssize(members_); }
  // Whether every cell is a single site, so that nothing is approximated.
  bool is_exact() const { return size() == (*tree_)[0].sites; }

  // Takes a solve's variances, and each cell's largest squared weight over a variance.
  void learn(std::vector<double> variances, std::span<const double> influences);
  // Says for each test point whether a cell around it could hide points that matter to it.
  std::vector<bool> find_hidden() const;
  // Splits cells until there are so many, or it is exact.
  void refine(int64_t count);

 private:
  template <class Priority>
  void split_until(int64_t count, const Priority& priority);
  bool looms(int32_t cell) const;
  bool hides(int32_t cell, size_t test) const;
  double obscurity(int32_t cell) const;
  double nearness(int32_t cell) const;

  const CellTree* tree_;
  Columns x_;
  std::span<const int64_t> rows_;
  Region region_;
  std::vector<Member> members_ = {Member()};
  std::vector<double> variances_;
  double largest_variance_ = HUGE_VAL;
};

}  // namespace kr::solve
