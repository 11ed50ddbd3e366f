#include "solve/gp/pathwise.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/random.h"
#include "solve/algebra/dense.h"
#include "solve/algebra/far_sums.h"
#include "solve/gp/trend.h"
#include "solve/model/predict_mean.h"

namespace kr::solve {
namespace {

// Keeps the draws apart from the pivots and the dense samples, which have the same seed.
constexpr uint64_t kPathStream = 0x7061746873U;

// The prior's blocks double until the deviations at so many test points are within this share.
constexpr int64_t kCheckedPaths = 8;
constexpr double kMostPathError = 0.02;
constexpr int64_t kLeastPathSide = 128;
constexpr int64_t kMostPathSide = 1024;
// Only points that add this share of the least of those variances get the first larger blocks.
constexpr double kCoarseShare = 0.01;
// Jitter keeps the errors of coarse points from growing as finer ones are drawn. It is this share
// of noise / N, which is as small as a posterior variance gets, and within these shares of the
// prior's.
constexpr double kPathJitterShare = 1e-3;
constexpr double kLeastPathJitter = 1e-12;
constexpr double kMostPathJitter = 1e-8;
// Rounding and the least jitter hide a variance under this share of the prior one.
constexpr double kLeastCheckedShare = 200 * kLeastPathJitter;
// A solve must take that jitter for noise, or else it would try to follow it.
constexpr double kLeastPathNoise = kLeastPathJitter;

// More draws at a time are quicker, if they take no more than this.
constexpr int64_t kMostPathWidth = 32;
constexpr int64_t kPathBytes = int64_t{512} << 20;
constexpr double kLoosestPathTolerance = 1e-4;
// The error of the product that updates a draw, relative to the prior's deviation.
constexpr double kUpdateError = 1e-8;

// In operations of the host's matrix multiplication, for each point: a pass of the prior's factor,
// and the searches, the preconditioner and the check together.
constexpr double kPriorPassCost = 3e5;
constexpr double kPathSetupCost = 2e6;
constexpr double kPathIterations = 15;
// Exact samples are worth a few seconds.
constexpr double kQuickDenseCost = 1e11;
constexpr int64_t kMostPathDim = 4;

// A residual r moves a draw by at most |r| times its deviation over that of the noise. This keeps
// that to 3%, and a residual that is spread over the points does far less.
double path_tolerance(const RidgeSystem& system) {
  const double enough = 0.03 * std::sqrt(system.least_ridge() / system.trace());
  return std::fmin(enough, kLoosestPathTolerance);
}

}  // namespace

int64_t PathwiseSampler::affordable_width(SolverCall& call, const Model& model, int64_t tests,
                                          int64_t draws) {
  const int64_t m = tests;
  const int64_t n = model.array("points").shape[0];
  const int64_t dim = model.array("points").shape[1];
  const std::string what = cat("drawing samples at ", m, " points from a model of ", n);
  if (n + m >= INT32_MAX) fail(KR_ERR_LIMIT, what, " needs more than 32-bit indices");
  const int64_t targets = model.array("weights").shape[1];
  const int64_t functions = std::ssize(model.values("trend")) / targets;
  const int64_t fixed =
      Neighbours::bytes(n + m, dim) + GroupedFactor::bytes(n + m, dim, kLeastPathSide) +
      8 * (n + m) * (2 * dim + 2 * functions + 2 * kCheckedPaths) + 16 * m * targets;
  const int64_t each = 8 * (16 * n + 4 * m);
  call.memory.require(fixed + each, what);
  const int64_t room = (call.memory.available() - fixed) / (2 * each);
  const int64_t wanted =
      std::clamp(std::min(draws, kPathBytes / each), kCheckedPaths, kMostPathWidth);
  // Widths are powers of 2, so that few kernels are compiled.
  return static_cast<int64_t>(
      std::min(std::bit_ceil<uint64_t>(wanted), std::bit_floor(static_cast<uint64_t>(room) | 1U)));
}

double PathwiseSampler::draws_that_pay(SolverCall& call, const Model& model, int64_t tests) {
  const Shape& shape = model.array("points").shape;
  const auto n = static_cast<double>(shape[0]);
  const auto m = static_cast<double>(tests);
  const double joint = m * m * (m / 3 + n);
  const double by_factor = n * n * (n / 3 + m);
  if (joint + by_factor < kQuickDenseCost || shape[1] > kMostPathDim) return 0;
  const OwnedTensor points = call.fetch(model.array("points"), Dtype::Float64);
  Covariance covariance(call, model.plans());
  covariance.set_parameters(model.parameters());
  const CovarianceMatrix matrix(call, covariance, points, kMostPathWidth);
  const double product = matrix.product_cost() / kMostPathWidth;
  const double solve = kPathIterations * product;
  const double dense = joint + std::min(by_factor, m * solve);
  const double setup = (n + m) * kPathSetupCost + kCheckedPaths * solve;
  const double each = solve + product * m / n + (n + m) * kPriorPassCost / kMostPathWidth;
  if (dense < setup + kCheckedPaths * each) return 0;
  // A dense draw is a product with the factor.
  return each > 2 * m * m ? (dense - setup) / (each - 2 * m * m) : HUGE_VAL;
}

PathwiseSampler::PathwiseSampler(SolverCall& call, const Model& model, const PointFrame& frame,
                                 const Tensor& x, int64_t width)
    : call_(call),
      model_(model),
      covariance_(call, model.plans()),
      width_(width),
      points_(PointFrame{Dtype::Float64, frame.origin}.place(call, model.array("points"))),
      tests_(PointFrame{Dtype::Float64, frame.origin}.place(call, x)),
      noise_(fetch_noise(call, model.array("noise"))),
      solves_(Report::exact("")) {
  covariance_.set_parameters(model.parameters());
  join_points();
  entries_.emplace(call, covariance_.plans().entries(),
                   covariance_.inputs(sites_.tensor(), sites_.tensor()));
  const double variance = covariance_.mean_diagonal(points_);
  for (double& noise : noise_) noise = std::max(noise, kLeastPathNoise * variance);

  std::optional<Neighbours> neighbours;
  {
    const SolverCall::ProgressRange progress(call, 0.0, 0.25);
    // This ridge only keeps rounding from choosing the kind of search.
    const double ridge = std::max(1e-6 * covariance_.mean_diagonal(sites_.tensor()), 1e-300);
    neighbours.emplace(call, *entries_, std::span(&ridge, 1), 0, Sequence::InRuns);
    const double least_variance = std::ranges::min(noise_) / static_cast<double>(points_.shape[0]);
    const double jitter = std::fmin(
        std::max(kPathJitterShare * least_variance / variance, kLeastPathJitter), kMostPathJitter);
    prior_.emplace(call, *entries_, *neighbours, sites_.rows, kLeastPathSide, jitter);
  }
  {
    const SolverCall::ProgressRange progress(call, 0.25, 0.25);
    // The preconditioner takes what it finds free, so the draws' own room is held meanwhile.
    const HostMemory::Block held =
        call.memory.allocate(8 * sites_.rows * (2 * kCheckedPaths + 4 * width_));
    matrix_.emplace(call, covariance_, points_, width_);
    system_.emplace(call, *matrix_, noise_);
    system_->choose_preconditioner(StoppingRule::of(call, path_tolerance(*system_)).tolerance);
    measure_trend();
  }
  const SolverCall::ProgressRange progress(call, 0.25, 1.0);
  refine_prior(*neighbours);
}

// Equal points share a site, and so get equal values.
void PathwiseSampler::join_points() {
  const int64_t n = points_.shape[0];
  const int64_t dim = points_.shape[1];
  const Matrix<double> all(call_.memory, n + tests_.shape[0], dim);
  call_.copy(all.row_range(0, n).tensor(), points_);
  call_.copy(all.row_range(n, all.rows - n).tensor(), tests_);
  const auto point = [&](Point row) { return std::span(&all(row, 0), dim); };
  std::vector<Point> order = all_points(all.rows);
  std::ranges::sort(order, std::ranges::lexicographical_compare, point);
  call_.progress().poll();
  site_of_.resize(all.rows);
  Point last = 0;
  for (int64_t k = 1; k < all.rows; ++k) {
    if (!std::ranges::equal(point(order[k]), point(order[k - 1]))) ++last;
    site_of_[order[k]] = last;
  }
  sites_ = Matrix<double>(call_.memory, last + 1, dim);
  for (int64_t i = 0; i < all.rows; ++i) std::copy_n(&all(i, 0), dim, &sites_(site_of_[i], 0));
}

// With `residuals` it replaces the sides with those.
Matrix<double> PathwiseSampler::solve(Columns sides, bool residuals) {
  Matrix<double> solutions(call_.memory, sides.rows, sides.columns);
  const StoppingRule rule = StoppingRule::of(call_, path_tolerance(*system_));
  for (int64_t first = 0; first < sides.columns; first += width_) {
    const SolverCall::ProgressRange progress(call_, first / width_,
                                             ceil_div(sides.columns, width_));
    const int64_t count = std::min(width_, sides.columns - first);
    const Matrix<double> padded(call_.memory, sides.rows, width_);
    const Matrix<double> solved(call_.memory, sides.rows, width_);
    call_.copy(padded.column_range(0, count).tensor(), sides.column_range(first, count).tensor());
    Report found = system_->solve(padded, solved, rule);
    if (falls_short(call_, found) && system_->factor().rows == 0 &&
        may_store_matrix(call_, sides.rows)) {
      system_->factorise();
      found = system_->solve(padded, solved, rule);
    }
    // The default tolerance may ask for more than rounding allows.
    if (!call_.solver.tolerance) found.accept_rounding(1e3 * rule.tolerance);
    solves_.include(found);
    call_.copy(solutions.column_range(first, count).tensor(),
               solved.column_range(0, count).tensor());
    if (!residuals) continue;
    system_->apply(solved, padded);
    for (int64_t i = 0; i < sides.rows; ++i) {
      for (int64_t j = 0; j < count; ++j) sides(i, first + j) -= padded(i, j);
    }
  }
  return solutions;
}

// A draw at a test point is a sum of the prior's values and of noise, with the weights of kriging.
// So its variance under the factor is known, without any draws.
void PathwiseSampler::refine_prior(const Neighbours& neighbours) {
  const int64_t n = points_.shape[0];
  const Points own = Points(site_of_).first(n);
  const std::vector<Point> checked = spread_points(Points(site_of_).subspan(n), kCheckedPaths);
  const int64_t count = std::ssize(checked);
  const std::vector<double> priors = entries_->diagonal(checked);
  std::vector<double> exact = priors;
  std::vector<double> of_noise(count);
  Matrix<double> weights;
  {
    const SolverCall::ProgressRange progress(call_, 0.0, solve_share());
    const Matrix<double> cross(call_.memory, n, count);
    entries_->rectangle(own, checked, cross);
    call_.require_finite(cross.tensor(), "the kernel between the model's points and x");
    const Matrix<double> residuals = call_.fetch_matrix(cross.tensor());
    weights = solve(residuals, true);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < count; ++j) {
        exact[j] -= weights(i, j) * (cross(i, j) + residuals(i, j));
        of_noise[j] += for_row(noise_, i) * weights(i, j) * weights(i, j);
      }
    }
  }
  const SolverCall::ProgressRange progress(call_, solve_share(), 1.0);
  double least_variance = HUGE_VAL;
  for (int64_t j = 0; j < count; ++j)
    least_variance = std::min(least_variance, std::max(exact[j], kLeastCheckedShare * priors[j]));
  for (int64_t side = 2 * kLeastPathSide;; side *= 2) {
    {
      const Matrix<double> sums(call_.memory, sites_.rows, count);
      for (int64_t j = 0; j < count; ++j) sums(checked[j], j) = 1;
      for (int64_t i = 0; i < n; ++i) {
        for (int64_t j = 0; j < count; ++j) sums(own[i], j) -= weights(i, j);
      }
      prior_->multiply_transposed(sums);
      const std::vector<double> of_prior = column_products(call_, sums, sums);
      error_ = 0;
      for (int64_t j = 0; j < count; ++j) {
        const double least = kLeastCheckedShare * priors[j];
        const double ratio =
            (of_prior[j] + of_noise[j] + least) / (std::max(exact[j], 0.0) + least);
        if (least > 0)
          error_ = std::max(error_, std::isnan(ratio) ? HUGE_VAL : std::abs(std::sqrt(ratio) - 1));
      }
    }

    if (is_accurate() || side > kMostPathSide || prior_->side() == sites_.rows ||
        GroupedFactor::bytes(sites_.rows, sites_.columns, side) > call_.memory.available() / 2) {
      return;
    }
    prior_->enlarge(neighbours, side, kCoarseShare * least_variance);
    least_variance /= 4;
  }
}

