#include "runtime/run.h"

#include <kreduce/kreduce.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/buffer.h"
#include "api/call_options.h"
#include "api/guard.h"
#include "api/plan_handle.h"
#include "api/ranges_handle.h"

using kr::guarded;
using kr::plan_of;

namespace kr {
namespace {

constexpr std::array kOutputNames = {" of values", " of indices"};

std::string input_names(const Plan& plan) {
  std::string names;
  for (const Variable& input : plan.inputs()) names += cat(names.empty() ? " (" : ", ", input.name);
  return names.empty() ? names : names + ")";
}

// One tensor for each input, by `convert`. It leaves room for the outputs behind them.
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

// `action` is run or memory_needed.
template <class Action>
auto on_buffers(Action action, decltype(&to_tensor) convert, const Plan& plan,
                const kr_buffer* inputs, int64_t n_inputs, const kr_ranges* ranges,
                const kr_buffer* outputs, int64_t n_outputs, const CallOptions& options) {
  std::vector<Tensor> tensors = read_inputs(plan, inputs, n_inputs, convert);
  if (n_outputs != plan.output_count()) {
    fail(KR_ERR_ARGUMENT, "the plan gives ",
         plan.output_count() == 1 ? "1 output" : "2 outputs (values, indices)", ", not ",
         n_outputs);
  }
  for (int64_t at = 0; at < n_outputs; ++at) {
    const BufferName name = {"the output", n_outputs == 1 ? "" : kOutputNames[at]};
    tensors.push_back(convert(required(outputs, "outputs")[at], name, Accepts::Results));
  }
  const std::span<const Tensor> all = tensors;
  return action(plan, all.first(n_inputs), ranges == nullptr ? nullptr : &ranges->ranges,
                all.last(n_outputs), options.values());
}

Dtype float_of(int32_t bits) {
  if (bits != 32 && bits != 64) fail(KR_ERR_DTYPE, "dtype_bits must be 32 or 64, not ", bits);
  return bits == 32 ? Dtype::Float32 : Dtype::Float64;
}

}  // namespace
}  // namespace kr

kr_status kr_plan_output(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                         int64_t output, int32_t* dtype_code, int32_t* dtype_bits, int32_t* ndim,
                         int64_t* shape, kr_error** error) {
  return guarded(error, [&] {
    kr::check_index("output", output, plan_of(plan).output_count());
    const auto tensors = kr::read_inputs(plan->plan, inputs, n_inputs, kr::describe);
    const kr::OutputType type = kr::output_type(plan->plan, tensors, static_cast<int>(output));
    kr::store_if_wanted(dtype_code, kr::is_float(type.dtype) ? KR_DTYPE_FLOAT : KR_DTYPE_INT);
    kr::store_if_wanted(dtype_bits, static_cast<int32_t>(8 * kr::size_of(type.dtype)));
    kr::store_if_wanted(ndim, type.shape.ndim);
    if (shape != nullptr) std::copy_n(type.shape.extents.begin(), type.shape.ndim, shape);
  });
}

kr_status kr_plan_run(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                      const kr_ranges* ranges, const kr_buffer* outputs, int64_t n_outputs,
                      const kr_options* options, kr_error** error) {
  return guarded(error, [&](kr::FloatEnvironment& environment) {
    kr::on_buffers(kr::run, kr::to_tensor, plan_of(plan), inputs, n_inputs, ranges, outputs,
                   n_outputs, {options, environment});
  });
}

kr_status kr_plan_memory(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                         const kr_ranges* ranges, const kr_buffer* outputs, int64_t n_outputs,
                         const kr_options* options, int64_t* bytes, kr_error** error) {
  return guarded(error, [&](kr::FloatEnvironment& environment) {
    int64_t& result = *kr::required(bytes, "bytes");
    result = kr::on_buffers(kr::memory_needed, kr::describe, plan_of(plan), inputs, n_inputs,
                            ranges, outputs, n_outputs, {options, environment});
  });
}

kr_status kr_plan_compile(const kr_plan* plan, int32_t dtype_bits, const kr_options* options,
                          kr_error** error) {
  return guarded(error, [&](kr::FloatEnvironment& environment) {
    const kr::CallOptions call(options, environment);
    kr::compile(plan_of(plan), kr::float_of(dtype_bits), call.values());
  });
}

kr_status kr_plan_explain(const kr_plan* plan, const char* part, int32_t dtype_bits,
                          const kr_options* options, char** text, kr_error** error) {
  return guarded(error, [&](kr::FloatEnvironment& environment) {
    char*& result = kr::result_slot(text, "text");
    const kr::CallOptions call(options, environment);
    const auto which = part == nullptr ? std::nullopt : std::optional<std::string_view>(part);
    result =
        kr::copy_text(kr::explain(plan_of(plan), which, kr::float_of(dtype_bits), call.values()));
  });
}

kr_status kr_reduce(const char* formula, const char* aliases, const char* reduction, int32_t axis,
                    int64_t k, const char* formula2, const kr_buffer* inputs, int64_t n_inputs,
                    const kr_ranges* ranges, const kr_buffer* outputs, int64_t n_outputs,
                    const kr_options* options, kr_error** error) {
  return guarded(error, [&](kr::FloatEnvironment& environment) {
    const kr::Plan plan(kr::make_recipe(formula, aliases, reduction, axis, k, formula2));
    kr::on_buffers(kr::run, kr::to_tensor, plan, inputs, n_inputs, ranges, outputs, n_outputs,
                   {options, environment});
  });
}
