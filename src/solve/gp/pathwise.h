#pragma once

// Posterior samples without a joint covariance, by Matheron's rule: a draw from the prior, less
// what the model would predict from that draw and fresh noise at its own points.

#include <optional>
#include <vector>

#include "solve/gp/gp_likelihood.h"
#include "solve/model/model.h"
#include "solve/model/point_frame.h"
#include "solve/vecchia/grouped_factor.h"

namespace kr::solve {

// Only the prior is approximate. Results are about the posterior mean, for targets that are divided
// by the model's target_scale.
class PathwiseSampler {
 public:
  // It makes `width` draws at a time, at the points x.
  PathwiseSampler(SolverCall& call, const Model& model, const PointFrame& frame, const Tensor& x,
                  int64_t width);

  // Gives a width for so many draws at so many points. Throws KR_ERR_MEMORY if none fits.
  static int64_t affordable_width(SolverCall& call, const Model& model, int64_t tests,
                                  int64_t draws);
  // Gives how many draws cost as much as the joint covariance of so many points and its factor. It
  // is 0 where that is quick anyway, or where neighbours are unlikely to describe the prior.
  static double draws_that_pay(SolverCall& call, const Model& model, int64_t tests);

  // Whether the deviations that were checked are close to the exact ones.
  bool is_accurate() const;
  Report report() const;

  // Gives the draws [M, width] from number `first`, each with this variance of noise. A draw
  // follows from the option seed and its number.
  Matrix<double> draw(int64_t first, double added_noise);

 private:
  void join_points();
  Matrix<double> solve(Columns sides, bool residuals = false);
  void refine_prior(const Neighbours& neighbours);
  void measure_trend();
  double solve_share() const;
  Matrix<double> predict(Columns targets);

  SolverCall& call_;
  const Model& model_;
  Covariance covariance_;
  int64_t width_;
  OwnedTensor points_, tests_;
  Matrix<double> sites_;        // the distinct ones among the training and test points
  std::vector<Point> site_of_;  // each training point, and then each test point
  std::vector<double> noise_;
  std::optional<Entries> entries_;
  std::optional<GroupedFactor> prior_;
  double error_ = 0;  // the largest relative one of a deviation that was checked
  std::optional<CovarianceMatrix> matrix_;
  std::optional<RidgeSystem> system_;
  Report solves_;

  struct SolvedTrend {
    Matrix<double> at_points, at_tests;  // H
    Matrix<double> solved;               // inverse(A) H
    Matrix<double> factor;               // Cholesky's, of H' inverse(A) H
  };
  std::optional<SolvedTrend> trend_;
};

}  // namespace kr::solve
