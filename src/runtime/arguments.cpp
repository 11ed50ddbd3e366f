#include "runtime/arguments.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/overlap.h"

namespace kr {

Arguments::Arguments(const Plan& plan, std::span<const Tensor> inputs, const Ranges* ranges,
                     std::span<const Tensor> outputs)
    : inputs(inputs), ranges(ranges), outputs(outputs), sizes(infer_sizes(plan, inputs)) {
  const Program& program = plan.program();
  refuse_lists(plan);
  // Where no input is a float, the output may choose the dtype.
  const auto is_exact = [](const Variable& input) {
    return input.integer || input.category == Category::Unused;
  };
  if (!outputs.empty() && outputs[0].dtype == Dtype::Float32 && program.long_integer == 0 &&
      std::ranges::any_of(plan.inputs(), &Variable::integer) &&
      std::ranges::all_of(plan.inputs(), is_exact)) {
    sizes.dtype = Dtype::Float32;
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    const char* name = plan.output_name(k).c_str();
    const OutputType expected = type_of(program, sizes, inputs, program.outputs[k]);
    if (outputs[k].dtype != expected.dtype &&
        !(is_float(expected.dtype) && may_round_to(outputs[k].dtype, sizes, inputs))) {
      fail(KR_ERR_DTYPE, named(name), " is ", name_of(outputs[k].dtype), " but must be ",
           name_of(expected.dtype));
    }
    check_shape(outputs[k], name, expected.shape);
  }
  if (ranges == nullptr) return;
  if (!program.reduction->removes_an_index()) {
    fail(KR_ERR_UNSUPPORTED, program.reduction->entry.name,
         " takes no ranges: pass slices of the inputs to get a block");
  }
  ranges->check(program.axis, sizes.m, sizes.n);
}

void refuse_lists(const Plan& plan) {
  if (plan.list_count() == 0) return;
  fail(KR_ERR_UNSUPPORTED, "the size of the result of Where is known only once it has run, so it ",
       "takes no outputs and has no estimate of its memory: call it without them (kr_where_run in ",
       "C, kr_where in Fortran), and bound its memory with the option memory_budget");
}

void check_shape(const Tensor& tensor, const char* name, const Shape& expected) {
  if (tensor.shape == expected) return;
  fail(KR_ERR_SHAPE, named(name), " has shape ", to_string(tensor.shape), " but must have shape ",
       to_string(expected));
}

void refuse_overlap(const Tensor& tensor, const char* name, const Plan& plan,
                    std::span<const Tensor> inputs) {
  if (overlaps_itself(tensor)) {
    fail(KR_ERR_SHAPE, "the strides of ", named(name), " make its elements overlap");
  }
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Variable& variable = plan.inputs()[k];
    if (variable.category != Category::Unused && overlap(tensor, inputs[k])) {
      fail(KR_ERR_SHAPE, named(name), " overlaps the input ", named(variable.name), " in memory");
    }
  }
}

void refuse_overlap(const Plan& plan, std::span<const Tensor> inputs,
                    std::span<const Tensor> outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) {
    refuse_overlap(outputs[k], plan.output_name(k).c_str(), plan, inputs);
    for (size_t earlier = 0; earlier < k; ++earlier) {
      if (!overlap(outputs[earlier], outputs[k])) continue;
      fail(KR_ERR_SHAPE, "two outputs overlap in memory: ", plan.output_name(earlier), " and ",
           plan.output_name(k));
    }
  }
}

}  // namespace kr
