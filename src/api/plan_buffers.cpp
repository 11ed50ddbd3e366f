#include "api/plan_buffers.h"

#include <array>
#include <string>

#include "api/guard.h"

namespace kr {
namespace {

constexpr std::array kOutputNames = {" of values", " of indices"};

std::string input_names(const Plan& plan) {
  std::string names;
  for (const Variable& input : plan.inputs()) names += cat(names.empty() ? " (" : ", ", input.name);
  return names.empty() ? names : names + ")";
}

}  // namespace

std::vector<Tensor> read_inputs(const Plan& plan, const kr_buffer* inputs, int64_t n_inputs,
                                decltype(&to_tensor) convert) {
  const auto variables = plan.inputs();
  if (n_inputs != std::ssize(variables)) {
    fail(KR_ERR_ARGUMENT, "the plan takes ", variables.size(),
         variables.size() == 1 ? " input" : " inputs", input_names(plan), ", not ", n_inputs);
  }
  std::vector<Tensor> tensors;
  tensors.reserve(variables.size() + plan.output_count());
  for (const Variable& variable : variables) {
    const kr_buffer& buffer = required(inputs, "inputs")[tensors.size()];
    tensors.push_back(variable.category == Category::Unused
                          ? Tensor()
                          : convert(buffer, {"input ", variable.name}, Accepts::Floats));
  }
  return tensors;
}

void append_outputs(std::vector<Tensor>& tensors, const Plan& plan, const kr_buffer* outputs,
                    int64_t n_outputs, decltype(&to_tensor) convert) {
  if (n_outputs != plan.output_count()) {
    fail(KR_ERR_ARGUMENT, "the plan gives ",
         plan.output_count() == 1 ? "1 output" : "2 outputs (values, indices)", ", not ",
         n_outputs);
  }
  for (int64_t at = 0; at < n_outputs; ++at) {
    const BufferName name = {"the output", n_outputs == 1 ? "" : kOutputNames[at]};
    tensors.push_back(convert(required(outputs, "outputs")[at], name, Accepts::Results));
  }
}

}  // namespace kr
