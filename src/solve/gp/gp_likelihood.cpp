#include "solve/gp/gp_likelihood.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "solve/algebra/dense.h"
#include "solve/gp/gp_problem.h"
#include "solve/linear/cholesky_preconditioner.h"
#include "solve/linear/quadrature.h"
#include "solve/model/moments.h"

namespace kr::solve {
namespace {

// Keeps the probes apart from the pivots, which have the same seed.
constexpr uint64_t kProbeStream = 0x70726f626573U;

// The weights may be left at this residual, where rounding keeps them from their default tolerance.
constexpr double kLoosestResidual = 1e-4;
// Float32 is not tried where it would leave this residual.
constexpr double kMostFloat32Rounding = 2e-3;
// The jitter of a singular matrix, relative to its diagonal. At this size, its bias and the
// rounding that it magnifies are about equal.
constexpr double kSingularJitter = 1e-9;

// Up to this size a Cholesky factor costs what a few dozen products do. It is made again once it
// leaves more than so many iterations.
constexpr int64_t kMostFactorisedPoints = 16384;
constexpr double kMostIterationsOfFactor = 20;
// Without noise the probes may never converge, so a factor takes over after so many iterations.
constexpr int64_t kMostNoiselessIterations = 100;
// Where rounding stops the iterations and no factor can take over, the likelihood may be off by so
// much for each point.
constexpr double kMostErrorPerPoint = 1e-3;

bool wants_exact(const SolverCall& call, Method method, int64_t n) {
  if (method != Method::Auto) return method == Method::Cholesky;
  return n <= kMostExactPoints && RidgeSystem::factor_bytes(n) < call.memory.available() / 3;
}

}  // namespace

CovarianceMatrix::CovarianceMatrix(SolverCall& call, Covariance& covariance, const Tensor& x,
                                   int64_t width)
    : PlanMatrix(call, covariance.product_plan(width), 2 + std::ssize(covariance.parameters()),
                 nullptr) {
  std::vector<Tensor> inputs = covariance.inputs(x, x);
  inputs.push_back(packed_tensor(x.dtype, matrix_shape(x.shape[0], width)));
  bind(std::move(inputs));
}

GpLikelihood::GpLikelihood(SolverCall& call, Covariance& covariance, const Tensor& x, Columns y,
                           Method method, Trend trend)
    : Likelihood(call, covariance, x, y, trend),
      probes(call.solver.probes.value_or(kDefaultProbes)),
      exact_(wants_exact(call, method, y.rows)),
      given_x_(x) {
  if (exact_) widen();
}

void GpLikelihood::widen() {
  if (x_.dtype != Dtype::Float64) x_ = widened_ = call_.fetch(x_, Dtype::Float64);
}

CovarianceMatrix& GpLikelihood::matrix_for(int64_t width) {
  if (matrix_ && matrix_->right_hand_sides() == width && matrix_->dtype() == x_.dtype)
    return *matrix_;
  return matrix_.emplace(call_, covariance_, x_, width);
}

Report GpLikelihood::with_fallbacks(FunctionRef<Report()> attempt) {
  if (x_.dtype == Dtype::Float32) {
    if (!can_widen(call_, x_.shape.count())) return with_no_room_to_widen(call_, attempt());
    try {
      if (Report report = attempt(); !falls_short(call_, report)) return report;
    } catch (const Error& error) {
      if (!rules_out_values(error)) throw;
    }
    widen();
  }
  Report report = attempt();
  if (exact_ || !falls_short(call_, report) || !may_store_matrix(call_, y_.rows, 2)) return report;
  exact_ = true;
  return attempt();
}

Report GpLikelihood::compute(std::span<const double> noise, Hyperparameters* gradient) {
  if (x_.dtype == Dtype::Float32 && can_widen(call_, x_.shape.count())) {
    // Weights are about 1 over the noise's deviation, and their rounding errors add up in a
    // product.
    const double weights = static_cast<double>(y_.rows) / std::ranges::max(noise);
    const double rounding = epsilon_of(x_.dtype) * covariance_.mean_diagonal(x_) *
                            std::sqrt(weights / target_power(y_));
    const bool is_hopeless = rounding > kMostFloat32Rounding && !call_.solver.tolerance;
    if (is_hopeless || matrix_for(y_.columns + trend_.size() + probes).gains_from_float64())
      widen();
  }
  return with_fallbacks(
      [&] { return exact_ ? factorised(noise, gradient) : estimated(noise, gradient); });
}

void GpLikelihood::precondition_by_cholesky() {
  const SolverOptions& options = call_.solver;
  by_cholesky_ = y_.rows <= kMostFactorisedPoints && options.method == Method::Auto &&
                 options.preconditioner == Preconditioning::Auto && !options.preconditioner_rank &&
                 call_.on_cpu_alone() &&
                 RidgeSystem::factor_bytes(y_.rows) < call_.memory.available() / 2;
  if (by_cholesky_) widen();
}

// Rounding the hyperparameters to a model's dtype does not call for another factor.
void GpLikelihood::approximate(RidgeSystem& system, std::span<const double> noise,
                               double tolerance) {
  if (by_cholesky_) {
    if (!factor_ || last_iterations_ > kMostIterationsOfFactor) {
      factor_.reset();
      factor_ = std::make_shared<CholeskyPreconditioner>(call_, *matrix_, noise);
    }
    return system.reuse(factor_);
  }
  const auto is_near = [](double a, double b) { return std::abs(a - b) <= 1e-6 * std::abs(a); };
  const std::span<const double> parameters = covariance_.parameter_values();
  if (factor_ && std::ranges::equal(parameters, factor_made_at_.parameters, is_near) &&
      std::ranges::equal(noise, factor_made_at_.noise, is_near)) {
    return system.reuse(factor_);
  }
  factor_.reset();
  system.approximate(tolerance);
  factor_ = system.vecchia_factor();
  factor_made_at_ = {{parameters.begin(), parameters.end()}, {noise.begin(), noise.end()}};
}

// With a trend, this also changes `solved` so that the gradient is as without one.
double GpLikelihood::solved_density(Columns sides, Columns solved, double log_determinant) {
  const auto targets = static_cast<double>(y_.columns);
  const Columns weights = solved.column_range(0, y_.columns);
  if (trend_.size() > 0) {
    const Columns rest = solved.column_range(y_.columns, trend_.size());
    log_determinant +=
        marginalise_trend(call_, sides.column_range(y_.columns, trend_.size()), weights, rest);
    for (int64_t i = 0; i < rest.rows; ++i) {
      for (int64_t k = 0; k < rest.columns; ++k) rest(i, k) *= std::sqrt(targets);
    }
  }
  return log_density(column_products(call_, y_, weights), log_determinant);
}

// The gradient in A is (a a' - T inverse(A)) / 2, where a = inverse(A) y.
Report GpLikelihood::factorised(std::span<const double> noise, Hyperparameters* gradient) {
  const int64_t n = y_.rows;
  call_.memory.require(checked_product(RidgeSystem::factor_bytes(n), gradient == nullptr ? 1 : 2),
                       cat("the exact likelihood of ", n, " points"));
  const Matrix<double> sides(call_.memory, n, y_.columns + trend_.size());
  write_sides(sides);
  RidgeSystem system(call_, matrix_for(sides.columns), noise);
  system.factorise();
  call_.advance_to(gradient == nullptr ? 1 : 0.3);
  const Matrix<double> weights = call_.fetch_matrix(sides.tensor());
  solve_factored(call_, system.factor(), weights);

  Report report = Report::exact("exact, by Cholesky factorisation");
  if (measures_residual) report.residual = system.residual(sides, weights);
  report.log_likelihood = solved_density(sides, weights, factored_log_determinant(system.factor()));
  report.standard_error = 0;
  report.jitter = system.jitter();
  if (report.jitter > 0) {
    report.message += cat(", with a jitter of ", rounded(report.jitter), " added to the noise");
  }
  if (gradient == nullptr) return report;

  const Matrix<double> slopes = invert_factored(call_, system.factor());
  call_.advance_to(0.9);
  multiply(call_, slopes, weights, weights.transposed(), 0.5,
           -0.5 * static_cast<double>(y_.columns));
  gradient->parameters = covariance_.dense_gradient(x_, x_, slopes.tensor());
  std::vector<double> by_point(n);
  for (int64_t i = 0; i < n; ++i) by_point[i] = slopes(i, i);
  gradient->noise = std::move(by_point);
  return report;
}

// A residual r costs the likelihood at most |r|^2 / noise, and this keeps that to a tenth.
double GpLikelihood::likelihood_tolerance(const RidgeSystem& system) const {
  const double size = std::max(std::ranges::max(column_products(call_, y_, y_)), system.trace());
  const double enough = size > 0 ? std::sqrt(0.1 * system.least_ridge() / size) : 1;
  // float32 settles for an error of a thousandth for each point, which it can mostly reach.
  const double affordable =
      std::min(1e-3, std::sqrt(kMostErrorPerPoint * system.least_ridge() / target_power(y_)));
  return std::clamp(enough, std::max(x_.dtype == Dtype::Float32 ? affordable : 0, 1e-8), 1e-2);
}

// Probes z have the preconditioner P as their covariance. Then log det A - log det P is N times the
// mean quadrature, and inverse(A) is the mean of inverse(A) z (inverse(P) z)', weighted likewise by
// N over z' inverse(P) z. One run of conjugate gradients serves the targets and all probes.
Report GpLikelihood::estimated(std::span<const double> noise, Hyperparameters* gradient) {
  const int64_t n = y_.rows;
  const int64_t given = y_.columns + trend_.size();
  const int64_t width = given + probes;
  const Matrix<double> sides(call_.memory, n, width);
  const Matrix<double> solved(call_.memory, n, width);
  RidgeSystem system(call_, matrix_for(width), noise);
  StoppingRule rule = StoppingRule::of(call_, likelihood_tolerance(system));
  const bool may_factorise = may_store_matrix(call_, n, 2);
  if (may_factorise && system.least_ridge() < 0.5 * epsilon_of(Dtype::Float64) * system.trace())
    rule.max_iterations = call_.solver.max_iterations.value_or(kMostNoiselessIterations);
  approximate(system, noise, rule.tolerance);
  write_sides(sides);
  Random random(call_.solver.seed ^ kProbeStream);
  system.preconditioner().draw(random, sides.column_range(given, probes));
  std::vector<Recurrence> recurrences;
  Report report = system.solve(sides, solved, rule, &recurrences);
  last_iterations_ = report.iterations;
  if (!may_factorise && !call_.solver.tolerance && x_.dtype == Dtype::Float64) {
    const double power = std::max(target_power(y_), system.trace() / static_cast<double>(n));
    report.accept_rounding(std::sqrt(kMostErrorPerPoint * system.least_ridge() / power));
  }

  const auto count = static_cast<double>(probes);
  const auto size = static_cast<double>(n);
  LogMoments mean;
  for (const Recurrence& recurrence : std::span(recurrences).subspan(given)) {
    const LogMoments moments = log_quadrature(recurrence);
    mean.first += moments.first / count;
    mean.second += moments.second / count;
  }
  // A probe's variance follows from that of the eigenvalues' logarithms, which even one probe
  // shows.
  const double variance = 2 * size * std::max(mean.second - mean.first * mean.first, 0.0);
  const double half_targets = 0.5 * static_cast<double>(y_.columns);
  solved_basis_ = call_.fetch_matrix(solved.column_range(y_.columns, trend_.size()).tensor());
  report.log_likelihood =
      solved_density(sides, solved, system.preconditioner().log_determinant() + size * mean.first);
  report.standard_error = half_targets * std::sqrt(variance / count);
  solved_targets_ = call_.fetch_matrix(solved.column_range(0, y_.columns).tensor());
  if (gradient == nullptr) return report;

  const Matrix<double> partners(call_.memory, n, width);
  system.precondition(sides, partners);
  const std::vector<double> lengths = column_products(call_, sides, partners);
  std::vector<double> by_point(n);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < width; ++j) {
      const double weight = -half_targets / count * size / lengths[j];
      partners(i, j) = j < given ? 0.5 * solved(i, j) : weight * partners(i, j);
      by_point[i] += solved(i, j) * partners(i, j);
    }
  }
  gradient->parameters = covariance_.gradient(x_, call_.fetch(solved.tensor(), x_.dtype),
                                              call_.fetch(partners.tensor(), x_.dtype));
  gradient->noise = std::move(by_point);
  return report;
}

