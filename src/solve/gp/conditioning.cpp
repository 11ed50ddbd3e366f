#include "solve/gp/conditioning.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "solve/algebra/dense.h"
#include "solve/algebra/thin_solve.h"

namespace kr::solve {
namespace {

constexpr int64_t kMostPointsInHugePages = 8192;
constexpr double kTypicalIterations = 30;
// No rounding takes a variance below 0 by this share of the prior one.
constexpr double kMostRounding = 1e-2;

// So many test points are taken at a time, with a factor and with conjugate gradients.
constexpr int64_t kFactorisedWidth = 512;
constexpr int64_t kIteratedWidth = 64;

double loosest_variance_tolerance(Dtype dtype) { return dtype == Dtype::Float32 ? 1e-4 : 1e-6; }

// A residual r adds up to |r|^2 / noise to a variance, which among dense points is as small as
// noise / N. So the relative error is at most (tolerance * trace / noise)^2: this keeps it to 1%.
double variance_tolerance(const RidgeSystem& system) {
  const double enough = system.trace() > 0 ? 0.1 * system.least_ridge() / system.trace() : 1;
  return std::clamp(enough, system.dtype == Dtype::Float32 ? 1e-6 : 1e-10,
                    loosest_variance_tolerance(system.dtype));
}

Columns left_of(const SolvedColumns& solved) {
  return solved.left.rows > 0 ? solved.left : solved.right;
}

// A budget says how much may be taken. Without one, most of the machine is left to others.
bool has_room(const SolverCall& call, int64_t bytes) {
  const int64_t room = call.memory.available();
  return bytes <= (call.memory.has_budget() ? room - room / 8 : room / 2);
}

double factor_cost(int64_t points, int64_t tests) {
  const auto size = static_cast<double>(points);
  return size * size * (size / 3 + static_cast<double>(tests));
}

double iterations_cost(SolverCall& call, const Model& model, int64_t tests) {
  Covariance covariance(call, model.plans());
  covariance.set_parameters(model.parameters());
  const CovarianceMatrix matrix(call, covariance, model.array("points"),
                                std::bit_ceil<uint64_t>(std::min(tests, kIteratedWidth)));
  return kTypicalIterations * static_cast<double>(ceil_div(tests, kIteratedWidth)) *
         matrix.product_cost();
}

}  // namespace

bool Conditioning::factor_pays(SolverCall& call, const Model& model, FactorSlot& slot,
                               int64_t tests, bool joint) {
  if (call.solver.method != Method::Auto) return call.solver.method == Method::Cholesky;
  const int64_t n = model.array("points").shape[0];
  if (!has_room(call, RidgeSystem::factor_bytes(n) + (joint ? 8 * checked_product(n, tests) : 0)))
    return false;
  if (n <= kSurelyKeptPoints || slot.find() != nullptr) return true;
  // Iterating until that has cost as much as a factor is never worse than twice the best choice.
  return factor_cost(n, tests) < slot.spend(iterations_cost(call, model, tests));
}

double Conditioning::cost_per_test(SolverCall& call, const Model& model, const FactorSlot& slot,
                                   int64_t tests) {
  const int64_t n = model.array("points").shape[0];
  const auto size = static_cast<double>(n);
  if (slot.find() != nullptr) return size * size;
  const double by_factor =
      has_room(call, RidgeSystem::factor_bytes(n)) ? factor_cost(n, tests) : HUGE_VAL;
  return std::min(by_factor, iterations_cost(call, model, tests)) / static_cast<double>(tests);
}

Conditioning::Conditioning(SolverCall& call, const Model& model, PointFrame frame, FactorSlot* slot,
                           int64_t tests)
    : call_(call),
      model_(model),
      frame_(std::move(frame)),
      covariance_(call, model.plans()),
      points_(frame_.place(call, model.array("points"))),
      report_(Report::exact("exact, by Cholesky factorisation")) {
  covariance_.set_parameters(model.parameters());
  const int64_t n = points_.shape[0];
  if (slot != nullptr) {
    call.memory.charge(RidgeSystem::factor_bytes(n), cat("a Cholesky factor of ", n, " x ", n));
    const KeptFactor& kept =
        slot->get(call.progress(), [&](KeptFactor& made) { make_factor(made); });
    factor_ = kept.lower;
    report_.jitter = kept.jitter;
    if (kept.trend) trend_ = &*kept.trend;
    width_ = std::clamp<int64_t>(call.memory.available() / (64 * n), 1, kFactorisedWidth);
    return;
  }
  // Widths are powers of 2, so that few kernels are compiled.
  const auto affordable = static_cast<uint64_t>(call.memory.available() / (256 * n));
  width_ = static_cast<int64_t>(std::min<uint64_t>(
      {std::bit_ceil<uint64_t>(tests), std::bit_floor(affordable | 1U), kIteratedWidth}));
  matrix_.emplace(call, covariance_, points_, width_);
  system_.emplace(call, *matrix_, fetch_noise(call, model.array("noise")));
  system_->approximate(StoppingRule::of(call, variance_tolerance(*system_)).tolerance);
  measure_trend(call.memory, own_trend_);
  if (own_trend_) trend_ = &*own_trend_;
}

void Conditioning::make_factor(KeptFactor& kept) {
  const int64_t n = points_.shape[0];
  // Huge pages are read twice as fast, but they also cover the half that is never written.
  kept.lower = n <= kMostPointsInHugePages ? Matrix<double>::uninitialised(kept.memory, n, n)
                                           : Matrix<double>(kept.memory, n, n);
  CovarianceMatrix matrix(call_, covariance_, points_, 1);
  RidgeSystem system(call_, matrix, fetch_noise(call_, model_.array("noise")));
  system.factorise_in(kept.lower);
  kept.jitter = system.jitter();
  factor_ = kept.lower;
  measure_trend(kept.memory, kept.trend);
}

void Conditioning::measure_trend(HostMemory& memory, std::optional<TrendPrecision>& trend) {
  if (model_.find("trend") == nullptr) return;
  const SolverCall::ProgressRange progress(call_, 0.0, 0.0);
  TrendBasis basis(call_, model_.find("trend_origin") == nullptr ? Trend::Constant : Trend::Linear,
                   points_);
  Matrix<double> values(memory, points_.shape[0], basis.size());
  basis.evaluate(call_, points_, values);
  SolvedColumns solved = solve(memory, std::move(values));
  Matrix<double> precision(memory, basis.size(), basis.size());
  multiply_solved(precision, solved, solved);
  factorise_trend_precision(call_, precision);
  trend = {std::move(basis), std::move(solved), std::move(precision)};
}

std::vector<double> Conditioning::trend_covariance(std::span<const double> origin) const {
  const int64_t size = trend_->basis.size();
  const Matrix<double> inverse(call_.memory, size, size);
  for (int64_t k = 0; k < size; ++k) inverse(k, k) = 1;
  solve_lower_transposed(call_, trend_->factor, inverse);
  const Matrix<double> root = trend_->basis.as_slopes(call_, inverse, origin);
  const Matrix<double> covariance(call_.memory, root.rows, root.rows);
  multiply(call_, covariance, root, root.transposed());
  return call_.fetch_vector(covariance.tensor());
}

SolvedColumns Conditioning::solve(HostMemory& memory, Matrix<double> sides) {
  if (factor_.rows > 0) {
    (sides.columns <= kMostThinColumns ? solve_lower_thin : solve_lower<double>)(call_, factor_,
                                                                                 sides);
    return {{}, std::move(sides)};
  }
  Matrix<double> solutions(memory, sides.rows, sides.columns);
  for (int64_t first = 0; first < sides.columns; first += width_) {
    const SolverCall::ProgressRange progress(call_, first / width_,
                                             ceil_div(sides.columns, width_));
    const int64_t count = std::min(width_, sides.columns - first);
    iterate(sides.column_range(first, count), solutions.column_range(first, count));
    call_.advance_to(1);
  }
  return {std::move(solutions), std::move(sides)};
}

// For a solution s of A s = b, it turns b into 2 b - A s. Its product with s is then right to
// second order, and errs towards a larger covariance, which so stays positive semidefinite.
void Conditioning::iterate(Columns sides, Columns solutions) {
  const Matrix<double> padded(call_.memory, sides.rows, width_);
  const Matrix<double> solved(call_.memory, sides.rows, width_);
  call_.copy(padded.column_range(0, sides.columns).tensor(), sides.tensor());
  Report found =
      system_->solve(padded, solved, StoppingRule::of(call_, variance_tolerance(*system_)));
  // The default tolerance may ask for more than rounding allows.
  if (!call_.solver.tolerance) found.accept_rounding(loosest_variance_tolerance(system_->dtype));
  report_.include(found);
  system_->apply(solved, padded);
  for (int64_t i = 0; i < sides.rows; ++i) {
    for (int64_t j = 0; j < sides.columns; ++j) {
      solutions(i, j) = solved(i, j);
      sides(i, j) = 2 * sides(i, j) - padded(i, j);
    }
  }
}

void Conditioning::multiply_solved(Columns out, const SolvedColumns& a, const SolvedColumns& b) {
  const bool has_halves = a.left.rows > 0;
  multiply(call_, out, left_of(a).transposed(), b.right, has_halves ? 0.5 : 1);
  if (has_halves) multiply(call_, out, a.right.transposed(), b.left, 0.5, 1);
}

Conditioning::TestPoints Conditioning::solve_for(const Tensor& at) {
  Matrix<double> cross(call_.memory, points_.shape[0], at.shape[0]);
  if (frame_.dtype == Dtype::Float64) {
    covariance_.block(points_, at, cross.tensor());
  } else {
    const OwnedTensor narrow(call_.memory, frame_.dtype, cross.tensor().shape);
    covariance_.block(points_, at, narrow);
    call_.copy(cross.tensor(), narrow);
  }
  call_.require_finite(cross.tensor(), "the kernel between the model's points and x");
  TestPoints solved{solve(call_.memory, std::move(cross)), {}};
  if (trend_ == nullptr) return solved;

  // What the weights of the training points miss of the basis at x is left to the coefficients.
  solved.trend = Matrix<double>(call_.memory, trend_->basis.size(), at.shape[0]);
  const Matrix<double> wanted(call_.memory, at.shape[0], trend_->basis.size());
  trend_->basis.evaluate(call_, at, wanted);
  multiply_solved(solved.trend, trend_->solved, solved.cross);
  for (int64_t k = 0; k < wanted.columns; ++k) {
    for (int64_t i = 0; i < wanted.rows; ++i) solved.trend(k, i) -= wanted(i, k);
  }
  solve_lower(call_, trend_->factor, solved.trend);
  return solved;
}

Conditioning::Variances Conditioning::variances_of(const Tensor& at, const TestPoints& solved) {
  const OwnedTensor priors(call_.memory, frame_.dtype, matrix_shape(at.shape[0], 1));
  covariance_.diagonal(at, priors);
  call_.require_finite(priors, "the kernel at x");
  Variances found{column_products(call_, left_of(solved.cross), solved.cross.right),
                  call_.fetch_vector(priors)};
  for (int64_t i = 0; i < at.shape[0]; ++i) {
    for (int64_t k = 0; k < solved.trend.rows; ++k)
      found.prior[i] += solved.trend(k, i) * solved.trend(k, i);
    found.posterior[i] = found.prior[i] - found.posterior[i];
    if (frame_.dtype == Dtype::Float64 &&
        found.posterior[i] < -kMostRounding * std::abs(found.prior[i])) {
      fail(KR_ERR_INDEFINITE, "a variance at ", named("x"),
           " is negative, so the kernel is no covariance. Use a positive definite "
           "kernel");
    }
  }
  return found;
}

Conditioning::Variances Conditioning::variances(const Tensor& x) {
  const OwnedTensor at = frame_.place(call_, x);
  return variances_of(at, solve_for(at));
}

Conditioning::Variances Conditioning::covariance(const Tensor& x, Columns out) {
  const int64_t m = x.shape[0];
  call_.memory.require(
      checked_product(checked_product(m, points_.shape[0]), factor_.rows > 0 ? 8 : 16),
      cat("the joint covariance of ", m, " points"));
  const OwnedTensor at = frame_.place(call_, x);
  const TestPoints solved = solve_for(at);
  covariance_.block(at, at, out.tensor());
  call_.require_finite(out.tensor(), "the kernel at x");
  const auto& [left, right] = solved.cross;
  if (left.rows == 0) {
    gram(call_, out, right.transposed(), -1, 1);
  } else {
    multiply(call_, out, left.transposed(), right, -0.5, 1);
    multiply(call_, out, right.transposed(), left, -0.5, 1);
  }
  if (trend_ != nullptr) gram(call_, out, solved.trend.transposed(), 1, 1);
  return variances_of(at, solved);
}

}  // namespace kr::solve
