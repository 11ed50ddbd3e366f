#include "solve/gp/gp_fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "solve/algebra/derived_plan.h"
#include "solve/gp/given_values.h"
#include "solve/gp/gp_search.h"
#include "solve/gp/vecchia_climb.h"
#include "solve/model/moments.h"
#include "solve/model/point_frame.h"
#include "solve/model/repeated_points.h"

namespace kr::solve {
namespace {

// How the targets that the fit sees come from the user's.
struct TargetScaling {
  std::vector<double> means;
  std::vector<double> scales;
  double unit = 1;  // the root mean square of the scales
};

// Targets are scaled to a common spread, unless a variance that the user holds applies to them all.
// That spread stays in the data's units where the covariance can follow it and the dtype can square
// it.
TargetScaling choose_scaling(Moments moments, Dtype dtype, bool has_amplitude,
                             bool share_variances) {
  TargetScaling scaling{std::move(moments.means), std::move(moments.deviations)};
  double spread = 0;
  for (const double scale : scaling.scales) spread = std::hypot(spread, scale);
  const auto varying =
      std::ranges::count_if(scaling.scales, [](double scale) { return scale > 0; });
  spread = spread > 0 ? spread / std::sqrt(static_cast<double>(varying)) : 1;
  const bool is_moderate = std::abs(std::log10(spread)) < (dtype == Dtype::Float32 ? 10 : 50);
  scaling.unit = has_amplitude && is_moderate ? 1 : spread;
  round_to(dtype, {&scaling.unit, 1});
  for (double& scale : scaling.scales) {
    scale = scaling.unit * (share_variances || scale == 0 ? 1 : scale / spread);
  }
  round_to(dtype, scaling.means);
  round_to(dtype, scaling.scales);
  return scaling;
}

// Where a covariance is 0, as a dot product is at the origin, the level alone makes the prediction.
// The targets' mean would then be claimed with no doubt at all, so the level is fitted instead.
Trend choose_trend(SolverCall& call, Covariance& covariance) {
  if (call.solver.trend != Trend::None) return call.solver.trend;
  const SolverCall::OnCpu on_cpu(call);
  const Matrix<double> origin(call.memory, 1, covariance.dim());
  covariance.set_parameters(std::vector<double>(covariance.parameter_components(), 1));
  return covariance.mean_diagonal(origin.tensor()) == 0 ? Trend::Constant : Trend::None;
}

std::string describe_ascent(const GpMaximum& maximum) {
  const std::string steps = cat(maximum.steps, maximum.steps == 1 ? " step" : " steps");
  if (maximum.outcome == Ascent::Converged) return cat("the fit ended after ", steps);
  if (maximum.outcome == Ascent::Capped) {
    return cat("the likelihood was still rising at fit_iterations, after ", steps);
  }
  return cat("the fit was stuck after ", steps, ": the matrix is too near to singular further on");
}

// Copies of a row and targets that are all 0 say nothing of the parameters, and would only pull the
// noise down. So the search leaves them out.
GpSearchResult search_on_evidence(SolverCall& call, const GpProblem& problem, GpLikelihood& whole) {
  if (is_held(call, "noise") || problem.noise.size() > 1) return search_gp(call, problem, whole);
  const std::vector<int64_t> rows = rows_without_copies(call, problem.x, problem.y);
  const std::vector<double> sizes = column_products(call, problem.y, problem.y);
  std::vector<int64_t> columns;
  for (int64_t t = 0; t < problem.y.columns; ++t) {
    if (sizes[t] > 0) columns.push_back(t);
  }
  if (columns.empty() || rows.size() * columns.size() == problem.y.elements().size()) {
    return search_gp(call, problem, whole);
  }
  const OwnedTensor x = call.gather(problem.x, rows);
  const Matrix<double> y(call.memory, std::ssize(rows), std::ssize(columns));
  for (int64_t i = 0; i < y.rows; ++i) {
    for (int64_t t = 0; t < y.columns; ++t) y(i, t) = problem.y(rows[i], columns[t]);
  }
  GpLikelihood likelihood(call, problem.covariance, x, y, call.solver.method, problem.trend);
  GpSearchResult found = search_gp(call,
                                   {problem.covariance, x, y, problem.parameters, problem.noise,
                                    problem.bounds, problem.trend, problem.trend_origin},
                                   likelihood);
  found.is_evaluated = false;
  return found;
}

struct GpFit {
  Hyperparameters values;
  Matrix<double> weights;
  bool needs_float64;
  Report report;
  GpLikelihood::FittedTrend trend;
};

// The error of a large fit's likelihood is a tiny share of it, and each probe costs as much as a
// target.
int64_t probes_of_large_fit(int64_t points) { return points > 4 * kMostDensePoints ? 1 : 3; }

// A large fit takes long, so it must not run out of memory at the end.
void require_room(const SolverCall& call, const GpProblem& problem, int64_t probes) {
  constexpr int64_t kBytesOfSide = 144;  // for each point, in the solve and in its far field
  constexpr int64_t kBytesOfFarField = 300;
  const int64_t n = problem.y.rows;
  const int64_t slopes = problem.trend == Trend::Linear ? problem.x.shape[1] : 0;
  const int64_t width =
      problem.y.columns + probes + slopes + (problem.trend == Trend::None ? 0 : 1);
  call.memory.require(
      vecchia_climb_bytes(problem) + checked_product(n, kBytesOfFarField + kBytesOfSide * width),
      cat("a Gaussian process on ", n, " points"));
}

std::string describe_likelihood(const GpLikelihood& likelihood, const Report& report) {
  if (likelihood.is_exact()) return "The likelihood is exact";
  return cat("The likelihood is that of the exact process, by Lanczos quadrature from ",
             likelihood.probes, likelihood.probes == 1 ? " probe" : " probes",
             ", with a standard error of ", rounded(report.standard_error));
}

// Probes cannot resolve eigenvalues that the rounding of a product hides, and would run to the cap
// on iterations. So a large fit's likelihood takes at least this much noise. Its weights do not.
Hyperparameters with_resolved_noise(const GpProblem& problem, Hyperparameters values) {
  problem.covariance.set_parameters(values.parameters);
  const double least = epsilon_of(Dtype::Float64) * static_cast<double>(problem.y.rows) *
                       problem.covariance.mean_diagonal(problem.x);
  for (double& variance : values.noise) variance = std::max(variance, least);
  return values;
}

// The weights are solved for after the fitted values have been rounded to `dtype`.
GpFit fit_problem(SolverCall& call, const GpProblem& problem, Dtype dtype) {
  GpLikelihood likelihood(call, problem.covariance, problem.x, problem.y, call.solver.method,
                          problem.trend);
  double searching = 0.9;
  const bool is_large_fit = is_large(problem) && !likelihood.is_exact() &&
                            call.solver.method != Method::ConjugateGradients;
  if (is_large_fit) {
    likelihood.probes = call.solver.probes.value_or(probes_of_large_fit(problem.y.rows));
    require_room(call, problem, likelihood.probes);
    searching = 0.5;
  }
  std::optional<SolverCall::ProgressRange> progress(std::in_place, call, 0.0, searching);
  auto [fitted, maximum, is_evaluated, approximation] =
      search_on_evidence(call, problem, likelihood);
  round_to(dtype, fitted.parameters);
  round_to(dtype, fitted.noise);
  progress.emplace(call, searching, 0.9);
  const Hyperparameters resolved = is_large_fit ? with_resolved_noise(problem, fitted) : fitted;
  if (!is_evaluated) maximum.report = likelihood.evaluate(resolved, nullptr);
  progress.emplace(call, 0.9, 1.0);
  Matrix<double> weights(call.memory, problem.y.rows, problem.y.columns);
  const bool has_trend = problem.trend != Trend::None;
  GpLikelihood::FittedTrend trend =
      has_trend ? likelihood.fit_trend(fitted, problem.trend_origin) : GpLikelihood::FittedTrend();
  auto [report, needs_float64] =
      likelihood.solve_weights(fitted, has_trend ? trend.residuals : problem.y, weights);
  if (has_trend && trend.report.converged == 0) report.include(trend.report);

  const Report& evaluated = maximum.report;
  report.message =
      cat(describe_ascent(maximum), approximation.empty() ? "" : ". Its steps were on ",
          approximation, ". The solve for its weights ", report.message);
  if (evaluated.converged == 0) report.message += ". That for its likelihood " + evaluated.message;
  report.message += ". " + describe_likelihood(likelihood, evaluated);
  if (resolved.noise != fitted.noise)
    report.message += ". For it alone, the noise was raised to 2e-16 of the matrix's trace";
  if (maximum.outcome != Ascent::Converged || evaluated.converged == 0) report.converged = 0;
  report.iterations = static_cast<double>(maximum.steps);
  report.log_likelihood = evaluated.log_likelihood;
  report.standard_error = evaluated.standard_error;
  return {std::move(fitted), std::move(weights), needs_float64, std::move(report),
          std::move(trend)};
}

// Fits a covariance whose size follows the unit of the points, with no parameter to make up for
// that. It is given a factor, which then moves into the scales of the targets.
GpFit fit_with_amplitude(SolverCall& call, const GpProblem& problem, Dtype dtype,
                         TargetScaling& scaling) {
  ParsedFormula formula = formula_of(problem.covariance.plan());
  const NodeId amplitude = add_variable(formula, "(amplitude)", Category::Parameter, 1);
  formula.term = formula.graph.mul(formula.term, amplitude);
  const Plan plan(recipe_for("Sum"), std::move(formula));
  Covariance covariance(call, plan);
  std::vector<Tensor> given(problem.parameters.begin(), problem.parameters.end());
  given.emplace_back();
  GpFit fit = fit_problem(call,
                          {covariance, problem.x, problem.y, given, problem.noise, problem.bounds,
                           problem.trend, problem.trend_origin},
                          dtype);
  const double factor = fit.values.parameters.back();
  for (double& variance : fit.values.noise) variance /= factor;
  for (double& weight : fit.weights.elements()) weight *= std::sqrt(factor);
  for (double& scale : scaling.scales) scale *= std::sqrt(factor);
  for (double& slope : fit.trend.slopes.elements()) slope /= std::sqrt(factor);
  for (double& error : fit.trend.standard_errors) error /= std::sqrt(factor);
  return fit;
}

// The fit is of these `rows` of the model's points, and the others get no weight.
void store_fit(SolverCall& call, Model& model, const GpFit& fit, std::span<const int64_t> rows) {
  const Dtype dtype = model.array("points").dtype;
  const int64_t n = model.array("points").shape[0];
  std::vector<double> noise(fit.values.noise.size() > 1 ? n : 1);
  for (size_t k = 0; k < fit.values.noise.size(); ++k) noise[rows[k]] = fit.values.noise[k];
  const Matrix<double> weights(call.memory, n, fit.weights.columns);
  for (int64_t k = 0; k < fit.weights.rows; ++k) {
    std::copy_n(&fit.weights(k, 0), weights.columns, &weights(rows[k], 0));
  }
  model.add_parameters(dtype, fit.values.parameters);
  model.add("noise", dtype, noise);
  model.add_weights(dtype, weights.tensor().shape, weights.elements(), fit.needs_float64);
}

// `removed` was taken out of the targets, before they were divided by `scales`.
void store_trend(Model& model, const GpFit& fit, Columns removed, std::span<const double> scales) {
  const Dtype dtype = model.array("points").dtype;
  for (int64_t j = 0; j < removed.rows; ++j) {
    for (int64_t t = 0; t < removed.columns; ++t) {
      removed(j, t) += (scales.empty() ? 1 : scales[t]) * fit.trend.slopes(j, t);
    }
  }
  model.add("trend", dtype, removed.tensor().shape, removed.elements());
  model.add("trend_error", dtype, fit.trend.standard_errors);
}

}  // namespace

Report fit_gp(SolverCall& call, Model& model, const Tensor& x, const Tensor& y,
              std::span<const Tensor> parameters, const Tensor* noise) {
  Covariance covariance(call, model.plans());
  const CovarianceUnits units = covariance_units(model.covariance());
  check_given_values(call, covariance, units, parameters, noise);
  const bool standardize = call.solver.standardize.value_or(true);
  const Trend kind_of_trend =
      standardize && x.shape[0] > 1 ? choose_trend(call, covariance) : call.solver.trend;
  const TrendBasis trend(call, kind_of_trend, x);

  Matrix<double> targets = call.fetch_matrix(y);
  Moments moments = column_moments(call, targets.tensor());
  Moments resolved = moments;
  Matrix<double> removed;
  if (trend.size() > 0) {
    // The search, and the dtype, must resolve what the trend leaves.
    removed = trend.remove(call, x, targets);
    moments = column_moments(call, targets.tensor());
    for (int64_t t = 0; t < targets.columns; ++t)
      resolved.means[t] = std::abs(resolved.means[t]) + resolved.deviations[t];
    resolved.deviations = moments.deviations;
  }
  const Dtype dtype = model_dtype(x, y, resolved);
  call.copy(model.add("points", dtype, x.shape), x);
  if (!trend.means().empty()) model.add("trend_origin", dtype, trend.means());
  std::vector<double> trend_origin = model.values("trend_origin");
  if (trend.size() > 0) removed = trend.as_slopes(call, removed, trend_origin);

  TargetScaling scaling;
  if (standardize) {
    scaling = choose_scaling(std::move(moments), dtype, units.has_amplitude,
                             holds_a_variance(call, covariance, units, parameters, noise));
    for (int64_t i = 0; i < targets.rows; ++i) {
      for (int64_t t = 0; t < targets.columns; ++t) {
        targets(i, t) = (targets(i, t) - scaling.means[t]) / scaling.scales[t];
      }
    }
  }
  const PointFrame frame = training_frame(call, model, x, dtype, standardize);
  OwnedTensor points = frame.place(call, x);
  for (size_t j = 0; j < std::min(trend_origin.size(), frame.origin.size()); ++j)
    trend_origin[j] -= frame.origin[j];
  const std::vector<OwnedTensor> scaled = parameters_in_unit(call, parameters, units, scaling.unit);
  const std::vector<Tensor> given(scaled.begin(), scaled.end());
  std::vector<double> variances;
  if (noise != nullptr) variances = fetch_noise(call, *noise);
  for (double& variance : variances) variance = variance / scaling.unit / scaling.unit;

  const std::vector<int64_t> rows = merge_noiseless_repeats(call, points, targets, variances);
  if (std::ssize(rows) < targets.rows) {
    points = call.gather(points, rows);
    targets = call.fetch_matrix(call.gather(targets.tensor(), rows));
    variances = noise_of_rows(variances, rows);
  }
  double log_scales = 0;
  for (const double scale : scaling.scales) log_scales += std::log(scale);

  const std::vector<ParameterBounds> bounds = bounds_in_unit(call, covariance, units, scaling.unit);
  const GpProblem problem{covariance, points, targets,       given,
                          variances,  bounds, kind_of_trend, trend_origin};
  const auto is_free = [&](const Variable& parameter) { return !is_held(call, parameter.name); };
  const bool needs_amplitude = standardize && units.has_length && !units.has_amplitude &&
                               std::ranges::any_of(covariance.parameters(), is_free);
  GpFit fit = needs_amplitude ? fit_with_amplitude(call, problem, dtype, scaling)
                              : fit_problem(call, problem, dtype);
  store_fit(call, model, fit, rows);
  if (trend.size() > 0) store_trend(model, fit, removed, scaling.scales);
  if (standardize) {
    model.add("target_mean", dtype, scaling.means);
    model.add("target_scale", dtype, scaling.scales);
  }
  fit.report.log_likelihood -= static_cast<double>(targets.rows - trend.size()) * log_scales;
  if (targets.rows < y.shape[0])
    fit.report.message += ". Repeated points without noise were averaged";
  return fit.report;
}

}  // namespace kr::solve
