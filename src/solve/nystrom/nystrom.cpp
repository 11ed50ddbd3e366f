#include "solve/nystrom/nystrom.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "solve/algebra/lapack.h"
#include "solve/model/covariance.h"
#include "solve/model/covariance_units.h"
#include "solve/model/moments.h"
#include "solve/nystrom/center_matrix.h"
#include "solve/nystrom/methods.h"
#include "solve/nystrom/nystrom_search.h"

namespace kr::solve {
namespace {

constexpr int64_t kDefaultCenters = 1000;
constexpr double kDefaultPenalty = 1e-5;
// So many rows of the data are held in float64 at once.
constexpr int64_t kRowsAtOnce = 64;

void draw_centers(SolverCall& call, const TrainingRows& rows, const Tensor& x,
                  const Tensor& centers) {
  const std::vector<int64_t> drawn = rows.draw(centers.shape[0]);
  for (int64_t at = 0; at < std::ssize(drawn); at += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, std::ssize(drawn) - at);
    call.copy(rows_of(centers, at, count), rows.gather(x, std::span(drawn).subspan(at, count)));
  }
}

int64_t count_centers(const NystromProblem& problem, int64_t rows) {
  const int64_t drawn = problem.n_centers == KR_DEFAULT ? kDefaultCenters : problem.n_centers;
  const int64_t count = problem.centers ? problem.centers->shape[0] : drawn;
  if (count < 1) {
    fail(problem.centers ? KR_ERR_SHAPE : KR_ERR_ARGUMENT, "a fit needs at least one centre, not ",
         count);
  }
  return problem.centers ? count : std::min(count, rows);
}

void check_problem(SolverCall& call, const NystromProblem& problem, const Covariance& covariance,
                   int64_t centers, bool draws_all, double penalty) {
  if (!(penalty >= 0) || std::isinf(penalty)) {
    fail(std::isnan(penalty) ? KR_ERR_NOT_FINITE : KR_ERR_ARGUMENT, "the ", named("penalty"),
         " must be finite and not negative, but it is ", penalty);
  }
  if (problem.y.shape[1] > kMaxDim) {
    fail(KR_ERR_LIMIT, named("y"), " has ", problem.y.shape[1], " targets, above the limit of ",
         kMaxDim);
  }
  require_memory(call, centers, covariance.dim(), problem.y.shape[1], draws_all && penalty > 0);
  Lapack::get();
  call.require_finite(problem.x, "x");
  call.require_finite(problem.y, "y");
  if (problem.centers) call.require_finite(*problem.centers, "centers");
  for (size_t k = 0; k < problem.parameters.size(); ++k) {
    if (problem.parameters[k].data == nullptr) continue;
    call.require_finite(problem.parameters[k], covariance.parameters()[k].name);
  }
}

// Gives the parameters, unless they are left to the data. One that only scales the covariance, such
// as the scale of `linear`, would change what a given penalty means, so with a penalty it is 1.
std::optional<std::vector<double>> stated_parameters(SolverCall& call, const Covariance& covariance,
                                                     const NystromProblem& problem) {
  const CovarianceUnits units = covariance_units(covariance.plan());
  const bool one_amplitude =
      std::ranges::count(units.parameters, 0, &ParameterUnit::variance) + 1 ==
      std::ssize(units.parameters);
  std::vector<double> components(covariance.parameter_components(), 1);
  for (size_t k = 0; k < problem.parameters.size(); ++k) {
    const ParameterUnit& unit = units.parameters[k];
    if (problem.parameters[k].data != nullptr) {
      std::ranges::copy(call.fetch_vector(problem.parameters[k]), components.begin() + unit.first);
    } else if (problem.penalty == static_cast<double>(KR_DEFAULT) || !one_amplitude ||
               unit.variance == 0) {
      return std::nullopt;
    } else {
      std::fill_n(components.begin() + unit.first, unit.dim, unit.value_for(1));
    }
  }
  return components;
}

// For such targets the penalty would be spent on the mean of a target, and leave little for its
// variation.
bool lies_far_from_zero(const Moments& targets) {
  for (size_t t = 0; t < targets.means.size(); ++t) {
    if (std::abs(targets.means[t]) > 4 * targets.deviations[t]) return true;
  }
  return false;
}

// A frame needs only the mean of the points, so with weights their mean stands in for them.
PointFrame weighted_frame(SolverCall& call, Model& model, const TrainingRows& rows, const Tensor& x,
                          Dtype dtype, bool standardize) {
  if (!standardize || !(rows.has_gaps() || rows.is_uneven())) {
    return training_frame(call, model, x, dtype, standardize);
  }
  std::vector<double> mean = rows.moments(x).means;
  const Columns point{mean.data(), 1, x.shape[1], x.shape[1]};
  return training_frame(call, model, point.tensor(), dtype, standardize);
}

}  // namespace

