#pragma once

// Conditions a Gaussian process's covariance at new points on its training points.

#include <optional>
#include <vector>

#include "solve/gp/gp_likelihood.h"
#include "solve/gp/kept_factor.h"
#include "solve/model/model.h"
#include "solve/model/point_frame.h"

namespace kr::solve {

// Every test point is a right-hand side, and a model is mostly asked more than once. So up to this
// size a factor is made at once. Its triangle then takes 1 GiB.
constexpr int64_t kSurelyKeptPoints = 16384;

// Results are for targets that are divided by the model's target_scale, and are without the noise.
class Conditioning {
 public:
  // With a slot it uses the factor there, which it makes if need be, and the frame must be float64.
  // Without one it iterates. It is about to be asked for `tests` points.
  Conditioning(SolverCall& call, const Model& model, PointFrame frame, FactorSlot* slot,
               int64_t tests);

  // Whether a factor fits in memory, and is kept already or worth making for so many points. With
  // `joint` they are all held at once.
  static bool factor_pays(SolverCall& call, const Model& model, FactorSlot& slot, int64_t tests,
                          bool joint);

  // Gives the operations for each of so many points, by the cheaper of a factor and iterations.
  static double cost_per_test(SolverCall& call, const Model& model, const FactorSlot& slot,
                              int64_t tests);

  // How many points to ask for at a time.
  int64_t width() const { return width_; }
  const Report& report() const { return report_; }

  struct Variances {
    std::vector<double> posterior;  // which rounding can make negative
    std::vector<double> prior;      // with the trend's share, so the size of that rounding
  };
  Variances variances(const Tensor& x);
  // Writes the lower triangle of the covariance of the points x, and gives its diagonal.
  Variances covariance(const Tensor& x, Columns out);
  // Gives the covariance of a linear trend's level at `origin` and of its slopes, by rows.
  std::vector<double> trend_covariance(std::span<const double> origin) const;

 private:
  struct TestPoints {
    SolvedColumns cross;   // the covariance between the training points and them
    Matrix<double> trend;  // each column's square is what the trend's uncertainty adds
  };

  void make_factor(KeptFactor& kept);
  void measure_trend(HostMemory& memory, std::optional<TrendPrecision>& trend);
  SolvedColumns solve(HostMemory& memory, Matrix<double> sides);
  void iterate(Columns sides, Columns solutions);
  void multiply_solved(Columns out, const SolvedColumns& a, const SolvedColumns& b);
  TestPoints solve_for(const Tensor& at);
  Variances variances_of(const Tensor& at, const TestPoints& solved);

  SolverCall& call_;
  const Model& model_;
  PointFrame frame_;
  Covariance covariance_;
  OwnedTensor points_;
  int64_t width_ = 1;
  Report report_;
  Columns factor_;  // empty where it iterates
  std::optional<CovarianceMatrix> matrix_;
  std::optional<RidgeSystem> system_;
  std::optional<TrendPrecision> own_trend_;
  const TrendPrecision* trend_ = nullptr;
};

}  // namespace kr::solve
