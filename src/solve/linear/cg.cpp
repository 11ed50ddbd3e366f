#include "solve/linear/cg.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "platform/settings.h"

namespace kr::solve {
namespace {

// The recurrence drifts from the true residual, so that is measured this often.
constexpr int64_t kAuditInterval = 50;
constexpr int64_t kEntriesPerTask = 1 << 16;

// A report describes the column whose state comes last in this list.
enum class ColumnState : uint8_t { Converged, Running, Capped, Stalled, Singular };

// Works on b scaled to a largest element near 1 in each column, so that no square overflows. A
// column runs until its recurrence claims the tolerance, and then waits for an audit of the true
// residual. If that falls short but has improved, the column restarts from it.
class ConjugateGradients {
 public:
  ConjugateGradients(SolverCall& call, LinearSystem& system, Columns b, Columns x,
                     StoppingRule rule)
      : call_(call),
        system_(system),
        rule_(rule),
        epsilon_(epsilon_of(system.dtype)),
        b_(b),
        result_(x),
        x_(fresh()),
        best_(fresh()),
        r_(fresh()),
        z_(fresh()),
        p_(fresh()),
        q_(fresh()),
        columns_(b.columns),
        recurrences_(b.columns) {}

  Report run() {
    start();
    while (any_running()) {
      while (any_stepping() && iterations_ < rule_.max_iterations) {
        step();
        if (iterations_ % kAuditInterval == 0 && any_stepping()) notice_drift();
      }
      audit();
    }
    return report();
  }

  std::vector<Recurrence>& recurrences() { return recurrences_; }

 private:
  struct Column {
    ColumnState state = ColumnState::Running;
    bool stepping = false;
    bool restarted = false;
    bool broke_down = false;
    double scale = 1;    // a power of 2
    double norm = 0;     // of the scaled b
    double audited = 0;  // the true relative residual of the result so far
    double claimed = 0;  // the recurrence's
    double least = 0;    // the least claim since the audit
    double target = 0;   // the claim at which it stops stepping
    double product = 0;  // r'z, or 0 before the first direction
  };

  Matrix<double> fresh() const { return {call_.memory, b_.rows, b_.columns}; }

  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    const int64_t step = ceil_div(kEntriesPerTask, std::max<int64_t>(b_.columns, 1));
    const auto visit_rows = [&](int64_t task) {
      const int64_t columns = b_.columns;
      for (int64_t i = task * step, end = std::min(i + step, b_.rows); i < end; ++i) {
        for (int64_t j = 0; j < columns; ++j) visit(i, j);
      }
    };
    if (b_.rows <= step) return visit_rows(0);
    call_.parallel(ceil_div(b_.rows, step), kMaxPoolThreads, visit_rows);
  }

  double representable(double value) const {
    return system_.dtype == Dtype::Float32 ? static_cast<float>(value) : value;
  }
  bool any_stepping() const { return std::ranges::any_of(columns_, &Column::stepping); }
  bool any_running() const {
    return std::ranges::count(columns_, ColumnState::Running, &Column::state) > 0;
  }

  void start() {
    const std::vector<int> exponents = column_exponents(call_, b_);
    for (int64_t j = 0; j < b_.columns; ++j) columns_[j].scale = std::ldexp(1, exponents[j]);
    for_each_entry([&](int64_t i, int64_t j) { r_(i, j) = b_(i, j) / columns_[j].scale; });
    const std::vector<double> squares = column_products(call_, r_, r_);
    for (int64_t j = 0; j < b_.columns; ++j) columns_[j].norm = std::sqrt(squares[j]);
    for_each_entry([&](int64_t i, int64_t j) {
      best_(i, j) = representable(squares[j] > 0 ? result_(i, j) / columns_[j].scale : 0);
    });
    const bool has_guess = call_.any_shard(
        std::ranges::any_of(best_.elements(), [](double value) { return value != 0; }));
    const std::vector<double> residuals =
        has_guess ? true_residuals(best_, r_) : relative_norms(r_);
    for_each_entry([&](int64_t i, int64_t j) {
      x_(i, j) = best_(i, j);
      result_(i, j) = best_(i, j) * columns_[j].scale;
    });
    for (int64_t j = 0; j < b_.columns; ++j) {
      columns_[j].audited = residuals[j];
      begin_cycle(columns_[j]);
    }
    first_residual_ = worst(&Column::audited);
  }

