// The likelihood and the fit of a Gaussian process.

#include <kreduce/kreduce.h>

#include <memory>
#include <numeric>

#include "api/call_options.h"
#include "api/collective.h"
#include "api/guard.h"
#include "api/model_handle.h"
#include "api/report_handle.h"
#include "api/training_data.h"
#include "solve/gp/gp_fit.h"
#include "solve/gp/gp_likelihood.h"

namespace kr {
namespace {

Tensor read_noise(const TrainingData& data, const kr_buffer& buffer) {
  const Tensor noise = to_tensor(buffer, {"", "the noise"}, Accepts::Floats);
  const int64_t n = data.x.shape[0];
  if (noise.shape.count() != 1 && noise.shape != Shape{1, {n}} &&
      noise.shape != solve::matrix_shape(n, 1)) {
    fail(KR_ERR_SHAPE, named("the noise"), " has shape ", to_string(noise.shape),
         " but must hold one variance, or one for each of the ", n, " points");
  }
  return noise;
}

std::vector<Tensor> read_gradients(const TrainingData& data, const Tensor& noise,
                                   const kr_buffer* buffers) {
  std::vector<Tensor> gradients;
  for (size_t k = 0; buffers != nullptr && k <= data.parameters.size(); ++k) {
    const bool last = k == data.parameters.size();
    const std::string name = last ? "the noise" : data.covariance.inputs()[2 + k].name;
    const Shape& shape = last ? noise.shape : data.given_shapes[k];
    gradients.push_back(to_tensor(buffers[k], {"the gradient in ", name}, Accepts::Floats));
    solve::require_shape(gradients[k], "the gradient in " + name, shape);
  }
  return gradients;
}

solve::Report gp_likelihood(const TrainingData& data, const Tensor& noise,
                            std::span<const Tensor> gradients, const CallOptions& options) {
  std::vector<Tensor> inputs = data.tensors();
  inputs.push_back(noise);
  solve::SolverCall call(options.values(), options.solver(), inputs, gradients);
  data.require_finite(call);
  solve::Covariance covariance(call, data.covariance);
  covariance.set_parameters(data.parameters);
  const auto values = covariance.parameter_values();
  const solve::Hyperparameters at{{values.begin(), values.end()}, solve::fetch_noise(call, noise)};
  const solve::Matrix<double> y = call.fetch_matrix(data.y);
  solve::Hyperparameters gradient;
  solve::GpLikelihood likelihood(call, covariance, data.x, y, call.solver.method,
                                 call.solver.trend);
  likelihood.measures_residual = true;
  solve::Report report = likelihood.evaluate(at, gradients.empty() ? nullptr : &gradient);
  if (gradients.empty()) return report;
  std::span<const double> rest = gradient.parameters;
  for (size_t k = 0; k < data.parameters.size(); ++k) {
    const std::span<const double> own = rest.first(data.parameters[k].shape[0]);
    rest = rest.subspan(own.size());
    // One value that stands for every component has the sum of their gradients.
    const double total = std::reduce(own.begin(), own.end());
    call.store_vector(gradients[k], gradients[k].shape[0] == 1 ? std::span(&total, 1) : own);
  }
  call.store_vector(gradients.back(), gradient.noise);
  return report;
}

}  // namespace
}  // namespace kr

kr_status kr_gp_likelihood(const kr_plan* kernel, const kr_buffer* x, const kr_buffer* y,
                           const kr_buffer* parameters, int64_t n_parameters,
                           const kr_buffer* noise, double* log_likelihood,
                           const kr_buffer* gradients, const kr_options* options,
                           kr_report** report, kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    kr::ReportSlot slot(report, options);
    double& result = *kr::required(log_likelihood, "log_likelihood");
    kr::refuse_transport(options, "kr_gp_likelihood");
    const kr::TrainingData data(kernel, x, y, parameters, n_parameters);
    const kr::Tensor variances = kr::read_noise(data, *kr::required(noise, "noise"));
    kr::solve::Report found = kr::gp_likelihood(
        data, variances, kr::read_gradients(data, variances, gradients), {options, environment});
    result = found.log_likelihood;
    slot.give(std::move(found));
  });
}

kr_status kr_gp_fit(const kr_plan* kernel, const kr_buffer* x, const kr_buffer* y,
                    const kr_buffer* parameters, int64_t n_parameters, const kr_buffer* noise,
                    const kr_options* options, kr_model** model, kr_report** report,
                    kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    kr::store_if_wanted(model, nullptr);
    kr::ReportSlot slot(report, options);
    kr_model*& result = kr::result_slot(model, "model");
    kr::refuse_transport(options, "kr_gp_fit");
    const kr::TrainingData data(kernel, x, y, parameters, n_parameters, true);
    std::vector<kr::Tensor> inputs = data.tensors();
    if (noise != nullptr) inputs.push_back(kr::read_noise(data, *noise));
    const kr::CallOptions given(options, environment);
    kr::solve::SolverCall call(given.values(), given.solver(), inputs, {});
    data.require_finite(call);
    kr::Model fitted(kr::ModelKind::GaussianProcess, data.covariance.recipe());
    kr::solve::Report found = kr::solve::fit_gp(call, fitted, data.x, data.y, data.parameters,
                                                noise == nullptr ? nullptr : &inputs.back());
    auto made = std::make_unique<kr_model>(std::move(fitted));
    slot.give(std::move(found));
    result = made.release();
  });
}
