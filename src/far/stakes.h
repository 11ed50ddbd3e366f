#pragma once

// What an error in a kernel would do to the result, as the factors and the weights magnify it.
//
// An error of e_k in each kernel k, over a set of rows and a set of columns, is estimated to add
//   of_rows * of_columns * sum over k of (kernels[k] * e_k)^2
// to the square of the relative error of any component.

#include <span>
#include <vector>

#include "far/tree.h"

namespace kr::far {

// The 2-norm of the values that are finite, which neither overflows nor vanishes.
double norm_of(std::span<const double> values);

class Stakes {
 public:
  Stakes(Problem& problem, const Side& rows, std::span<const Label> row_labels, const Side& columns,
         std::span<const Label> column_labels);

  // Takes the size that each component's error is measured against.
  void set_norms(const Separation& separation, std::span<const double> norms);

  double of_rows(Interval rows) const;
  double of_columns(Interval columns) const;
  // Whether float32 has the range for the weights.
  bool are_moderate() const;

  // Each factor or weight for all the points of its tree, in turn.
  std::vector<double> factors, weights;
  std::vector<double> by_row;
  std::vector<double> kernels;

 private:
  std::vector<double> factor_sizes_, weight_sizes_;  // root mean squares
};

}  // namespace kr::far
