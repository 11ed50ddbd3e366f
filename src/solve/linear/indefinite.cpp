#include "solve/linear/indefinite.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "solve/linear/inexact_solve.h"
#include "solve/linear/lu.h"
#include "solve/linear/minres.h"
#include "solve/linear/ridge_system.h"

namespace kr::solve {
namespace {

// For random u and v, u'Av - v'Au is about the norm of A - A', and |Av| about that of A.
void require_symmetric_products(SolverCall& call, LinearSystem& system, Columns like,
                                int64_t first_row) {
  const auto fresh = [&] { return Matrix<double>(call.memory, like.rows, like.columns); };
  const Matrix<double> u = fresh(), v = fresh(), au = fresh(), av = fresh();
  Random random(call.solver.seed);
  random.skip(4 * first_row * like.columns);
  for (size_t k = 0; k < u.elements().size(); ++k) {
    u.data[k] = random.normal();
    v.data[k] = random.normal();
  }
  system.apply(u, au);
  system.apply(v, av);
  const double skew = column_products(call, u, av)[0] - column_products(call, v, au)[0];
  const double norm =
      std::sqrt(column_products(call, av, av)[0] + column_products(call, au, au)[0]);
  if (!std::isfinite(norm)) {
    fail(KR_ERR_NOT_FINITE, "a product with the matrix gave NaN or an infinity: the formula is ",
         "not finite on these inputs, or overflows float64");
  }
  const double pruned =
      call.options().tolerance * call.total_over_shards(static_cast<double>(like.rows));
  if (std::abs(skew) > (1e-8 + pruned) * norm) fail_as_asymmetric();
}

LuFactors factorise_indefinite(SolverCall& call, RidgeMatrix& system, int64_t n) {
  call.memory.require(RidgeSystem::factor_bytes(n), cat("the LU factors of ", n, " x ", n));
  Matrix<double> entries(call.memory, n, n);
  system.store_lower_triangle(entries);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) entries(j, i) = entries(i, j);
  }
  return {call, std::move(entries)};
}

// improve(r, x, most) takes at most so many iterations from the residual r, and says how many.
using Improvement = FunctionRef<int64_t(Columns, Columns, int64_t)>;

// Restarts from the true residual for as long as that halves it.
Report refine(SolverCall& call, LinearSystem& system, Columns b, Columns x, StoppingRule rule,
              Improvement improve) {
  const Matrix<double> r(call.memory, b.rows, b.columns);
  const Matrix<double> trial = call.fetch_matrix(x.tensor());
  double least = true_residual(call, system, b, x, r);
  int64_t iterations = 0;
  for (bool halved = true; halved && least > rule.tolerance && iterations < rule.max_iterations;) {
    iterations += improve(r, trial, rule.max_iterations - iterations);
    const double reached = true_residual(call, system, b, trial, r);
    halved = reached < 0.5 * least;
    if (reached >= least) break;
    least = reached;
    std::ranges::copy(trial.elements(), x.data);
  }
  Report report = iteration_report(least, iterations, rule);
  if (report.converged == 0 && !report.capped)
    report.message += ". The matrix is singular in float64";
  report.preconditioner_rank = report.jitter = 0;
  return report;
}

// Multiplies each column by a power of 2.
void scale_columns(Columns a, std::span<const int> exponents, int sign) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < a.columns; ++j) a(i, j) = std::ldexp(a(i, j), sign * exponents[j]);
  }
}

Report solve_scaled(SolverCall& call, PlanMatrix& matrix, RidgeMatrix& system, Columns b, Columns x,
                    StoppingRule rule) {
  const int64_t n = matrix.size();
  const bool may_store = matrix.has_entries() && may_store_matrix(call, n);
  bool is_checked = false;
  const auto check_once = [&](LinearSystem& products) {
    if (!std::exchange(is_checked, true))
      require_symmetric_products(call, products, b, matrix.first_row());
  };
  if (call.solver.method != Method::Cholesky && !(may_store && n <= kPerhapsFactorised)) {
    std::vector<double> goals = column_products(call, b, b);
    for (double& goal : goals) goal = std::max(0.5 * rule.tolerance, 1e-16) * std::sqrt(goal);
    Report report = solve_inexactly(
        call, matrix, system, {}, b, x, rule, [&](LinearSystem& inexact, StoppingRule own) {
          check_once(inexact);
          return refine(call, inexact, b, x, own, [&](Columns r, Columns trial, int64_t most) {
            return minres(call, inexact, r, trial, goals, most);
          });
        });
    if (!falls_short(call, report) || !may_store) return report;
  }
  matrix.fixed_operator().forget();
  check_once(system);
  const LuFactors factors = factorise_indefinite(call, system, n);
  Report report = refine(call, system, b, x, rule, [&](Columns r, Columns trial, int64_t) {
    factors.solve(r);
    std::ranges::transform(r.elements(), trial.elements(), trial.data, std::plus());
    return int64_t{1};
  });
  report.preconditioner_rank = static_cast<double>(n);
  return report;
}

}  // namespace

Report solve_indefinite(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge,
                        Columns b, Columns x, StoppingRule rule) {
  if (call.solver.method == Method::Cholesky) require_storable(call, matrix);
  RidgeMatrix system(call, matrix, ridge);
  const std::vector<int> exponents = column_exponents(call, b);
  const Matrix<double> scaled = call.fetch_matrix(b.tensor());
  scale_columns(scaled, exponents, -1);
  scale_columns(x, exponents, -1);
  // No residual is relative to a right-hand side of 0, so a guess for it would stay.
  const std::vector<double> sizes = column_products(call, scaled, scaled);
  for (int64_t i = 0; i < x.rows; ++i) {
    for (int64_t j = 0; j < x.columns; ++j) x(i, j) = sizes[j] > 0 ? x(i, j) : 0;
  }
  Report report = solve_scaled(call, matrix, system, scaled, x, rule);
  scale_columns(x, exponents, 1);
  return report;
}

}  // namespace kr::solve
