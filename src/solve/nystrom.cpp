#include "solve/nystrom.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "solve/cg.h"
#include "solve/data_pass.h"
#include "solve/falkon.h"
#include "solve/kernel.h"
#include "solve/lapack.h"
#include "solve/random.h"

namespace kr::solve {
namespace {

constexpr int64_t kNystromIterations = 200;
// The vectors [m, T] of conjugate gradients, and ours.
constexpr int64_t kNystromVectors = 10;
// Rows of the data that are held in float64 at once.
constexpr int64_t kStagedRows = 64;

// B'(Knm'Knm / n + penalty Kmm + ridge I) B, in the terms of Falkon. Its factor stands in for Kmm,
// with the jitter taken out again.
class NormalEquations final : public LinearSystem {
 public:
  NormalEquations(SolverCall& call, const Falkon& falkon, DataPass& data, Columns like, double rows,
                  double penalty)
      : falkon_(falkon),
        data_(data),
        rows_(rows),
        penalty_(penalty),
        shift_(falkon.ridge() - penalty * falkon.jitter()),
        inner_(call.memory, like.rows, like.columns),
        weights_(call.memory, like.rows, like.columns) {
    dtype = call.any_shard(data.dtype() == Dtype::Float32) ? Dtype::Float32 : Dtype::Float64;
    keeps_last = true;  // It has the least loss, which is what stopping early is for.
    noise = std::numeric_limits<double>::infinity();  // A sum of squares cannot be indefinite.
  }

  void apply(Columns v, Columns out) override {
    const int64_t count = v.rows * v.columns;
    data_.normal_product(weights_for(v), out);
    for (int64_t k = 0; k < count; ++k) {
      out.data[k] = out.data[k] / rows_ + shift_ * weights_.data[k];
    }
    falkon_.solve_outer_transposed(out);
    for (int64_t k = 0; k < count; ++k) out.data[k] += penalty_ * inner_.data[k];
    falkon_.solve_inner_transposed(out);
  }

  // B v, until the next call.
  Columns weights_for(Columns v) {
    std::copy_n(v.data, v.rows * v.columns, inner_.data);
    falkon_.solve_inner(inner_);
    std::copy_n(inner_.data, v.rows * v.columns, weights_.data);
    falkon_.solve_outer(weights_);
    return weights_;
  }

  // Turns Knm'y into the right-hand side.
  void to_right_side(Columns projected) const {
    for (int64_t k = 0; k < projected.rows * projected.columns; ++k) projected.data[k] /= rows_;
    falkon_.solve_outer_transposed(projected);
    falkon_.solve_inner_transposed(projected);
  }

