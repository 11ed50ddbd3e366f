#include "solve/linear/inexact_solve.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/random.h"

namespace kr::solve {
namespace {

// The share of the tolerance that is left to the error of the products.
constexpr double kErrorShare = 0.1;
// The norm of that error as a matrix, over the ridge. It bounds the relative error of a variance,
// and keeps the operator definite.
constexpr double kRidgeShare = 0.01;
constexpr int kMostRounds = 4;
// Exact products are a way out of any failure if they cost at most so many times as much.
constexpr double kAffordable = 16;

// Forwards to a system, and notes how far off its products with solutions are.
class MeasuredSystem final : public LinearSystem {
 public:
  MeasuredSystem(SolverCall& call, LinearSystem& system, FixedOperator& products, int64_t columns)
      : LinearSystem(system), errors(columns), call_(call), system_(system), products_(products) {}
  virtual ~MeasuredSystem() { products_.measures = false; }

  void apply(Columns v, Columns out) override { system_.apply(v, out); }
  void precondition(Columns r, Columns out) override { system_.precondition(r, out); }
  void apply_to_solution(Columns x, Columns out) override {
    products_.measures = has_measured = true;
    system_.apply(x, out);
    products_.measures = false;
    // Any solution of these may be the one that is returned.
    for (int64_t j = 0; j < x.columns; ++j) errors[j] = std::max(errors[j], products_.errors()[j]);
  }

  // The largest error of a product with x, over the norm of its column of `sizes`.
  double worst_error(Columns x, std::span<const double> sizes) const {
    const std::vector<double> norms = column_norms(call_, x);
    double worst = 0;
    for (int64_t j = 0; j < x.columns; ++j) {
      if (errors[j] > 0 && norms[j] > 0) worst = std::max(worst, errors[j] * (norms[j] / sizes[j]));
    }
    return worst;
  }

  bool has_measured = false;
  std::vector<double> errors;

 private:
  SolverCall& call_;
  LinearSystem& system_;
  FixedOperator& products_;
};

// Estimates the least |b| / |x| of any column, from the first guess and from the preconditioner's.
double least_gain(SolverCall& call, LinearSystem& system, Spectrum spectrum, Columns b, Columns x) {
  // A preconditioner tends to be larger than the matrix.
  constexpr double kGrowth = 3;
  const Matrix<double> guess = Matrix<double>::uninitialised(call.memory, b.rows, b.columns);
  system.precondition(b, guess);
  const std::vector<double> sides = column_norms(call, b);
  const std::vector<double> guesses = column_norms(call, guess);
  const std::vector<double> starts = column_norms(call, x);
  double least = HUGE_VAL;
  for (int64_t j = 0; j < b.columns; ++j) {
    if (sides[j] > 0) least = std::min(least, sides[j] / std::max(kGrowth * guesses[j], starts[j]));
  }
  return std::max(std::isfinite(least) ? least : 0, spectrum.least_ridge);
}

// Each entry of a kernel that couples components needs a weight, which a solver's vector may lack.
void plan_on_signs(SolverCall& call, PlanMatrix& matrix) {
  const Matrix<double> signs(call.memory, matrix.size(), 1);
  Random random(0);
  for (double& sign : signs.elements()) sign = random.below(2) == 0 ? -1 : 1;
  matrix.multiply(signs, Matrix<double>(call.memory, matrix.size(), 1));
}

std::vector<double> product_norms(SolverCall& call, PlanMatrix& matrix, Columns x) {
  const Matrix<double> product(call.memory, x.rows, x.columns);
  matrix.multiply(x, product);
  return column_norms(call, product);
}

class InexactSolve {
 public:
  InexactSolve(SolverCall& call, PlanMatrix& matrix, LinearSystem& system, Spectrum spectrum,
               Columns b, Columns x, StoppingRule rule, Iterations iterate)
      : call_(call),
        matrix_(matrix),
        products_(matrix.fixed_operator()),
        system_(system),
        spectrum_(spectrum),
        b_(b),
        x_(x),
        rule_(rule),
        iterate_(iterate),
        allowed_(matrix.accuracy > 0 ? matrix.accuracy : kErrorShare * rule.tolerance) {}

  Report run() {
    double error = allowed_ * least_gain(call_, system_, spectrum_, b_, x_);
    // Without a ridge, nothing says how large the solution will be.
    if (spectrum_.least_ridge <= 0 && matrix_.accuracy == 0) error = 0;
    double reserve = counts_error() ? allowed_ : 0;
    iterate_with(error, reserve);
    for (int round = 1; round < kMostRounds && !is_done() && !is_accurate(); ++round) {
      if (counts_error() && measured_ < 0.7 * rule_.tolerance && measured_ > reserve) {
        reserve = 1.2 * measured_;  // A few more iterations cost less than a new plan.
      } else if (products_.is_finest()) {
        break;
      } else {
        error = last_error_ * std::min(0.1, 0.3 * allowed_ / measured_);
      }
      iterate_with(error, reserve);
    }
    if (!is_done() && exact_products_may_help()) {
      products_.give_up();
      iterate_with(0, 0);
    }
    return finished();
  }