void PathwiseSampler::measure_trend() {
  if (model_.find("trend") == nullptr) return;
  TrendBasis basis(call_, model_.find("trend_origin") == nullptr ? Trend::Constant : Trend::Linear,
                   points_);
  Matrix<double> at_points(call_.memory, points_.shape[0], basis.size());
  Matrix<double> at_tests(call_.memory, tests_.shape[0], basis.size());
  basis.evaluate(call_, points_, at_points);
  basis.evaluate(call_, tests_, at_tests);
  Matrix<double> solved = solve(at_points);
  Matrix<double> factor(call_.memory, basis.size(), basis.size());
  multiply(call_, factor, at_points.transposed(), solved);
  factorise_trend_precision(call_, factor);
  trend_ = {std::move(at_points), std::move(at_tests), std::move(solved), std::move(factor)};
}

// A solve takes about ten products over the training points.
double PathwiseSampler::solve_share() const {
  const auto n = static_cast<double>(points_.shape[0]);
  return 0.8 * n / (n + static_cast<double>(tests_.shape[0]) / 10);
}

// Gives the means at the test points of a model with these targets.
Matrix<double> PathwiseSampler::predict(Columns targets) {
  Matrix<double> weights;
  {
    const SolverCall::ProgressRange progress(call_, (1 - solve_share()) / 2,
                                             (1 + solve_share()) / 2);
    weights = solve(targets);
  }
  const Matrix<double> coefficients(call_.memory, trend_ ? trend_->factor.rows : 0, width_);
  if (trend_) {
    multiply(call_, coefficients, trend_->at_points.transposed(), weights);
    solve_factored(call_, trend_->factor, coefficients);
    multiply(call_, weights, trend_->solved, coefficients, -1, 1);
  }
  Matrix<double> means(call_.memory, tests_.shape[0], width_);
  if (far_field_pays(call_, model_, means.rows, width_)) {
    std::vector<Tensor> inputs = covariance_.inputs(tests_, points_);
    inputs.push_back(weights.tensor());
    std::vector<Tensor> typical = inputs;
    typical[0] = points_;
    sum_by_far_field(call_, covariance_.product_plan(width_), inputs, std::move(typical),
                     kUpdateError, means.tensor());
  } else {
    const double pairs = static_cast<double>(means.rows) * static_cast<double>(weights.rows);
    const SolverCall::Inexact inexact(
        call_, {.prune_tolerance = pairs >= kLeastPairsToSkip ? kLostInRounding : 0});
    covariance_.product(tests_, points_, weights.tensor(), means.tensor());
  }
  if (trend_) multiply(call_, means, trend_->at_tests, coefficients, 1, 1);
  return means;
}