  void begin_cycle(Column& column) const {
    if (column.audited <= rule_.tolerance) column.state = ColumnState::Converged;
    column.stepping = column.state == ColumnState::Running;
    column.claimed = column.least = column.audited;
    // A restart shows that the recurrence claimed too much, so the next run aims lower.
    column.target =
        std::max(rule_.tolerance * (column.restarted ? 0.25 : 1), epsilon_ * column.audited);
    column.product = 0;
  }

  std::vector<double> relative_norms(Columns residual) const {
    std::vector<double> norms = column_products(call_, residual, residual);
    for (int64_t j = 0; j < b_.columns; ++j) {
      require_finite(norms[j]);
      norms[j] = columns_[j].norm > 0 ? std::sqrt(norms[j]) / columns_[j].norm : 0;
    }
    return norms;
  }

  std::vector<double> true_residuals(Columns x, Columns residual) {
    system_.apply_to_solution(x, q_);
    return residuals_of_product(residual);
  }

  std::vector<double> residuals_of_product(Columns residual) {
    for_each_entry(
        [&](int64_t i, int64_t j) { residual(i, j) = b_(i, j) / columns_[j].scale - q_(i, j); });
    return relative_norms(residual);
  }

  void require_finite(double value) const {
    if (std::isfinite(value)) return;
    fail(KR_ERR_NOT_FINITE, "a product with the matrix gave NaN or an infinity in iteration ",
         iterations_, ": the formula is not finite on these inputs, or overflows ",
         name_of(system_.dtype));
  }

  void choose_directions() {
    system_.precondition(r_, z_);
    const std::vector<double> products = column_products(call_, r_, z_);
    std::vector<double> ratios(b_.columns);
    for (int64_t j = 0; j < b_.columns; ++j) {
      Column& column = columns_[j];
      if (!column.stepping) continue;
      require_finite(products[j]);
      if (products[j] <= 0) {
        column.stepping = false;
        column.broke_down = true;
        continue;
      }
      if (column.product > 0) ratios[j] = products[j] / column.product;
      if (!column.restarted) {
        if (column.product > 0) recurrences_[j].ratios.push_back(ratios[j]);
        if (column.product == 0) recurrences_[j].first_product = products[j];
      }
      column.product = products[j];
    }
    for_each_entry([&](int64_t i, int64_t j) {
      p_(i, j) = columns_[j].stepping ? representable(z_(i, j) + ratios[j] * p_(i, j)) : 0;
    });
  }

  double product_error() const {
    return std::max(system_.product_error,
                    (64 * epsilon_ + 2 * call_.options().tolerance) * matrix_norm_);
  }

  // Takes the product of the second direction p, and compares p'Au with u'Ap for the first one u.
  void apply_and_check_symmetry(Columns u) {
    const std::vector<double> one_way = column_products(call_, p_, q_);
    system_.apply(p_, q_);
    const std::vector<double> other_way = column_products(call_, u, q_);
    const std::vector<double> u_squares = column_products(call_, u, u);
    const std::vector<double> p_squares = column_products(call_, p_, p_);
    const double allowed = std::max(product_error(), 1e-8 * matrix_norm_);
    for (int64_t j = 0; j < b_.columns; ++j) {
      if (std::abs(one_way[j] - other_way[j]) > allowed * std::sqrt(u_squares[j] * p_squares[j])) {
        fail_as_asymmetric();
      }
    }
  }

  std::vector<double> step_lengths() {
    const std::vector<double> curvatures = column_products(call_, p_, q_);
    const std::vector<double> lengths = column_products(call_, p_, p_);
    const std::vector<double> images = column_products(call_, q_, q_);
    std::vector<double> steps(b_.columns);
    for (int64_t j = 0; j < b_.columns; ++j) {
      Column& column = columns_[j];
      if (!column.stepping) continue;
      require_finite(curvatures[j]);
      if (lengths[j] > 0) matrix_norm_ = std::max(matrix_norm_, std::sqrt(images[j] / lengths[j]));
      if (curvatures[j] < -product_error() * lengths[j]) {
        fail(KR_ERR_INDEFINITE, "the matrix is indefinite: it has an eigenvalue of ",
             rounded(curvatures[j] / lengths[j]),
             " or less. Use a positive definite kernel, or add more to the diagonal");
      }
      if (curvatures[j] <= 0) {
        column.stepping = false;
        column.broke_down = true;
        continue;
      }
      steps[j] = column.product / curvatures[j];
      if (!column.restarted) recurrences_[j].steps.push_back(steps[j]);
    }
    return steps;
  }

