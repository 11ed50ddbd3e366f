#include "runtime/partial_state.h"

#include <vector>

#include "base/batch.h"
#include "base/error.h"
#include "device/host_copy.h"
#include "device/row_results.h"
#include "dispatch/devices.h"
#include "runtime/arguments.h"
#include "runtime/budget.h"
#include "runtime/index_arrays.h"
#include "runtime/overlap.h"
#include "runtime/step_execution.h"
#include "runtime/totals.h"

namespace kr {
namespace {

constexpr int64_t kLargestOffset = int64_t{1} << 62;

const Step& only_step(const Plan& plan) {
  const Program& program = plan.program();
  if (plan.list_count() > 0) {
    fail(KR_ERR_UNSUPPORTED, "Where has no partial state: run it on each block of rows, with all ",
         "of the columns, and join the lists");
  }
  if (!program.reduction->removes_an_index()) {
    fail(KR_ERR_UNSUPPORTED, program.reduction->entry.name,
         " reduces nothing, so it has no partial state");
  }
  const bool derived = !plan.recipe().derivations.empty();
  const Step& step = program.steps.front();
  if (program.steps.size() != 1 || step.domain != Domain::Pairs ||
      (derived && !step.fold.sums_unshifted())) {
    fail(KR_ERR_UNSUPPORTED,
         derived ? "this derivative takes several passes" : "this plan saves results",
         ", so it has no partial state");
  }
  return step;
}

// The shape of one row of an output. A selection of k scalars has no axis for the components.
Shape result_shape(const Fold& fold) {
  Shape shape;
  if (fold.takes_k()) shape.push(fold.k);
  if (!fold.takes_k() || fold.term_dim > 1) shape.push(fold.value_dim());
  return shape;
}

Shape without_last(const Shape& shape, int axes) {
  Shape rest;
  for (int axis = 0; axis < shape.ndim - axes; ++axis) rest.push(shape[axis]);
  return rest;
}

void check_on_host(const Tensor& tensor, const char* name) {
  if (tensor.device != kCpu) {
    fail(KR_ERR_DEVICE, name, " is on ", device_name(tensor.device), " but must be on the host");
  }
}

void check_written_state(const Tensor& state, const char* name, const Shape& expected,
                         const Plan& plan, std::span<const Tensor> inputs) {
  check_on_host(state, name);
  check_shape(state, name, expected);
  refuse_overlap(state, name, plan, inputs);
}

// Gives the shape of its rows, batch included.
Shape check_read_state(const Fold& fold, const Tensor& state, const char* name) {
  check_on_host(state, name);
  const int64_t width = fold.state_width();
  if (state.shape.ndim < 2 || state.shape[state.shape.ndim - 1] != width) {
    fail(KR_ERR_SHAPE, name, " has shape ", to_string(state.shape), " but must have shape ",
         shape_text({"rows", cat(width)}), either_order(" after", " before"),
         " any batch dimensions");
  }
  return without_last(state.shape, 1);
}

// Views a tensor whose first `row_ndim` axes all count as the batch, with one row in each element.
Operand by_rows(const Tensor& tensor, int row_ndim, Result result) {
  Operand operand{.data = tensor.data, .dtype = tensor.dtype, .result = result};
  std::copy_n(tensor.strides.begin(), row_ndim, operand.batch_strides.begin());
  if (row_ndim < tensor.shape.ndim) operand.column_stride = tensor.strides[row_ndim];
  operand.component_stride = tensor.strides[tensor.shape.ndim - 1];
  return operand;
}

// Ends the job as if it had reduced its own columns to `state`.
template <class T>
void write_state(const Fold& fold, const Tensor& state, Job job) {
  job.batch = without_last(state.shape, 1);
  if (job.is_empty()) return;
  const Operand from = by_rows(state, job.batch.ndim, Result::State);
  Progress unreported(nullptr, nullptr);
  const RowResults<T> results(fold, job, fold.k, unreported);
  std::vector<std::byte> memory(results.bytes());
  const RowState row = results.at(memory.data());
  BatchIndex batch(job.batch);
  for (int64_t left = job.batch.count(); left > 0; --left, batch.next()) {
    const Destination to = results.destination(batch, 0);
    results.load(row, stored_state(from, batch.offset(from.batch_strides)));
    results.write(row, &to, 1);
  }
}

}  // namespace

int64_t state_width(const Plan& plan) { return only_step(plan).fold.state_width(); }

void run_to_state(const Plan& plan, std::span<const Tensor> inputs, const Ranges* ranges,
                  int64_t offset, const Tensor& state, const Options& options) {
  const Step& step = only_step(plan);
  if (offset < 0 || offset > kLargestOffset) {
    fail(KR_ERR_ARGUMENT, "offset must be from 0 to 2^62, not ", offset);
  }
  const Program& program = plan.program();
  const Arguments arguments(plan, inputs, ranges, {});
  const Sizes& sizes = arguments.sizes;
  Shape shape = without_last(type_of(program, sizes, inputs, program.outputs[0]).shape,
                             result_shape(step.fold).ndim);
  shape.push(step.fold.state_width());
  check_written_state(state, "the state", shape, plan, inputs);

  const Options narrowed = options_for(plan, options);
  Progress progress(options.progress, options.progress_data);
  Call call(narrowed, progress, computing_devices(narrowed, inputs, {}));
  if (shape.count() == 0) return;
  await_caller(inputs, {}, narrowed, progress);
  // A gradient is summed over the batch dimensions that its input is broadcast along.
  Budget budget(call);
  const Shape whole = state_shape(program, step, sizes);
  const States states{.to = whole == shape ? state : budget.allocate(call, Dtype::Int64, whole),
                      .first_column = offset};
  if (whole != shape) budget.take_on_host(checked_product(shape.count(), sizeof(double)));
  std::vector<Tensor> arrays(program.arrays.size());
  for (size_t k = 0; k < inputs.size(); ++k) arrays[program.inputs[k]] = inputs[k];
  place_indices(program, sizes, arrays, budget);
  fill_indices(program, arrays, call,
               step.onto == Category::J ? PointsBefore{.i = offset} : PointsBefore{.j = offset});
  StepExecution execution(*plan.steps().front(),
                          {sizes, arrays, ranges, budget.left(), 1, nullptr, &states}, call);
  execution.enqueue(call, arrays);
  call.wait();
  if (whole != shape) sum_over_batches(call, as_totals(state), as_totals(states.to), sizes.batch);
}

void merge_states(const Plan& plan, const Tensor& into, const Tensor& from) {
  const Fold& fold = only_step(plan).fold;
  const Shape rows = check_read_state(fold, from, "the state `from`");
  check_written_state(into, "the state `into`", from.shape, plan, {});
  if (overlap(into, from)) fail(KR_ERR_SHAPE, "the two states overlap in memory");
  Job job;
  job.inputs = job.outputs = {by_rows(into, rows.ndim, Result::State)};
  write_state<double>(fold, from, job);
}

void finish_state(const Plan& plan, const Tensor& state, std::span<const Tensor> outputs,
                  int index_base) {
  const Step& step = only_step(plan);
  const Shape rows = check_read_state(step.fold, state, "the state");
  const Shape row = result_shape(step.fold);
  if (rows.ndim + row.ndim > KR_MAX_NDIM) {
    fail(KR_ERR_LIMIT, "the output would have more than ", KR_MAX_NDIM, " dimensions");
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Tensor& output = outputs[k];
    const char* name = plan.output_name(k).c_str();
    const bool of_indices = step.outputs[k].result == Result::Indices;
    if (of_indices ? output.dtype != Dtype::Int64 : !is_float(output.dtype)) {
      fail(KR_ERR_DTYPE, name, " is ", name_of(output.dtype), " but must be ",
           of_indices ? "int64" : "float32 or float64, or a half type");
    }
    check_on_host(output, name);
    check_shape(output, name, joined(rows, row));
    if (overlap(output, state)) fail(KR_ERR_SHAPE, name, " overlaps the state in memory");
  }
  refuse_overlap(plan, {}, outputs);
  if (!is_half(outputs[0].dtype)) return finish_state(step, state, outputs, index_base);
  std::vector<Tensor> wide(outputs.begin(), outputs.end());
  wide[0] = packed_tensor(Dtype::Float32, outputs[0].shape);
  const auto memory = allocate_on_host(bytes_of(wide[0]));
  wide[0].data = memory.get();
  finish_state(step, state, wide, index_base);
  convert_on_host(outputs[0], wide[0]);
}

void finish_state(const Step& step, const Tensor& state, std::span<const Tensor> outputs,
                  int index_base) {
  Job job;
  job.index_base = index_base;
  for (size_t k = 0; k < outputs.size(); ++k) {
    job.outputs.push_back(by_rows(outputs[k], state.shape.ndim - 1, step.outputs[k].result));
  }
  // Indices alone are written alike for any type of values.
  visit_real(is_float(outputs[0].dtype) ? outputs[0].dtype : Dtype::Float64,
             [&]<class T>(T) { write_state<T>(step.fold, state, job); });
}

}  // namespace kr
