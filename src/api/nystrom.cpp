#include "solve/nystrom.h"

#include <kreduce/kreduce.h>

#include "api/call_options.h"
#include "api/guard.h"
#include "api/model_handle.h"
#include "api/report_handle.h"
#include "api/training_data.h"

kr_status kr_nystrom_fit(const kr_plan* kernel, const kr_buffer* x, const kr_buffer* y,
                         const kr_buffer* parameters, int64_t n_parameters,
                         const kr_buffer* centers, int64_t n_centers, double penalty,
                         const kr_options* options, kr_model** model, kr_report** report,
                         kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    kr::ReportSlot slot(report);
    kr_model*& result = kr::result_slot(model, "model");
    const kr::TrainingData data(kernel, x, y, parameters, n_parameters);
    kr::solve::NystromProblem problem = {.x = data.x,
                                         .y = data.y,
                                         .parameters = data.parameters,
                                         .centers = std::nullopt,
                                         .n_centers = n_centers,
                                         .penalty = penalty};
    std::vector<kr::Tensor> inputs = data.tensors();
    if (centers != nullptr) {
      problem.centers = inputs.emplace_back(data.read(*centers, {"", "centers"}));
      kr::check_points(inputs.back(), "centers", data.x.shape[1]);
    }
    const kr::CallOptions chosen(options, environment);
    kr::solve::SolverCall call(chosen.values(), chosen.solver(), inputs, {});
    kr::Model fitted(kr::ModelKind::Nystrom, data.kernel.recipe());
    kr::solve::Report outcome = kr::solve::fit_nystrom(call, problem, fitted);
    result = new kr_model(std::move(fitted));
    slot.give(std::move(outcome));
  });
}