Report GpLikelihood::solve_once(std::span<const double> noise, Columns y, Columns weights,
                                StoppingRule rule) {
  RidgeSystem system(call_, matrix_for(y.columns), noise);
  if (exact_) {
    system.factorise();
  } else {
    approximate(system, noise, rule.tolerance);
  }
  Report report = system.solve(y, weights, rule);
  if (!call_.solver.tolerance && x_.dtype == Dtype::Float64)
    report.accept_rounding(kLoosestResidual);
  return report;
}

// Targets that the covariance cannot tell apart, such as those of very close points without noise,
// have no weights. As the noise goes to 0 the predictions tend to a least-squares fit, which a
// small jitter gives. That is the limit if solving again, for those fitted values, changes nothing.
Report GpLikelihood::solve_singular(std::span<const double> noise, Columns y, Columns weights,
                                    StoppingRule rule) {
  const double jitter = kSingularJitter * covariance_.mean_diagonal(x_);
  std::vector<double> lifted(noise.begin(), noise.end());
  for (double& variance : lifted) variance = std::max(variance, jitter);
  const Matrix<double> fitted = call_.fetch_matrix(y.tensor());
  std::vector<double> moved(y.columns);
  Report report = Report::exact("");
  for (int round = 0; round < 2; ++round) {
    std::ranges::fill(weights.elements(), 0);
    std::ranges::fill(moved, 0);
    report.include(solve_once(lifted, fitted, weights, rule));
    for (int64_t i = 0; i < y.rows; ++i) {
      const double lift = for_row(lifted, i) - for_row(noise, i);
      for (int64_t t = 0; t < y.columns; ++t) {
        const double change = lift * weights(i, t);
        fitted(i, t) -= change;
        moved[t] += change * change;
      }
    }
  }
  const std::vector<double> sizes = column_products(call_, y, y);
  for (int64_t t = 0; t < y.columns; ++t) {
    if (moved[t] > std::pow(kLoosestResidual, 2) * sizes[t]) report.converged = 0;
  }
  report.jitter = jitter;
  report.message =
      report.converged == 1
          ? "converged to a least-squares fit, since the matrix is singular"
          : cat("did not converge: float64 cannot follow the targets with so little noise, so "
                "they ",
                "were smoothed with a jitter of ", rounded(jitter), ". Let the noise be fitted");
  return report;
}

