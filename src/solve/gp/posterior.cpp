#include "solve/gp/posterior.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "base/random.h"
#include "solve/algebra/dense.h"
#include "solve/gp/approximate_variances.h"
#include "solve/gp/conditioning.h"
#include "solve/gp/pathwise.h"
#include "solve/model/predict_mean.h"

namespace kr::solve {
namespace {

// In float32 a variance is off by some 1e-6 of the prior one, which is 0.1% of this share of it.
constexpr double kLeastFloat32Share = 1e-3;
// Keeps the samples apart from the pivots, which have the same seed.
constexpr uint64_t kSampleStream = 0x73616d706c6573U;

// A new point is taken to be as noisy as the training points are on average.
double added_noise(const Posterior& posterior) {
  if (!posterior.call.solver.include_noise) return 0;
  const std::vector<double> noise = posterior.model.values("noise");
  return std::reduce(noise.begin(), noise.end()) / static_cast<double>(noise.size());
}

std::vector<double> target_scales(const Model& model) {
  std::vector<double> scales = model.values("target_scale");
  scales.resize(model.array("weights").shape[1], 1);
  return scales;
}

// Calls `attempt` by surer methods while it falls short, or gives false for want of digits.
Report with_conditioning(const Posterior& posterior, int64_t tests, bool joint,
                         FunctionRef<bool(Conditioning&, bool is_float32)> attempt) {
  const auto& [call, model, slot, frame] = posterior;
  const auto by = [&posterior, tests, attempt](Dtype dtype,
                                               FactorSlot* kept) -> std::optional<Report> {
    Conditioning conditioning(posterior.call, posterior.model, {dtype, posterior.frame.origin},
                              kept, tests);
    if (!attempt(conditioning, dtype == Dtype::Float32)) return std::nullopt;
    return conditioning.report();
  };
  if (!Conditioning::factor_pays(call, model, slot, tests, joint)) {
    std::optional<Report> report;
    if (frame.dtype == Dtype::Float32 && !joint && model.find("trend") == nullptr)
      report = by(Dtype::Float32, nullptr);
    if (!report) report = by(Dtype::Float64, nullptr);
    if (!falls_short(call, *report) || !may_store_matrix(call, model.array("points").shape[0]))
      return *report;
  }
  return *by(Dtype::Float64, &slot);
}

Report solved_variances(const Posterior& posterior, const Tensor& x, std::span<double> values) {
  SolverCall& call = posterior.call;
  const int64_t tests = x.shape[0];
  const auto attempt = [&](Conditioning& conditioning, bool is_float32) {
    const int64_t width = conditioning.width();
    for (int64_t begin = 0; begin < tests; begin += width) {
      const SolverCall::ProgressRange progress(call, begin / width, ceil_div(tests, width));
      const int64_t count = std::min(width, tests - begin);
      const auto [found, prior] = conditioning.variances(rows_of(x, begin, count));
      if (is_float32 && falls_short(call, conditioning.report())) return false;
      for (int64_t i = 0; i < count; ++i) {
        if (is_float32 && found[i] < kLeastFloat32Share * prior[i]) return false;
        values[begin + i] = found[i];
      }
      call.advance_to(1);
    }
    return true;
  };
  return with_conditioning(posterior, tests, false, attempt);
}

// Writes the variances of each target, in its own unit.
void store_variances(const Posterior& posterior, std::span<const double> values,
                     const Tensor& out) {
  SolverCall& call = posterior.call;
  const std::vector<double> scales = target_scales(posterior.model);
  const double noise = added_noise(posterior);
  const int64_t targets = std::ssize(scales);
  const int64_t step = std::clamp<int64_t>(call.memory.available() / (64 * targets), 1, 4096);
  for (int64_t begin = 0; begin < std::ssize(values); begin += step) {
    const Matrix<double> rows(call.memory, std::min(step, std::ssize(values) - begin), targets);
    for (int64_t i = 0; i < rows.rows; ++i) {
      for (int64_t t = 0; t < targets; ++t)
        rows(i, t) = (std::max(values[begin + i], 0.0) + noise) * scales[t] * scales[t];
    }
    call.copy(rows_of(out, begin, rows.rows), rows.tensor());
  }
}

struct JointCovariance {
  Matrix<double> lower;
  std::vector<double> prior;
  Report report;
};

// Room is asked for so many squares at once, before any work.
JointCovariance joint_covariance(const Posterior& posterior, const Tensor& x, int64_t squares) {
  SolverCall& call = posterior.call;
  const int64_t m = x.shape[0];
  call.memory.require(checked_product(checked_product(m, m), 8 * squares),
                      cat("the joint covariance of ", m, " points"));
  JointCovariance joint{Matrix<double>(call.memory, m, m), {}, {}};
  const double noise = added_noise(posterior);
  joint.report = with_conditioning(posterior, m, true, [&](Conditioning& conditioning, bool) {
    Conditioning::Variances found = conditioning.covariance(x, joint.lower);
    for (int64_t i = 0; i < m; ++i) joint.lower(i, i) = std::max(found.posterior[i], 0.0) + noise;
    joint.prior = std::move(found.prior);
    return true;
  });
  return joint;
}

// Close points make a covariance singular, and its errors are in proportion to the prior variances.
// So the least share of those that allows a factor is added.
Matrix<double> covariance_root(SolverCall& call, JointCovariance& joint) {
  const int64_t m = joint.lower.rows;
  Matrix<double> root(call.memory, m, m);
  for (int digits = 15; digits >= 4; --digits) {
    for (int64_t i = 0; i < m; ++i) {
      std::copy_n(&joint.lower(i, 0), i + 1, &root(i, 0));
      root(i, i) +=
          std::max(std::pow(10.0, -digits) * joint.prior[i], std::numeric_limits<double>::min());
    }
    if (!cholesky(call, root)) continue;
    for (int64_t i = 0; i < m; ++i) std::fill_n(&root(i, i) + 1, m - 1 - i, 0);
    return root;
  }
  fail(KR_ERR_INDEFINITE, "the covariance of ", named("x"),
       " is indefinite, so it has no samples. Use a positive definite kernel");
}

Tensor samples_of(Tensor out, int64_t first, int64_t count) {
  out.data += first * out.strides[2] * size_of(out.dtype);
  out.shape.extents[2] = count;
  return out;
}

Matrix<double> means_at(const Posterior& posterior, const Tensor& x, const Tensor& out) {
  const OwnedTensor means(posterior.call.memory, out.dtype,
                          matrix_shape(out.shape[0], out.shape[1]));
  predict_mean(posterior.call, posterior.model, posterior.frame, x, means);
  return posterior.call.fetch_matrix(means);
}

Report dense_samples(const Posterior& posterior, const Tensor& x, const Tensor& out) {
  SolverCall& call = posterior.call;
  JointCovariance joint = joint_covariance(posterior, x, 2);
  const Matrix<double> root = covariance_root(call, joint);
  joint.lower = {};
  const int64_t m = x.shape[0];
  const std::vector<double> scales = target_scales(posterior.model);
  const int64_t targets = std::ssize(scales);
  const Matrix<double> means = means_at(posterior, x, out);

  Random random(call.solver.seed ^ kSampleStream);
  const int64_t step =
      std::clamp<int64_t>(call.memory.available() / (64 * m * targets), 1, kDenseTile);
  for (int64_t first = 0; first < out.shape[2]; first += step) {
    const Tensor part = samples_of(out, first, std::min(step, out.shape[2] - first));
    const Matrix<double> normals(call.memory, part.shape[2] * targets, m);
    const Matrix<double> drawn(call.memory, normals.rows, m);
    for (double& value : normals.elements()) value = random.normal();
    multiply(call, drawn, normals, root.transposed());
    for (int64_t k = 0; k < drawn.rows; ++k) {
      for (int64_t i = 0; i < m; ++i)
        drawn(k, i) = means(i, k % targets) + scales[k % targets] * drawn(k, i);
    }
    call.copy(part, {reinterpret_cast<std::byte*>(drawn.data),
                     Dtype::Float64,
                     part.shape,
                     {1, m, m * targets}});
  }
  return joint.report;
}

// Without a budget, half of the machine is left to others.
bool joint_covariance_fits(const SolverCall& call, const Model& model, int64_t tests) {
  const int64_t room = call.memory.available() / (call.memory.has_budget() ? 1 : 2);
  return tests + model.array("points").shape[0] <= room / (16 * tests);
}

// So many of the first samples [M, T, S] are paths: until they have cost as much as the joint
// covariance. That is at most twice the best cost, and no sample depends on how many follow it.
int64_t samples_by_paths(SolverCall& call, const Model& model, const Shape& shape) {
  const Method method = call.solver.method;
  if (method == Method::Cholesky) return 0;
  if (method == Method::Vecchia || !joint_covariance_fits(call, model, shape[0])) return shape[2];
  if (method == Method::ConjugateGradients) return 0;
  const double draws = PathwiseSampler::draws_that_pay(call, model, shape[0]);
  return static_cast<int64_t>(
      std::min(draws / static_cast<double>(shape[1]), static_cast<double>(shape[2])));
}

// Gives nothing if the paths would be off, and the joint covariance can serve instead.
std::optional<Report> path_samples(const Posterior& posterior, const Tensor& x, const Tensor& out) {
  const auto& [call, model, slot, frame] = posterior;
  const int64_t m = out.shape[0];
  const int64_t targets = out.shape[1];
  const int64_t draws = targets * out.shape[2];
  const bool has_rival =
      call.solver.method == Method::Auto && joint_covariance_fits(call, model, m);
  const int64_t width = PathwiseSampler::affordable_width(call, model, m, draws);
  // Preparing takes about as long as two rounds of draws.
  const int64_t rounds = 2 + ceil_div(draws, width);
  std::optional<SolverCall::ProgressRange> progress(std::in_place, call, 0.0, 0.0);
  const Matrix<double> means = means_at(posterior, x, out);
  progress.emplace(call, 0.0, 2 / static_cast<double>(rounds));
  PathwiseSampler sampler(call, model, frame, x, width);
  if (has_rival && !sampler.is_accurate()) return std::nullopt;

  const std::vector<double> scales = target_scales(model);
  for (int64_t first = 0; first < draws; first += width) {
    progress.emplace(call, 2 + first / width, rounds);
    const Matrix<double> drawn = sampler.draw(first, added_noise(posterior));
    const int64_t count = std::min(width, draws - first);
    // The targets take turns among the draws.
    for (int64_t k = 0; k < std::min(count, targets); ++k) {
      const int64_t t = (first + k) % targets;
      const Columns own{&drawn(0, k), m, ceil_div(count - k, targets), width, targets};
      for (int64_t i = 0; i < m; ++i) {
        for (int64_t j = 0; j < own.columns; ++j) own(i, j) = means(i, t) + scales[t] * own(i, j);
      }
      Tensor part = samples_of(out, (first + k) / targets, own.columns);
      part.data += t * out.strides[1] * size_of(out.dtype);
      part.shape = matrix_shape(m, own.columns);
      part.strides = {out.strides[0], out.strides[2]};
      call.copy(part, own.tensor());
    }
  }
  return sampler.report();
}

}  // namespace

Report Posterior::variances(const Tensor& x, const Tensor& out) const {
  if (x.shape[0] == 0) return Report::exact("there is nothing to predict");
  std::optional<CellVariances> found;
  {
    const SolverCall::ProgressRange progress(call, 0.0, 0.9);
    found = approximate_variances(*this, x);
  }
  if (!found) found.emplace().values.resize(x.shape[0]);
  const std::vector<int64_t>& rows = found->unsettled;
  Report report = Report::exact(describe(*found));
  if (found->most_cells == 0) {
    report = solved_variances(*this, x, found->values);
  } else if (!rows.empty()) {
    const double left = static_cast<double>(rows.size()) / static_cast<double>(x.shape[0]);
    const SolverCall::ProgressRange progress(call, 0.9 * (1 - left), 1.0);
    std::vector<double> solved(rows.size());
    report = solved_variances(*this, call.gather(x, rows), solved);
    report.message = cat(describe(*found), ". The other ", rows.size(),
                         " points were solved for: ", report.message);
    for (size_t k = 0; k < rows.size(); ++k) found->values[rows[k]] = solved[k];
  }
  store_variances(*this, found->values, out);
  return report;
}

Report Posterior::covariances(const Tensor& x, const Tensor& out) const {
  const int64_t m = x.shape[0];
  if (m == 0) return Report::exact("there is nothing to predict");
  const JointCovariance joint = joint_covariance(*this, x, 1);
  const std::vector<double> scales = target_scales(model);
  const int64_t targets = std::ssize(scales);
  const int64_t step = std::clamp<int64_t>(call.memory.available() / (64 * m * targets), 1, 64);
  for (int64_t begin = 0; begin < m; begin += step) {
    const Tensor part = rows_of(out, begin, std::min(step, m - begin));
    const OwnedTensor rows(call.memory, Dtype::Float64, part.shape);
    auto* value = reinterpret_cast<double*>(rows.data);
    for (int64_t i = begin; i < begin + part.shape[0]; ++i) {
      for (int64_t j = 0; j < m; ++j) {
        for (const double scale : scales)
          *value++ = joint.lower(std::max(i, j), std::min(i, j)) * scale * scale;
      }
    }
    call.copy(part, rows);
    call.progress().poll();
  }
  return joint.report;
}

Report Posterior::samples(const Tensor& x, const Tensor& out) const {
  if (out.shape.count() == 0) return Report::exact("there is nothing to predict");
  const int64_t count = out.shape[2];
  const int64_t by_paths = samples_by_paths(call, model, out.shape);
  if (by_paths == 0) return dense_samples(*this, x, out);
  const double share = by_paths == count ? 1 : 0.5;
  std::optional<Report> report;
  {
    const SolverCall::ProgressRange progress(call, 0.0, share);
    report = path_samples(*this, x, samples_of(out, 0, by_paths));
  }
  if (!report) return dense_samples(*this, x, out);
  if (by_paths < count) {
    const SolverCall::ProgressRange progress(call, share, 1.0);
    report->include(dense_samples(*this, x, samples_of(out, by_paths, count - by_paths)));
  }
  return *report;
}

}  // namespace kr::solve
