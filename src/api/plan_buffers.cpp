#include "api/plan_buffers.h"

#include <string>

#include "api/guard.h"
#include "runtime/arguments.h"

namespace kr {
namespace {

std::string input_names(const Plan& plan) {
  std::string names;
  for (const Variable& input : plan.inputs())
    names += cat(names.empty() ? " (" : ", ", named(input.name));
  return names.empty() ? names : names + ")";
}

std::string described_outputs(const Plan& plan) {
  if (plan.output_count() == 1) return "1 output";
  std::string names;
  for (int k = 0; k < plan.output_count(); ++k)
    names += cat(k == 0 ? "" : ", ", plan.output_name(k));
  const bool selects = plan.program().outputs.back().result == Result::Indices;
  return cat(plan.output_count(), " outputs (", selects ? "values, indices" : names, ")");
}

}  // namespace

Tensor read_input(const Plan& plan, int64_t input, const kr_buffer& buffer,
                  decltype(&to_tensor) convert) {
  const Variable& variable = plan.inputs()[input];
  if (variable.category == Category::Unused) return {};
  const bool of_indices = plan.program().inputs[input] == plan.program().winners;
  const Accepts declared = variable.integer ? Accepts::AnyInteger : Accepts::Inputs;
  return convert(buffer, {"input ", variable.name}, of_indices ? Accepts::Int64 : declared);
}

std::vector<Tensor> read_inputs(const Plan& plan, const kr_buffer* inputs, int64_t n_inputs,
                                decltype(&to_tensor) convert) {
  const auto variables = plan.inputs();
  if (n_inputs != std::ssize(variables)) {
    fail(KR_ERR_ARGUMENT, "the plan takes ", variables.size(),
         variables.size() == 1 ? " input" : " inputs", input_names(plan), ", not ", n_inputs);
  }
  std::vector<Tensor> tensors;
  tensors.reserve(variables.size() + plan.output_count());
  for (int64_t input = 0; input < n_inputs; ++input) {
    tensors.push_back(read_input(plan, input, required(inputs, "inputs")[input], convert));
  }
  return tensors;
}

void append_outputs(std::vector<Tensor>& tensors, const Plan& plan, const kr_buffer* outputs,
                    int64_t n_outputs, decltype(&to_tensor) convert) {
  refuse_lists(plan);
  if (n_outputs != plan.output_count()) {
    fail(KR_ERR_ARGUMENT, "the plan gives ", described_outputs(plan), ", not ", n_outputs);
  }
  for (int64_t at = 0; at < n_outputs; ++at) {
    const BufferName name = {"", plan.output_name(at)};
    tensors.push_back(convert(required(outputs, "outputs")[at], name, Accepts::Results));
  }
}

}  // namespace kr