GpLikelihood::Solved GpLikelihood::solve_weights(const Hyperparameters& at, Columns y,
                                                 Columns weights) {
  return solve_from(solved_targets_, at, y, weights);
}

GpLikelihood::Solved GpLikelihood::solve_from(Columns guess, const Hyperparameters& at, Columns y,
                                              Columns weights) {
  if (!exact_ && guess.rows > 0) call_.copy(weights.tensor(), guess.tensor());
  covariance_.set_parameters(at.parameters);
  // A residual is an error in the targets, and should be small beside their noise.
  const double quiet = 0.03 * std::sqrt(std::ranges::min(at.noise) / target_power(y));
  const StoppingRule rule =
      StoppingRule::of(call_, x_.dtype == Dtype::Float32 ? std::clamp(quiet, 1e-6, 1e-3) : 1e-6);
  Report report = with_fallbacks([&] { return solve_once(at.noise, y, weights, rule); });
  if (falls_short(call_, report) && report.residual > kLoosestResidual &&
      std::ranges::min(at.noise) < kSingularJitter * covariance_.mean_diagonal(x_)) {
    return {solve_singular(at.noise, y, weights, rule), true};
  }
  if (x_.dtype == given_x_.dtype) return {report, x_.dtype == Dtype::Float64};
  // To try float32 would take a pass over every pair.
  if (!exact_ && y.rows > kMostDensePoints) return {report, true};
  CovarianceMatrix matrix(call_, covariance_, given_x_, y.columns);
  const double residual = RidgeMatrix(call_, matrix, at.noise).residual(y, weights);
  if (residual > call_.solver.tolerance.value_or(1e-5)) return {report, true};
  report.residual = residual;
  return {report};
}