Matrix<double> PathwiseSampler::draw(int64_t first, double added_noise) {
  Random seeds(call_.solver.seed ^ kPathStream);
  seeds.skip(first);
  std::vector<Random> streams;
  streams.reserve(width_);
  for (int64_t j = 0; j < width_; ++j) streams.emplace_back(seeds.bits());
  const Matrix<double> prior(call_.memory, sites_.rows, width_);
  for (int64_t i = 0; i < prior.rows; ++i) {
    if (i % 65536 == 0) call_.progress().poll();
    for (int64_t j = 0; j < width_; ++j) prior(i, j) = streams[j].normal();
  }
  {
    const SolverCall::ProgressRange progress(call_, 0.0, (1 - solve_share()) / 2);
    prior_->multiply(prior);
  }
  const int64_t n = points_.shape[0];
  const Matrix<double> observed(call_.memory, n, width_);
  for (int64_t i = 0; i < n; ++i) {
    const double deviation = std::sqrt(for_row(noise_, i));
    for (int64_t j = 0; j < width_; ++j)
      observed(i, j) = prior(site_of_[i], j) + deviation * streams[j].normal();
  }
  Matrix<double> drawn = predict(observed);
  const double deviation = std::sqrt(added_noise);
  for (int64_t i = 0; i < drawn.rows; ++i) {
    for (int64_t j = 0; j < width_; ++j) {
      drawn(i, j) = prior(site_of_[n + i], j) - drawn(i, j) +
                    (deviation > 0 ? deviation * streams[j].normal() : 0);
    }
  }
  call_.advance_to(1);
  return drawn;
}

bool PathwiseSampler::is_accurate() const { return error_ <= kMostPathError; }

Report PathwiseSampler::report() const {
  Report report = solves_;
  report.message =
      cat("by Matheron's rule, from Vecchia's approximation of the prior in blocks of ",
          prior_->side(), " points: the deviations at ", std::min(kCheckedPaths, tests_.shape[0]),
          " points are ", is_accurate() ? "within " : "off by up to ", rounded(100 * error_), "%");
  if (!is_accurate()) {
    report.converged = 0;
    report.message += ". Samples at fewer points at a time, by the method cholesky, are exact";
  }
  if (solves_.converged == 0) report.message += cat(". A solve ", solves_.message);
  return report;
}

}  // namespace kr::solve
