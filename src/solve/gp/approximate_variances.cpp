#include "solve/gp/approximate_variances.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "solve/gp/conditioning.h"

namespace kr::solve {
namespace {

// A trend's share of a variance needs no correlations if it is surely below this.
constexpr double kNegligibleTrendShare = 0.004;

// The model has the standard errors of its trend. The correlations among a level and slopes take a
// solve, so they are found only where they matter, and are then kept.
class TrendShare {
 public:
  explicit TrendShare(const Posterior& posterior)
      : posterior_(posterior), errors_(posterior.model.values("trend_error")) {}

  // Gives the model's trend_origin as the covariance sees it.
  std::vector<double> origin() const {
    std::vector<double> origin = posterior_.model.values("trend_origin");
    for (size_t j = 0; j < std::min(origin.size(), posterior_.frame.origin.size()); ++j)
      origin[j] -= posterior_.frame.origin[j];
    return origin;
  }

  double operator()(std::span<const double> missed, double variance) const {
    double uncorrelated = 0;
    double most = 0;
    for (size_t k = 0; k < missed.size(); ++k) {
      uncorrelated += std::pow(missed[k] * errors_[k], 2);
      most += std::abs(missed[k] * errors_[k]);
    }
    if (missed.size() == 1 || most * most <= kNegligibleTrendShare * variance) return uncorrelated;
    if (covariance_.empty()) covariance_ = find_covariance();
    double share = 0;
    for (size_t k = 0; k < covariance_.size(); ++k)
      share += missed[k / missed.size()] * covariance_[k] * missed[k % missed.size()];
    return share;
  }

 private:
  // It is NaN if the solve falls short, so that those points go to a method that will report it.
  std::vector<double> find_covariance() const {
    const auto& [call, model, slot, frame] = posterior_;
    if (const std::vector<double>* kept = slot.trend_covariance.find({})) return *kept;
    const SolverCall::ProgressRange progress(call, 0.0, 0.0);
    const Conditioning conditioning(call, model, {Dtype::Float64, frame.origin}, nullptr,
                                    std::ssize(errors_));
    std::vector<double> found = conditioning.trend_covariance(origin());
    if (conditioning.report().converged == 0) {
      std::ranges::fill(found, Report::kAbsent);
    } else if (!call.solver.tolerance) {
      slot.trend_covariance.get([&] { return found; });
    }
    return found;
  }

  const Posterior& posterior_;
  std::vector<double> errors_;
  mutable std::vector<double> covariance_;
};

Matrix<double> placed(const Posterior& posterior, const Tensor& x) {
  const PointFrame frame{Dtype::Float64, posterior.frame.origin};
  return posterior.call.fetch_matrix(frame.place(posterior.call, x));
}

std::optional<CellTree> make_tree(const Posterior& posterior, Covariance& covariance) {
  SolverCall& call = posterior.call;
  const SolverCall::OnCpu on_cpu(call);
  const Matrix<double> points = placed(posterior, posterior.model.array("points"));
  const std::optional<Metric> metric = local_metric(call, covariance, points);
  if (!metric) return std::nullopt;
  // A point without noise gets so little that it is lost in rounding.
  const double least =
      std::pow(std::numeric_limits<double>::epsilon(), 2) *
      covariance.mean_diagonal(points.row_range(0, std::min<int64_t>(points.rows, 1024)).tensor());
  std::vector<double> noise = posterior.model.values("noise");
  for (double& variance : noise) variance = std::max({variance, least, 1e-200});
  return CellTree(call, points, noise, *metric);
}

}  // namespace

std::optional<CellVariances> approximate_variances(const Posterior& posterior, const Tensor& x) {
  SolverCall& call = posterior.call;
  const Model& model = posterior.model;
  const int64_t n = model.array("points").shape[0];
  const int64_t dim = x.shape[1];
  const Method method = call.solver.method;
  if (method != Method::Vecchia && (method != Method::Auto || n <= kSurelyKeptPoints))
    return std::nullopt;
  if (dim > kMostCellDim || n > std::numeric_limits<int32_t>::max() / 2) return std::nullopt;
  // Making the tree takes as much again as keeping it.
  if (2 * CellTree::bytes(n, dim) + cell_variance_bytes() +
          checked_product(x.shape[0], 16 * (dim + 1)) >
      call.memory.available())
    return std::nullopt;

  Covariance covariance(call, model.plans());
  covariance.set_parameters(model.parameters());
  std::optional<double> known_cost;
  if (method == Method::Vecchia) known_cost = HUGE_VAL;
  const auto rival_cost = [&] {
    if (!known_cost)
      known_cost = Conditioning::cost_per_test(call, model, posterior.slot, x.shape[0]);
    return *known_cost;
  };
  const std::optional<CellTree>& tree =
      posterior.slot.cells.get([&] { return make_tree(posterior, covariance); });
  if (!tree) return std::nullopt;
  call.memory.charge(CellTree::bytes(n, dim), cat("a tree of ", n, " points"));
  const TrendShare share(posterior);
  const Ladder::Trend trend{share.origin(), share};
  return cell_variances(call, covariance, *tree, model.find("trend") == nullptr ? nullptr : &trend,
                        placed(posterior, x), rival_cost);
}

std::string describe(const CellVariances& found) {
  return cat("conditioned on up to ", found.most_cells,
             " cells of training points. With more cells, the deviations of ", found.checked,
             " checked points changed by at most ", rounded(100 * found.error), "%");
}

}  // namespace kr::solve