Report fit_nystrom(SolverCall& call, const NystromProblem& problem, Model& model) {
  if (call.solver.method == Method::Vecchia) {
    fail(KR_ERR_OPTION, "the method of Nystrom regression must be auto, cholesky or cg");
  }
  Covariance covariance(call, model.covariance());
  const int64_t targets = problem.y.shape[1];
  const TrainingRows rows(call, problem.x.shape[0], problem.weights);
  const int64_t m = count_centers(problem, rows.total());
  const bool is_default = problem.penalty == static_cast<double>(KR_DEFAULT);
  double penalty = is_default ? kDefaultPenalty : problem.penalty;
  const bool draws_all = !problem.centers && m == rows.total();
  check_problem(call, problem, covariance, m, draws_all, penalty);

  Moments moments = rows.moments(problem.y);
  const Dtype dtype = model_dtype(problem.x, problem.y, moments);
  const Tensor centers = model.add("points", dtype, matrix_shape(m, covariance.dim()));
  if (problem.centers) {
    call.copy(centers, *problem.centers);
  } else {
    draw_centers(call, rows, problem.x, centers);
  }

  std::optional<std::vector<double>> parameters = stated_parameters(call, covariance, problem);
  const bool standardize =
      call.solver.standardize.value_or(!parameters || lies_far_from_zero(moments));
  std::vector<double> offsets(targets);
  if (standardize) {
    // The fit is linear in the targets, so only centring them changes it, and their scale is 1.
    model.add("target_mean", dtype, moments.means);
    model.add("target_scale", dtype, std::vector<double>(targets, 1));
    offsets = model.values("target_mean");
  }
  PointFrame frame = weighted_frame(call, model, rows, problem.x, dtype, standardize);
  // The default penalty assumes a covariance of size 1, so it is scaled for one that the search
  // chooses.
  const Penalty weight{penalty, is_default && !parameters};
  if (!parameters) {
    const SolverCall::ProgressRange progress(call, 0.0, 0.0);
    parameters = search_nystrom(call, covariance, problem, frame, centers, rows, offsets, weight);
  }
  model.add_parameters(dtype, *parameters);
  covariance.set_parameters(model.parameters());
  OwnedTensor placed = frame.place(call, centers);
  const std::vector<double> shares =
      !problem.centers && rows.is_uneven() ? rows.shares_of_draw(m) : std::vector<double>();
  const double diagonal =
      call.most_over_shards(std::abs(mean_center_diagonal(call, covariance, placed, shares)));
  penalty = weight.beside(diagonal);

  std::vector<double> units(targets);
  for (int64_t t = 0; t < targets; ++t) {
    units[t] = unit_near(std::abs(moments.means[t] - offsets[t]) + moments.deviations[t]);
  }
  const auto widen = [&] {
    frame.dtype = Dtype::Float64;
    placed = frame.place(call, centers);
  };
  const auto solve = [&] {
    const NystromLoss loss{rows,  frame,  problem.x, problem.y, offsets,
                           units, placed, penalty,   diagonal,  shares};
    return minimise(call, covariance, loss, draws_all);
  };
  if (frame.dtype == Dtype::Float32 &&
      !CenterRounding::resolves(m, diagonal, penalty, frame.dtype)) {
    widen();
  }
  NystromWeights solved = solve();
  if (frame.dtype == Dtype::Float32 && falls_short(call, solved.report)) {
    widen();
    solved = solve();
  }
  if (frame.dtype == Dtype::Float64 && penalty > 0 &&
      !CenterRounding::resolves(m, diagonal, 10 * penalty, frame.dtype)) {
    solved.report.converged = 0;
    solved.report.message = cat(
        "did not converge: the kernel is so large that float64 loses a penalty of ",
        rounded(penalty), " beside it. Raise the penalty, or give each coordinate its own scale");
  }
  model.add_weights(dtype, matrix_shape(m, targets), solved.weights.elements(),
                    frame.dtype == Dtype::Float64);
  return solved.report;
}

}  // namespace kr::solve
