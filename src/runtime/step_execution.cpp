#include "runtime/step_execution.h"

#include <algorithm>

#include "base/ambient_poller.h"
#include "base/statistics.h"
#include "dense/dense.h"
#include "mask/mask.h"
#include "prune/prune.h"
#include "runtime/far_step.h"
#include "runtime/scatter.h"
#include "runtime/winners.h"
#include "screen/screen.h"
#include "search/search.h"

namespace kr {
namespace {

// Whether the step's rows run along this index. If not, its columns do.
bool rows_run_along(const Program& program, const Step& step, Category index) {
  if (step.domain == Domain::Winners) return index == program.kept();
  if (step.domain == Domain::Pairs || step.domain == Domain::Entries) {
    return (index == Category::J) == (step.onto == Category::J);
  }
  return step.onto != Category::Parameter;
}

// The last `element_ndim` axes of the tensor run over its category, and then over `dim` components.
Operand operand_of(const Program& program, const Step& step, Category category, int64_t dim,
                   int element_ndim, const Tensor& tensor) {
  Operand operand{.dtype = tensor.dtype, .device = tensor.device, .dim = dim};
  int axis = 0;
  for (const int end = tensor.shape.ndim - element_ndim; axis < end; ++axis) {
    operand.batch_strides[axis] = tensor.shape[axis] == 1 ? 0 : tensor.strides[axis];
  }
  const auto read_stride = [&](Category index) {
    (rows_run_along(program, step, index) ? operand.row_stride : operand.column_stride) +=
        tensor.strides[axis++];
  };
  if (category == Category::Pair) {
    read_stride(program.kept());
    read_stride(program.kept() == Category::I ? Category::J : Category::I);
    if (!program.reduction->fold().stores()) operand.ranks = program.k;
  } else if (category == Category::IJ) {
    read_stride(Category::I);
    read_stride(Category::J);
  } else if (category == Category::Table && step.domain == Domain::TableRows) {
    operand.row_stride = tensor.strides[axis++];
  } else if (category == Category::Table) {
    operand.ranks = tensor.shape[axis];
    operand.column_stride = tensor.strides[axis++];
  } else if (category != Category::Parameter) {
    read_stride(category);
  }
  operand.component_stride = dim == 1 ? 1 : tensor.strides[axis];
  return operand;
}

Operand operand_of(const Program& program, const Step& step, ArrayId array, const Tensor& tensor) {
  const Variable& variable = program.arrays[array];
  return operand_of(program, step, variable.category, variable.dim, element_ndim(program, array),
                    tensor);
}

void use_states(const CompiledStep& compiled, const States& states, Job& job) {
  const Step& step = compiled.step;
  const auto operand_for = [&](const Tensor& state) {
    Operand operand =
        operand_of(compiled.program, step, step.onto, state.shape[state.shape.ndim - 1],
                   state.shape.ndim - job.batch.ndim, state);
    operand.result = Result::State;
    return operand;
  };
  if (states.earlier != nullptr) job.inputs.push_back(operand_for(*states.earlier));
  job.outputs = {operand_for(states.to)};
  job.first_column = states.first_column;
}

// A job over winners also reads the selection's indices, which follow those of its statement.
template <class Visit>
void for_each_input(const CompiledStep& compiled, Visit visit) {
  for (const ArrayId array : compiled.reads) visit(array);
  if (compiled.step.domain == Domain::Winners) visit(compiled.program.winners);
}

}  // namespace

Job job_of(const CompiledStep& compiled, const StepArguments& arguments, Call& call) {
  const Program& program = compiled.program;
  const Step& step = compiled.step;
  const Sizes& sizes = arguments.sizes;
  Job job;
  job.dtype = sizes.dtype;
  job.batch = sizes.batch;
  job.memory_budget = arguments.memory_budget;
  job.share = arguments.share;
  for (const Category index : {Category::I, Category::J}) {
    const Domain other = index == Category::I ? Domain::EachJ : Domain::EachI;
    if (step.domain == Domain::Once || step.domain == Domain::TableRows || step.domain == other)
      continue;
    (rows_run_along(program, step, index) ? job.rows : job.columns) = sizes.count(index);
  }
  if (step.domain == Domain::TableRows) {
    job.rows = sizes.table_rows[program.arrays[step.outputs.values()].table];
  }
  if (step.domain == Domain::Pairs && arguments.ranges != nullptr) {
    const int reduced_axis = step.onto == Category::J ? 0 : 1;
    job.pattern = &arguments.ranges->pattern(program.axis, reduced_axis, call.progress);
  }
  job.inputs.reserve(compiled.reads.size() + 1);
  for_each_input(compiled, [&](ArrayId array) {
    job.inputs.push_back(operand_of(program, step, array, arguments.arrays[array]));
  });
  // Under MPI the winners are counted anew for each part, from 0.
  if (program.takes_winners() && arguments.states == nullptr)
    job.index_base = call.options.index_base;
  if (arguments.states != nullptr) {
    use_states(compiled, *arguments.states, job);
    return job;
  }
  job.outputs.reserve(step.outputs.size());
  for (const Output& output : step.outputs) {
    job.outputs.push_back(operand_of(program, step, output.array, arguments.arrays[output.array]));
    job.outputs.back().result = output.result;
    if (step.onto == Category::IJ && step.domain == Domain::EachI) {
      // The step computes only the diagonal, but writes zeros to the rest.
      job.outputs.back() =
          operand_of(program, Step{}, output.array, arguments.arrays[output.array]);
      job.outputs.back().ranks = sizes.n;
    }
    // Indices that only later steps read count from 0.
    if (output.array == program.outputs.find(Result::Indices)) {
      job.index_base = call.options.index_base;
    }
  }
  return job;
}

void locate_operands(const CompiledStep& compiled, const States* states,
                     std::span<const Tensor> arrays, Job& job) {
  size_t next = 0;
  const auto locate = [&](ArrayId array) { job.operand(next++).data = arrays[array].data; };
  for_each_input(compiled, locate);
  if (states == nullptr) {
    for (const Output& output : compiled.step.outputs) locate(output.array);
  } else {
    if (states->earlier != nullptr) job.inputs.back().data = states->earlier->data;
    job.outputs[0].data = states->to.data;
  }
}

const mask::Analysis* masks_for(const CompiledStep& compiled, const Job& job, const Call& call) {
  if (!compiled.step.reduces_pairs()) return nullptr;
  const mask::Analysis* masks = mask::analyse(compiled.compiled.statement, compiled.masks);
  return masks != nullptr && mask::may_pay(*masks, job, call) ? masks : nullptr;
}

void record_pairs(const Job& job, double skipped) {
  const auto count = [](double pairs) { return static_cast<int64_t>(std::min(pairs, 0x1p62)); };
  record(Statistic::PairsRequested, count(all_pairs_of(job)));
  record(Statistic::PairsEvaluated, count(all_pairs_of(job) - skipped));
}

namespace {

BoundInputs bound_inputs_of(const CompiledStep& compiled, const StepArguments& arguments) {
  BoundInputs bound;
  for (size_t k = 0; arguments.kept != nullptr && k < compiled.reads.size(); ++k) {
    const BoundInputs::Input input = arguments.kept->find(arguments.arrays[compiled.reads[k]]);
    if (input.identity == nullptr) continue;
    bound.store = &arguments.kept->store;
    bound.inputs.resize(compiled.reads.size());
    bound.inputs[k] = input;
  }
  return bound;
}

// The strategies, in the order in which they are asked. One that cannot help gives null.
std::unique_ptr<Execution> choose_strategy(const CompiledStep& step, const Job& job, Call& call,
                                           Kept* kept, const BoundInputs& bound) {
  if (step.step.domain == Domain::Winners) return prepare_over_winners(step, job, call);
  if (auto scatter = prepare_scatter(step, job, call)) return scatter;
  if (step.step.domain == Domain::Pairs) {
    prune::Orders* orders = kept != nullptr ? &kept->orders : nullptr;
    const search::Known known{step.compiled, step.analyses, step.searches, bound, orders};
    if (auto searched = search::prepare(known, job, call)) return searched;
    if (auto pruned = prune::prepare(step.compiled, step.analyses, job, call, orders, bound))
      return pruned;
    if (auto screened = screen::prepare(step.compiled, job, call, bound)) return screened;
  }
  return dense::prepare(step.compiled, job, call);
}

}  // namespace

StepExecution::StepExecution(const CompiledStep& compiled, const StepArguments& arguments,
                             Call& call)
    : compiled_(compiled),
      states_(arguments.states),
      job_(job_of(compiled, arguments, call)),
      bound_(bound_inputs_of(compiled, arguments)) {
  const AmbientPoller poller(&call.progress);
  const auto others = [this, kept = arguments.kept](const Job& job, Call& now) {
    return choose_strategy(compiled_, job, now, kept, bound_);
  };
  const mask::Analysis* masks = masks_for(compiled, job_, call);
  execution_ = masks != nullptr ? mask::prepare(*masks, job_, call, others) : others(job_, call);
  if (call.options.accuracy > 0 ||
      (arguments.kept != nullptr && arguments.kept->fixed_sum != nullptr)) {
    execution_ = with_far_field(compiled, job_, call, arguments.kept, std::move(execution_));
  }
}

int64_t StepExecution::workspace_bytes(Call& call) {
  const AmbientPoller poller(&call.progress);
  return execution_->workspace_bytes(call);
}

bool StepExecution::beats(Call& call, std::span<const Tensor> arrays, double share) {
  locate_operands(compiled_, states_, arrays, job_);
  const AmbientPoller poller(&call.progress);
  return execution_->beats(call, share);
}

void StepExecution::enqueue(Call& call, std::span<const Tensor> arrays) {
  locate_operands(compiled_, states_, arrays, job_);
  const AmbientPoller poller(&call.progress);
  execution_->enqueue(call);
  if (step().domain == Domain::Pairs) record_pairs(job_, execution_->pairs_skipped());
}

Shape state_shape(const Program& program, const Step& step, const Sizes& sizes) {
  if (step.adds_to_table()) {
    return joined(sizes.batch, element_shape(program, sizes, step.outputs.values()));
  }
  const bool over_terms = step.onto == Category::Pair;
  Shape element;
  if (step.onto != Category::Parameter) {
    element.push(sizes.count(over_terms ? program.kept() : step.onto));
  }
  if (over_terms) element.push(program.k);
  element.push(step.fold.state_width());
  return joined(sizes.batch, element);
}

double share_of(const Step& step, const Program& program) {
  // Steps over all pairs take nearly all of the time.
  const auto weight = [](const Step& each) { return each.domain == Domain::Pairs ? 100.0 : 1.0; };
  double total = 0;
  for (const Step& each : program.steps) total += weight(each);
  return weight(step) / total;
}

}  // namespace kr