  void step() {
    ++iterations_;
    if (iterations_ == 2 && system_.checks_symmetry && !audited_) {
      const Matrix<double> first = call_.fetch_matrix(p_.tensor());
      choose_directions();
      apply_and_check_symmetry(first);
    } else {
      choose_directions();
      system_.apply(p_, q_);
    }
    const std::vector<double> steps = step_lengths();
    for_each_entry([&](int64_t i, int64_t j) {
      x_(i, j) += steps[j] * p_(i, j);
      r_(i, j) -= steps[j] * q_(i, j);
    });
    const std::vector<double> claims = relative_norms(r_);
    std::vector<char> improved(b_.columns);
    for (int64_t j = 0; j < b_.columns; ++j) {
      Column& column = columns_[j];
      if (!column.stepping) continue;
      column.claimed = claims[j];
      // Even the worst conditioning that the dtype can solve lets a residual grow less than this.
      column.broke_down = claims[j] > column.least / epsilon_;
      improved[j] = claims[j] < column.least || (system_.keeps_last && !column.broke_down) ? 1 : 0;
      column.least = std::min(column.least, claims[j]);
      column.stepping = claims[j] > column.target && !column.broke_down;
    }
    for_each_entry([&](int64_t i, int64_t j) {
      if (improved[j] != 0) best_(i, j) = representable(x_(i, j));
    });
    const double gained = std::log(first_residual_ / worst(&Column::least)) /
                          std::log(first_residual_ / std::max(rule_.tolerance, epsilon_));
    call_.advance_to(std::max(
        static_cast<double>(iterations_) / static_cast<double>(rule_.max_iterations), gained));
  }

  void notice_drift() {
    system_.apply(x_, q_);
    const std::vector<double> residuals = residuals_of_product(z_);
    for (int64_t j = 0; j < b_.columns; ++j) {
      if (residuals[j] > 10 * columns_[j].claimed) columns_[j].stepping = false;
    }
  }

  void audit() {
    audited_ = true;
    const auto claims_enough = [&](const Column& column) {
      return column.claimed <= rule_.tolerance;
    };
    const bool trusted = system_.trusts_recurrence && std::ranges::all_of(columns_, claims_enough);
    const std::vector<double> residuals = trusted ? relative_norms(r_) : true_residuals(best_, r_);
    const auto is_kept = [&](int64_t j) {
      return columns_[j].state == ColumnState::Running &&
             (system_.keeps_last || residuals[j] < columns_[j].audited);
    };
    for_each_entry([&](int64_t i, int64_t j) {
      x_(i, j) = best_(i, j);
      if (is_kept(j)) result_(i, j) = best_(i, j) * columns_[j].scale;
    });
    for (int64_t j = 0; j < b_.columns; ++j) {
      Column& column = columns_[j];
      if (column.state != ColumnState::Running) continue;
      const double before = column.audited;
      if (is_kept(j)) column.audited = residuals[j];
      if (iterations_ >= rule_.max_iterations) {
        column.state = ColumnState::Capped;
      } else if (residuals[j] > 0.5 * before) {
        column.state = column.broke_down ? ColumnState::Singular : ColumnState::Stalled;
      }
      column.restarted = true;
      column.broke_down = false;
      begin_cycle(column);
    }
  }

  double worst(double Column::* figure) const {
    double most = 0;
    for (const Column& column : columns_) most = std::max(most, column.*figure);
    return most;
  }