GpLikelihood::FittedTrend GpLikelihood::fit_trend(const Hyperparameters& at,
                                                  std::span<const double> origin) {
  const int64_t size = trend_.size();
  const Matrix<double> basis(call_.memory, y_.rows, size);
  const Matrix<double> solved(call_.memory, y_.rows, size);
  trend_.evaluate(call_, x_, basis);
  // The coefficients are small differences of the solutions' large elements.
  widen();
  Report report = solve_from(solved_basis_, at, basis, solved).report;
  const Matrix<double> precision(call_.memory, size, size);
  multiply(call_, precision, solved.transposed(), basis);
  factorise_trend_precision(call_, precision);
  const Matrix<double> coefficients(call_.memory, size, y_.columns);
  multiply(call_, coefficients, solved.transposed(), y_);
  solve_factored(call_, precision, coefficients);
  Matrix<double> residuals = call_.fetch_matrix(y_.tensor());
  multiply(call_, residuals, basis, coefficients, -1, 1);

  const Matrix<double> root(call_.memory, size, size);  // of the coefficients' covariance
  for (int64_t k = 0; k < size; ++k) root(k, k) = 1;
  solve_lower_transposed(call_, precision, root);
  const Matrix<double> spread = trend_.as_slopes(call_, root, origin);
  std::vector<double> errors(spread.rows);
  for (int64_t j = 0; j < spread.rows; ++j) {
    for (int64_t k = 0; k < size; ++k) errors[j] = std::hypot(errors[j], spread(j, k));
  }
  return {std::move(report), trend_.as_slopes(call_, coefficients, origin), std::move(errors),
          std::move(residuals)};
}

}  // namespace kr::solve
