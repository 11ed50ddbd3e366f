// Predicting with a model.

#include <kreduce/kreduce.h>

#include <vector>

#include "api/buffer.h"
#include "api/call_options.h"
#include "api/guard.h"
#include "api/model_handle.h"
#include "api/report_handle.h"
#include "solve/gp/posterior.h"
#include "solve/model/predict_mean.h"

namespace kr {

void check_points(const Tensor& points, const char* name, int64_t dim) {
  if (points.shape.ndim == 2 && points.shape[1] == dim) return;
  fail(KR_ERR_SHAPE, named(name), " has shape ", to_string(points.shape), " but must have shape ",
       shape_text({"M", cat(dim)}));
}

namespace {

// The checked arguments of a prediction.
class Prediction {
 public:
  Prediction(const kr_model* handle, const kr_buffer* x)
      : handle_(*required(handle, "model")),
        x_(to_tensor(*required(x, "x"), {"", "x"}, Accepts::Floats)) {
    check_points(x_, "x", handle_.model.array("points").shape[1]);
  }

  const Tensor& x() const { return x_; }
  int64_t points() const { return x_.shape[0]; }
  int64_t targets() const { return handle_.model.array("weights").shape[1]; }

  void require_gaussian_process(const char* what) const {
    if (handle_.model.kind() == ModelKind::GaussianProcess) return;
    fail(KR_ERR_UNSUPPORTED, "only a Gaussian process predicts ", what, ", not Nystrom regression");
  }

  // An extent of KR_DEFAULT, which comes last, is left to the buffer.
  Tensor add_output(const kr_buffer* buffer, const char* name, Shape shape) {
    const Tensor output = to_tensor_of(handle_.model.array("weights").dtype, "the model",
                                       *required(buffer, name), {"", name});
    int64_t& last = shape.extents[shape.ndim - 1];
    if (last == KR_DEFAULT)
      last = output.shape.ndim == shape.ndim ? output.shape[shape.ndim - 1] : 1;
    solve::require_shape(output, name, shape);
    return outputs_.emplace_back(output);
  }

  // Writes the mean last, if there is one, so that a failure of `spread` leaves it alone.
  solve::Report run(const CallOptions& options, const Tensor* mean,
                    FunctionRef<solve::Report(const solve::Posterior&)> spread) const {
    const Model& model = handle_.model;
    std::vector<Tensor> inputs = {x_};
    for (const Model::Array& array : model.arrays()) inputs.push_back(array.tensor);
    solve::SolverCall call(options.values(), options.solver(), inputs, outputs_);
    call.require_finite(x_, "x");
    const solve::Posterior posterior{call, model, handle_.factor,
                                     solve::prediction_frame(call, model, x_)};
    solve::Report report;
    {
      const solve::SolverCall::ProgressRange progress(call, 0.0, 0.99);
      report = spread(posterior);
    }
    if (mean != nullptr) solve::predict_mean(call, model, posterior.frame, x_, *mean);
    return report;
  }

 private:
  const kr_model& handle_;
  Tensor x_;
  std::vector<Tensor> outputs_;
};

solve::Report report_of_means() {
  solve::Report report;
  report.converged = 1;
  report.iterations = 0;
  report.message = "a mean takes no iterations";
  return report;
}

}  // namespace
}  // namespace kr

kr_status kr_model_predict(const kr_model* model, const kr_buffer* x, const kr_buffer* mean,
                           const kr_buffer* variance, const kr_options* options, kr_report** report,
                           kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    kr::ReportSlot slot(report, options);
    kr::Prediction asked(model, x);
    if (variance != nullptr) asked.require_gaussian_process("a variance");
    const kr::Shape shape{2, {asked.points(), asked.targets()}};
    const kr::Tensor means = asked.add_output(mean, "mean", shape);
    const kr::Tensor out =
        variance == nullptr ? kr::Tensor() : asked.add_output(variance, "variance", shape);
    slot.give(asked.run({options, environment}, &means, [&](const kr::solve::Posterior& posterior) {
      return variance == nullptr ? kr::report_of_means() : posterior.variances(asked.x(), out);
    }));
  });
}

kr_status kr_model_covariance(const kr_model* model, const kr_buffer* x, const kr_buffer* mean,
                              const kr_buffer* covariance, const kr_options* options,
                              kr_report** report, kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    kr::ReportSlot slot(report, options);
    kr::Prediction asked(model, x);
    asked.require_gaussian_process("a covariance");
    const kr::Tensor means = asked.add_output(mean, "mean", {2, {asked.points(), asked.targets()}});
    const kr::Tensor out = asked.add_output(covariance, "covariance",
                                            {3, {asked.points(), asked.points(), asked.targets()}});
    slot.give(asked.run({options, environment}, &means, [&](const kr::solve::Posterior& posterior) {
      return posterior.covariances(asked.x(), out);
    }));
  });
}

kr_status kr_model_sample(const kr_model* model, const kr_buffer* x, const kr_buffer* samples,
                          const kr_options* options, kr_report** report, kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    kr::ReportSlot slot(report, options);
    kr::Prediction asked(model, x);
    asked.require_gaussian_process("samples");
    const kr::Tensor out =
        asked.add_output(samples, "samples", {3, {asked.points(), asked.targets(), KR_DEFAULT}});
    slot.give(asked.run(
        {options, environment}, nullptr,
        [&](const kr::solve::Posterior& posterior) { return posterior.samples(asked.x(), out); }));
  });
}