  Report report() const {
    ColumnState state = ColumnState::Converged;
    for (const Column& column : columns_) state = std::max(state, column.state);
    Report report = iteration_report(worst(&Column::audited), iterations_, rule_);
    const char* dtype = name_of(system_.dtype);
    if (state == ColumnState::Stalled) {
      report.message += cat(". It has stopped falling: rounding in ", dtype,
                            " allows no better, or the matrix is singular or not symmetric");
    }
    if (state == ColumnState::Singular) {
      report.message += cat(". The matrix is singular in ", dtype, ": add more to its diagonal");
    }
    return report;
  }

  SolverCall& call_;
  LinearSystem& system_;
  StoppingRule rule_;
  double epsilon_;
  Columns b_;
  Columns result_;
  Matrix<double> x_, best_, r_, z_, p_, q_;
  std::vector<Column> columns_;
  std::vector<Recurrence> recurrences_;
  int64_t iterations_ = 0;
  bool audited_ = false;
  double first_residual_ = 1;
  double matrix_norm_ = 0;  // a lower bound
};

}  // namespace

void LinearSystem::precondition(Columns r, Columns out) {
  std::copy_n(r.data, r.rows * r.columns, out.data);
}

void fail_as_asymmetric() {
  fail(KR_ERR_INDEFINITE, "the matrix is not symmetric: pass the same points over i and ",
       "over j, to a formula that treats them alike");
}

std::vector<int> column_exponents(SolverCall& call, Columns b) {
  std::vector<double> sizes(b.columns);
  for (int64_t i = 0; i < b.rows; ++i) {
    for (int64_t j = 0; j < b.columns; ++j) sizes[j] = std::max(sizes[j], std::abs(b(i, j)));
  }
  call.sum_over_shards(sizes);
  std::vector<int> exponents(b.columns);
  for (int64_t j = 0; j < b.columns; ++j) {
    if (sizes[j] > 0) exponents[j] = std::max(std::ilogb(sizes[j]), -1000);
  }
  return exponents;
}

Report iteration_report(double residual, int64_t iterations, StoppingRule rule) {
  Report report;
  report.converged = residual <= rule.tolerance ? 1 : 0;
  report.capped = report.converged == 0 && iterations >= rule.max_iterations;
  report.iterations = static_cast<double>(iterations);
  report.residual = residual;
  report.message =
      cat(report.converged == 1 ? "converged" : "did not converge", ": the relative residual is ",
          rounded(residual), " after ", iterations, iterations == 1 ? " iteration" : " iterations",
          ", for a tolerance of ", rounded(rule.tolerance),
          report.capped ? ". It stopped at max_iterations" : "");
  return report;
}

Report conjugate_gradients(SolverCall& call, LinearSystem& system, Columns b, Columns x,
                           StoppingRule rule, std::vector<Recurrence>* recurrences) {
  ConjugateGradients solver(call, system, b, x, rule);
  Report report = solver.run();
  if (recurrences != nullptr) *recurrences = std::move(solver.recurrences());
  return report;
}

double true_residual(SolverCall& call, LinearSystem& system, Columns b, Columns x, Columns r) {
  system.apply_to_solution(x, r);
  std::ranges::transform(b.elements(), r.elements(), r.data, std::minus());
  const std::vector<double> squares = column_products(call, r, r);
  const std::vector<double> sizes = column_products(call, b, b);
  double most = 0;
  for (int64_t j = 0; j < b.columns; ++j) {
    if (std::isnan(squares[j])) return HUGE_VAL;
    if (sizes[j] > 0) most = std::max(most, squares[j] / sizes[j]);
  }
  return std::sqrt(most);
}

std::vector<double> column_products(SolverCall& call, Columns a, Columns b) {
  std::vector<double> sums(a.columns);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < a.columns; ++j) sums[j] += a(i, j) * b(i, j);
  }
  call.sum_over_shards(sums);
  return sums;
}

std::vector<double> column_norms(SolverCall& call, Columns a) {
  std::vector<double> scales;
  for (const int exponent : column_exponents(call, a)) scales.push_back(std::ldexp(1, -exponent));
  std::vector<double> norms(a.columns);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < a.columns; ++j)
      norms[j] += (a(i, j) * scales[j]) * (a(i, j) * scales[j]);
  }
  call.sum_over_shards(norms);
  for (int64_t j = 0; j < a.columns; ++j) norms[j] = std::sqrt(norms[j]) / scales[j];
  return norms;
}

}  // namespace kr::solve
