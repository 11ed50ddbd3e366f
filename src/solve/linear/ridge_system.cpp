#include "solve/linear/ridge_system.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "solve/algebra/dense.h"
#include "solve/linear/inexact_solve.h"
#include "solve/linear/vecchia_preconditioner.h"

namespace kr::solve {
namespace {

// Up to this size A is always factorised.
constexpr int64_t kSurelyFactorised = 256;
// Up to this size a factor is the way out for iterations that fell short. It then takes 0.8 GB.
constexpr int64_t kMostStored = 10000;

// By default the low-rank factor may take so many bytes, or so many rows if that is more.
constexpr int64_t kFactorBytes = int64_t{288} << 20;
constexpr int64_t kUsefulRank = 192;
constexpr int64_t kHighestRank = 4096;

// This counts the vectors of conjugate gradients, and those that a product converts.
constexpr int64_t kWorkingVectors = 10;

void check_symmetric(Columns corner, int64_t first, Dtype dtype) {
  double largest = 0;
  for (int64_t i = 0; i < corner.rows; ++i) largest = std::max(largest, std::abs(corner(i, i)));
  const double allowed = std::sqrt(epsilon_of(dtype)) * largest;
  for (int64_t i = 0; i < corner.rows; ++i) {
    for (int64_t j = 0; j < i; ++j) {
      if (std::abs(corner(i, j) - corner(j, i)) <= allowed + 1e-3 * std::abs(corner(i, j)))
        continue;
      const std::string lower = numbered(first + j);
      const std::string higher = numbered(first + i);
      fail(KR_ERR_INDEFINITE, "the matrix is not symmetric: its entries at (", lower, ", ", higher,
           ") and (", higher, ", ", lower, ") are ", rounded(corner(i, j)), " and ",
           rounded(corner(j, i)));
    }
  }
}

}  // namespace

RidgeMatrix::RidgeMatrix(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge)
    : call_(call), matrix_(matrix), ridge_(matrix.size()) {
  for (int64_t i = 0; i < matrix.size(); ++i) {
    ridge_[i] = for_row(ridge, i / matrix.coupling());
  }
  dtype = matrix.dtype();
}

void RidgeMatrix::apply(Columns v, Columns out) {
  matrix_.multiply(v, out);
  for (int64_t i = 0; i < v.rows; ++i) {
    for (int64_t j = 0; j < v.columns; ++j) out(i, j) += ridge_[i] * v(i, j);
  }
}

double RidgeMatrix::residual(Columns b, Columns x) {
  return true_residual(call_, *this, b, x, Matrix<double>(call_.memory, b.rows, b.columns));
}

void RidgeMatrix::store_lower_triangle(Columns out) {
  const int64_t n = matrix_.size();
  const int64_t step = round_up(kDenseTile, matrix_.coupling());
  for (int64_t first = 0; first < n; first += step) {
    std::vector<int64_t> which(std::min(step, n - first));
    std::iota(which.begin(), which.end(), first);
    const int64_t count = std::ssize(which);
    matrix_.columns(which, out.block(first, 0, count, first + count));
    check_symmetric(out.block(first, first, count, count), first, dtype);
  }
  for (int64_t i = 0; i < n; ++i) out(i, i) += ridge_[i];
}

void require_storable(const SolverCall& call, const PlanMatrix& matrix) {
  if (call.shards != nullptr) fail(KR_ERR_UNSUPPORTED, "the method cholesky cannot span ranks");
  if (!matrix.has_entries()) {
    fail(KR_ERR_UNSUPPORTED, "the method cholesky needs one sum over the index of the unknown");
  }
}

bool may_store_matrix(const SolverCall& call, int64_t size, int64_t copies) {
  const SolverOptions& options = call.solver;
  return call.shards == nullptr && options.method == Method::Auto &&
         options.preconditioner == Preconditioning::Auto && !options.preconditioner_rank &&
         size <= kMostStored &&
         copies * RidgeSystem::factor_bytes(size) < call.memory.available() / 2;
}

RidgeSystem::RidgeSystem(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge)
    : RidgeMatrix(call, matrix, ridge),
      least_ridge_(call.least_over_shards(ridge.empty() ? HUGE_VAL : std::ranges::min(ridge))) {
  checks_symmetry = true;
  if (!matrix.has_entries()) return;
  diagonal_ = matrix.diagonal();
  double least = 0;
  for (size_t i = 0; i < diagonal_.size(); ++i) {
    trace_ += std::abs(diagonal_[i]);
    least = std::min(least, diagonal_[i] + ridge_[i]);
  }
  least = call.least_over_shards(least);
  if (least < 0) {
    fail(KR_ERR_INDEFINITE, "the matrix is indefinite: its diagonal holds ", rounded(least));
  }
  trace_ = call.total_over_shards(trace_);
  // For a positive semidefinite K, the trace bounds the norm of the entries' magnitudes.
  product_error = (16 * epsilon_of(dtype) + 2 * call.options().tolerance) * trace_;
}

int64_t RidgeSystem::factor_bytes(int64_t size) {
  return checked_product(checked_product(size, size + kDenseTile), sizeof(double));
}

void RidgeSystem::choose_preconditioner(double tolerance) {
  const SolverOptions& options = call_.solver;
  if (options.method == Method::Cholesky) return factorise();
  if (options.method == Method::Vecchia) return approximate(tolerance);
  if (!matrix_.has_entries() || options.preconditioner == Preconditioning::None) return;
  const int64_t n = matrix_.size();
  if (n > kPerhapsFactorised || !may_store_matrix(call_, n)) return approximate(tolerance);
  if (n > kSurelyFactorised) {
    // So many pivots cost a sixth of the factorisation.
    add_pivots(std::min(n / 6, affordable_rank()), tolerance);
    const auto size = static_cast<double>(n);
    if (iterations_cost(tolerance) < size * size * (size / 3 + matrix_.entry_cost()))
      return use_pivots();
  }
  factorise();
}

void RidgeSystem::approximate(double tolerance) {
  const SolverOptions& options = call_.solver;
  const int64_t n = matrix_.size();
  const bool is_wanted = options.preconditioner != Preconditioning::None;
  const int64_t rank = is_wanted ? std::min(matrix_.whole_size(),
                                            options.preconditioner_rank.value_or(affordable_rank()))
                                 : 0;
  bool is_sparse = is_wanted && options.method == Method::Vecchia;
  if (!is_sparse) {
    call_.memory.require(checked_product(checked_product(rank, n + rank), sizeof(double)),
                         cat("a preconditioner of rank ", rank));
    const double sparse_cost = vecchia_solve_cost(call_, matrix_, tolerance);
    // In more dimensions, neighbours win only where the pivots leave much of the matrix.
    const bool is_spatial = sparse_cost < HUGE_VAL && matrix_.point_dim() <= kMostSpatialDim;
    add_pivots(rank, tolerance, is_spatial ? sparse_cost : HUGE_VAL);
    is_sparse = iterations_cost(tolerance) > sparse_cost &&
                (is_spatial || approximation_->remainder() > 0.05 * trace_);
  }
  if (is_sparse) {
    approximation_.reset();
    preconditioner_ = vecchia_preconditioner(call_, matrix_, ridge_);
    if (preconditioner_) return;
    add_pivots(rank, tolerance);
  }
  use_pivots();
}

void RidgeSystem::use_pivots() {
  preconditioner_ = std::make_shared<LowRankPreconditioner>(call_, *approximation_, ridge_, dtype);
}

int64_t RidgeSystem::affordable_rank() const {
  const int64_t row_bytes = std::max<int64_t>(matrix_.size(), 1) * int64_t{sizeof(double)};
  const int64_t room =
      call_.memory.available() - kWorkingVectors * matrix_.right_hand_sides() * row_bytes;
  // The rest is for the factor's Gram matrix and for the products.
  const int64_t fitting = std::max<int64_t>(room / 3 / row_bytes, 0);
  const int64_t rank =
      std::min({fitting, std::max(kFactorBytes / row_bytes, kUsefulRank), kHighestRank});
  return static_cast<int64_t>(call_.least_over_shards(static_cast<double>(rank)));
}

// A pass over the factor is bound by memory, as if there were at least 16 right-hand sides.
double RidgeSystem::iteration_cost() const {
  const int64_t width = std::max<int64_t>(matrix_.right_hand_sides(), 16);
  return matrix_.product_cost() +
         4 * static_cast<double>(approximation_->rank() * matrix_.whole_size() * width);
}

// Counts iterations by the textbook bound, for the condition number that the pivots leave.
double RidgeSystem::iterations_cost(double tolerance) const {
  constexpr double kMostForeseen = 500;
  const double left = std::min(approximation_->last_weight(), approximation_->remainder());
  const double condition = 1 + (left > 0 ? left / std::max(least_ridge_, 0.0) : 0);
  const double digits = std::log(2 / std::clamp(tolerance, epsilon_of(dtype), 1.0));
  return std::min(kMostForeseen, 0.5 * std::sqrt(condition) * digits) * iteration_cost();
}

// Pivots are wasted if they lose to the rival, so they get only a small share of its cost.
void RidgeSystem::add_pivots(int64_t most_rank, double tolerance, double rival_cost) {
  PivotedCholesky& pivots = approximation_.emplace(call_, matrix_, diagonal_, most_rank);
  const auto n = static_cast<double>(matrix_.whole_size());
  while (most_rank > 0 && pivots.grow()) {
    if (call_.solver.preconditioner_rank) continue;
    const auto rank = static_cast<double>(pivots.rank());
    // Iterations fall more slowly than the cost of pivots rises, so the least total time is where
    // pivots take the smaller share.
    const bool paid_off = 4 * n * rank * (2 * rank + matrix_.entry_cost()) >
                          std::min(iterations_cost(tolerance), rival_cost / 4);
    const bool enough = pivots.last_weight() < least_ridge_;
    // The spectrum of a narrow covariance is flat, and a low rank cannot change it.
    const bool hopeless =
        pivots.last_weight() * (static_cast<double>(most_rank) - rank) < 0.05 * pivots.remainder();
    if (call_.any_shard(paid_off || enough || hopeless)) break;
  }
}

void RidgeSystem::factorise() {
  require_storable(call_, matrix_);
  preconditioner_.reset();
  approximation_.reset();
  const int64_t n = matrix_.size();
  call_.memory.require(factor_bytes(n), cat("a Cholesky factor of ", n, " x ", n));
  own_factor_ = Matrix<double>(call_.memory, n, n);
  factorise_in(own_factor_);
}

void RidgeSystem::factorise_in(Columns room) {
  const int64_t n = matrix_.size();
  factor_ = room;
  const double rounding = 16 * epsilon_of(dtype) * trace_;
  for (const double jitter : {0.0, rounding / 256, rounding}) {
    jitter_ = jitter;
    store_lower_triangle(factor_);
    for (int64_t i = 0; i < n; ++i) factor_(i, i) += jitter;
    if (cholesky(call_, factor_)) return;
  }
  fail(KR_ERR_INDEFINITE,
       "the matrix is indefinite or 0: its Cholesky factorisation fails, even with ",
       rounded(jitter_),
       " more on the diagonal. Use a positive definite kernel, or add more to it");
}

void RidgeSystem::precondition(Columns r, Columns out) {
  if (preconditioner_) return preconditioner_->solve(r, out);
  LinearSystem::precondition(r, out);
  if (factor_.rows > 0) solve_factored(call_, factor(), out);
}

Report RidgeSystem::solve(Columns b, Columns x, StoppingRule rule, std::vector<Recurrence>* trail) {
  // A factor leaves so few iterations that they may as well be exact.
  if (factor_.rows > 0) matrix_.fixed_operator().give_up();
  Report report =
      inexact_conjugate_gradients(call_, matrix_, *this, {least_ridge_, trace_}, b, x, rule, trail);
  report.preconditioner_rank =
      static_cast<double>(preconditioner_ ? preconditioner_->rank() : factor_.rows);
  report.jitter = jitter_;
  return report;
}

}  // namespace kr::solve