 private:
  const Falkon& falkon_;
  DataPass& data_;
  double rows_;
  double penalty_;
  double shift_;
  Matrix<double> inner_;
  Matrix<double> weights_;
};

// Floyd's algorithm: every subset is as likely, and nothing is stored for the other rows.
std::vector<int64_t> draw_rows(int64_t count, int64_t rows, uint64_t seed) {
  Random random(seed);
  std::set<int64_t> drawn;
  for (int64_t last = rows - count; last < rows; ++last) {
    if (!drawn.insert(random.below(last + 1)).second) drawn.insert(last);
  }
  return {drawn.begin(), drawn.end()};
}

void draw_centers(SolverCall& call, const NystromProblem& problem, int64_t rows,
                  const Tensor& centers) {
  const std::vector<int64_t> drawn = draw_rows(centers.shape[0], rows, call.solver.seed);
  for (int64_t at = 0; at < std::ssize(drawn); at += kStagedRows) {
    const int64_t count = std::min(kStagedRows, std::ssize(drawn) - at);
    call.copy(
        rows_of(centers, at, count),
        call.gather_over_shards(problem.x, problem.first_row, std::span(drawn).subspan(at, count)));
  }
}

// The fit is linear in the targets, so only centring them changes it, and their scale is 1.
std::vector<double> center_targets(SolverCall& call, const Tensor& y, double rows, Model& model) {
  std::vector<double> means(y.shape[1]);
  if (!call.solver.standardize) return means;
  for (int64_t at = 0; at < y.shape[0]; at += kStagedRows) {
    const Matrix<double> stage =
        call.fetch_matrix(rows_of(y, at, std::min(kStagedRows, y.shape[0] - at)));
    for (int64_t i = 0; i < stage.rows; ++i) {
      for (int64_t t = 0; t < stage.columns; ++t) means[t] += stage(i, t) / rows;
    }
  }
  call.sum_over_shards(means);
  std::vector<double> ones(means.size(), 1);
  const auto store = [&](const char* name, std::vector<double>& values) {
    const Shape shape = {1, {std::ssize(values)}};
    call.copy(model.add(name, y.dtype, shape),
              {reinterpret_cast<std::byte*>(values.data()), Dtype::Float64, shape, {1}});
  };
  store("target_mean", means);
  store("target_scale", ones);
  return means;
}

int64_t count_centers(const NystromProblem& problem, int64_t rows) {
  if (rows == 0) fail(KR_ERR_SHAPE, "x has no rows, but a fit needs at least one point");
  const int64_t count = problem.centers ? problem.centers->shape[0] : problem.n_centers;
  if (count < 1) {
    fail(problem.centers ? KR_ERR_SHAPE : KR_ERR_ARGUMENT, "a fit needs at least one centre, not ",
         count);
  }
  return problem.centers ? count : std::min(count, rows);
}

int64_t nystrom_bytes(int64_t centers, int64_t dim, int64_t targets) {
  const int64_t factors = Falkon::bytes_needed(centers, dim);
  // For a reduction to pack its points, and for the partial sums of a dense product.
  const int64_t working =
      (int64_t{256} << 10) + 2048 * dim + std::min<int64_t>(factors / 8, 8 << 20);
  return factors + working + DataPass::bytes_needed(centers, targets) +
         checked_product(8 * kNystromVectors * centers, targets);
}

void check_problem(SolverCall& call, const NystromProblem& problem, const Kernel& kernel,
                   int64_t centers) {
  if (!(problem.penalty >= 0) || std::isinf(problem.penalty)) {
    fail(std::isnan(problem.penalty) ? KR_ERR_NOT_FINITE : KR_ERR_ARGUMENT,
         "the penalty must be finite and not negative, but it is ", problem.penalty);
  }
  if (problem.y.shape[1] > kMaxDim) {
    fail(KR_ERR_LIMIT, "y has ", problem.y.shape[1], " targets, above the limit of ", kMaxDim);
  }
  call.memory.require(nystrom_bytes(centers, kernel.dim(), problem.y.shape[1]),
                      cat("Nystrom regression with ", centers, " centres"));
  Lapack::get();
  call.require_finite(problem.x, "x");
  call.require_finite(problem.y, "y");
  if (problem.centers) call.require_finite(*problem.centers, "centers");
  for (size_t k = 0; k < problem.parameters.size(); ++k) {
    call.require_finite(problem.parameters[k], kernel.parameters()[k].name);
  }
}

}  // namespace

Report fit_nystrom(SolverCall& call, const NystromProblem& problem, Model& model) {
  Kernel kernel(call, model.kernel());
  const Dtype dtype = problem.x.dtype;
  const int64_t targets = problem.y.shape[1];
  auto rows = static_cast<double>(problem.x.shape[0]);
  call.sum_over_shards({&rows, 1});
  const int64_t m = count_centers(problem, static_cast<int64_t>(rows));
  check_problem(call, problem, kernel, m);
  kernel.set_parameters(problem.parameters);

  const Tensor centers = model.add("points", dtype, matrix_shape(m, kernel.dim()));
  const Tensor weights = model.add("weights", dtype, matrix_shape(m, targets));
  model.add_parameters(std::span<const Tensor>(kernel.inputs(centers, centers)).subspan(2));
  if (problem.centers) {
    call.copy(centers, *problem.centers);
  } else {
    draw_centers(call, problem, static_cast<int64_t>(rows), centers);
  }
  const std::vector<double> offsets = center_targets(call, problem.y, rows, model);

  std::optional<SolverCall::Part> part(std::in_place, call, 0, 0.1);
  const Falkon falkon(call, kernel, centers, problem.penalty);
  part.emplace(call, 0.1, 0.15);
  const Matrix<double> right_side(call.memory, m, targets);
  const Matrix<double> solution(call.memory, m, targets);
  DataPass data(call, kernel, problem.x, centers, targets);
  NormalEquations equations(call, falkon, data, solution, rows, problem.penalty);
  data.project(problem.y, offsets, right_side);
  call.require_finite(right_side.tensor(), "the product of the kernel and the targets");
  equations.to_right_side(right_side);

  part.emplace(call, 0.15, 1);
  const auto rule =
      StoppingRule::of(call, dtype == Dtype::Float32 ? 1e-4 : 1e-6, kNystromIterations);
  Report report = conjugate_gradients(call, equations, right_side, solution, rule);
  call.copy(weights, equations.weights_for(solution).tensor());
  call.require_finite(weights, "the fitted array of weights");
  report.preconditioner_rank = static_cast<double>(m);
  report.jitter = falkon.jitter();
  return report;
}

}  // namespace kr::solve