 private:
  // The option `accuracy` promises an error beside the residual, and otherwise it is within it.
  bool counts_error() const { return matrix_.accuracy == 0; }
  double residual() const { return report_.residual + (counts_error() ? measured_ : 0); }
  bool is_accurate() const { return measured_ <= allowed_; }
  bool is_done() const {
    return iterations_ >= rule_.max_iterations ||
           (residual() <= rule_.tolerance && (counts_error() || is_accurate()));
  }

  // Where rounding is what stops the far field, it would stop exact products too.
  bool exact_products_may_help() const {
    if (!products_.uses_far_field()) return !is_accurate();
    return products_.share_of_dense() * kAffordable > 1 ||
           (!is_accurate() && !(products_.is_finest() && counts_error()));
  }

  // The iterations leave `reserve` of the tolerance to the error.
  void iterate_with(double error, double reserve) {
    // Errors of random signs have a Frobenius norm of this many times their effect on a vector.
    const double root = std::sqrt(static_cast<double>(matrix_.size()));
    const double most = spectrum_.least_ridge > 0 ? kRidgeShare * spectrum_.least_ridge : HUGE_VAL;
    last_error_ = std::min(error, most / root);
    products_.allow(last_error_, counts_error() ? std::min(error, most) : 0, spectrum_.trace);
    if (matrix_.coupling() > 1 && products_.needs_plan()) plan_on_signs(call_, matrix_);

    MeasuredSystem measured(call_, system_, products_, b_.columns);
    // This is about the finest that the far field gets, in each dtype.
    const double finest = (system_.dtype == Dtype::Float32 ? 1e-6 : 1e-14) * spectrum_.trace;
    if (products_.may_be_inexact())
      measured.product_error += std::max(3 * last_error_ * root, finest);
    StoppingRule own = rule_;
    own.tolerance -= reserve;
    own.max_iterations -= iterations_;
    report_ = iterate_(measured, own);
    iterations_ += static_cast<int64_t>(report_.iterations);
    if (!measured.has_measured && report_.iterations > 0)
      measured.apply_to_solution(x_, Matrix<double>(call_.memory, x_.rows, x_.columns));
    const bool by_product = !counts_error() && products_.uses_far_field();
    measured_ = measured.worst_error(
        x_, by_product ? product_norms(call_, matrix_, x_) : column_norms(call_, b_));
  }

  Report finished() const {
    Report report = iteration_report(residual(), iterations_, rule_);
    report.preconditioner_rank = report_.preconditioner_rank;
    report.jitter = report_.jitter;
    if (report.converged == 1 || report.capped) return report;
    // What the iterations gave as their reason follows their first sentence.
    if (const size_t reason = report_.message.find(". "); reason != std::string::npos) {
      report.message += report_.message.substr(reason);
    } else {
      report.message +=
          cat(". Rounding in ", name_of(system_.dtype), " allows no better, since it leaves ",
              rounded(measured_), " in a product with the solution");
    }
    return report;
  }

  SolverCall& call_;
  PlanMatrix& matrix_;
  FixedOperator& products_;
  LinearSystem& system_;
  Spectrum spectrum_;
  Columns b_, x_;
  StoppingRule rule_;
  Iterations iterate_;
  double allowed_;       // of the relative error of the product with the solution
  double measured_ = 0;  // a bound on that
  double last_error_ = 0;
  Report report_;
  int64_t iterations_ = 0;
};

}  // namespace

Report solve_inexactly(SolverCall& call, PlanMatrix& matrix, LinearSystem& system,
                       Spectrum spectrum, Columns b, Columns x, StoppingRule rule,
                       Iterations iterate) {
  if (!matrix.fixed_operator().may_be_inexact()) return iterate(system, rule);
  return InexactSolve(call, matrix, system, spectrum, b, x, rule, iterate).run();
}

Report inexact_conjugate_gradients(SolverCall& call, PlanMatrix& matrix, LinearSystem& system,
                                   Spectrum spectrum, Columns b, Columns x, StoppingRule rule,
                                   std::vector<Recurrence>* recurrences) {
  return solve_inexactly(
      call, matrix, system, spectrum, b, x, rule, [&](LinearSystem& inexact, StoppingRule own) {
        return conjugate_gradients(call, inexact, b, x, own, std::exchange(recurrences, nullptr));
      });
}

double bounded_residual(SolverCall& call, PlanMatrix& matrix, LinearSystem& system, Columns b,
                        Columns x) {
  const Matrix<double> r(call.memory, b.rows, b.columns);
  if (!matrix.fixed_operator().may_be_inexact() || matrix.accuracy > 0)
    return true_residual(call, system, b, x, r);
  MeasuredSystem measured(call, system, matrix.fixed_operator(), b.columns);
  const double residual = true_residual(call, measured, b, x, r);
  return residual + measured.worst_error(x, column_norms(call, b));
}

}  // namespace kr::solve
