#pragma once

// Conditions groups of test points on ever more cells, until their variances settle.

#include <span>
#include <vector>

#include "solve/cells/cut.h"
#include "solve/model/covariance.h"

namespace kr::solve {

struct CellVariance {
  double variance = 0;
  double size = 0;           // the variance, or if that is less, the least that rounding resolves
  double change = HUGE_VAL;  // from the rung before, over that size
  double exposure = 0;  // the sum of the squared weights times the variation within their cells
  int64_t cells = 0;
  bool is_settled = false;
  // What the last climb of this point ended with, if it had one.
  double former_variance = 0;
  int64_t former_cells = 0;
};

// Test points that share their cells.
struct TestGroup {
  std::span<int64_t> rows;
  int64_t least_cells = 0;
  // It gives up before a rung that costs more than this for each point that has not settled.
  double worth = HUGE_VAL;
};

class Ladder {
 public:
  // Gives what a trend adds to a variance. It takes what the weights miss of the constant 1 and of
  // each coordinate less `origin`, and then the variance without the trend.
  struct Trend {
    std::vector<double> origin;
    FunctionRef<double(std::span<const double>, double)> share;
  };

  // The trend may be null.
  Ladder(SolverCall& call, Covariance& covariance, const CellTree& tree, const Trend* trend)
      : call_(call), covariance_(covariance), tree_(tree), trend_(trend) {}

  // Writes the results of the groups' rows of x. The number of cells doubles up to `most_cells`,
  // and a group stops once the changes of all of its points are within `tolerance`.
  void climb(Columns x, std::span<const double> priors, std::span<const TestGroup> groups,
             double tolerance, int64_t most_cells, std::span<CellVariance> results);

  // Counts the operations so far, as those of a matrix multiplication.
  double cost() const { return cost_; }

  // Gives those of one rung for one group.
  static double rung_cost(int64_t cells, int64_t tests);

  // Gives the memory that a climb needs, beside that for each test point.
  static int64_t bytes(int64_t groups, int64_t tests_in_group, int64_t most_cells);

 private:
  struct Climber;
  struct Tests;

  void solve_batch(const Tests& tests, std::span<Climber*> batch, int64_t cells);
  void condition(const Tests& tests, Climber& climber, Columns block, bool is_tiled);
  void judge(const Tests& tests, Climber& climber, double tolerance) const;

  SolverCall& call_;
  Covariance& covariance_;
  const CellTree& tree_;
  const Trend* trend_;
  Matrix<double> entries_;
  double cost_ = 0;
};

}  // namespace kr::solve
