#include "runtime/far_step.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "far/far.h"

namespace kr {
namespace {

bool is_read_by(const Program& program, const Step& step, ArrayId array) {
  return std::ranges::binary_search(program.reads(step), array);
}

// Marks the components that a later step sums over the rows, as the gradient in a parameter does.
// Gives nothing if later steps do more than that and copying, since they could magnify an error.
std::optional<std::vector<bool>> totalled_components(const Program& program, const Step& step) {
  const Graph& graph = program.graph;
  std::vector<bool> totalled(step.fold.value_dim());
  for (const Step& later : program.steps) {
    if (!is_read_by(program, later, step.outputs.values())) continue;
    const Node term = graph[later.term];
    const bool picks = term.op == Op::Gather && graph[term.args[0]].op == Op::Variable;
    const auto reads_it = [&](const Step& last) {
      return is_read_by(program, last, later.outputs.values());
    };
    if (later.domain == Domain::Pairs || later.domain == Domain::Winners ||
        !later.fold.sums_unshifted() || (term.op != Op::Variable && !picks) ||
        std::ranges::any_of(program.steps, reads_it)) {
      return std::nullopt;
    }
    for (int64_t k = 0; later.onto == Category::Parameter && k < term.dim; ++k) {
      totalled[picks ? position_at(graph.nest(term), graph.nest(term).a, k) : k] = true;
    }
  }
  return totalled;
}

// Whether the results of a batch may be added up, as they are for an input that it shares.
bool may_sum_batch(const Program& program, const Job& job, const std::vector<bool>& totalled) {
  const auto is_gradient = [](const Output& output) { return output.batched_like >= 0; };
  if (job.batch.count() == 1 || std::ranges::none_of(program.outputs, is_gradient)) return false;
  const bool has_totals = std::ranges::count(totalled, true) > 0;
  return std::ranges::any_of(job.inputs, [&](const Operand& input) {
    if (input.row_stride == 0 && !has_totals) return false;
    for (int axis = 0; axis < job.batch.ndim; ++axis) {
      if (job.batch[axis] > 1 && input.batch_strides[axis] == 0) return true;
    }
    return false;
  });
}

}  // namespace

std::unique_ptr<Execution> with_far_field(const CompiledStep& compiled, const Job& job, Call& call,
                                          Kept* kept, std::unique_ptr<Execution> exact) {
  if (compiled.step.domain != Domain::Pairs || !compiled.step.fold.sums_unshifted()) return exact;
  std::optional<std::vector<bool>> totalled = totalled_components(compiled.program, compiled.step);
  if (!totalled || may_sum_batch(compiled.program, job, *totalled)) return exact;
  far::Request request{compiled.compiled, compiled.far_analyses, std::move(*totalled),
                       kept != nullptr ? &kept->far_plans : nullptr,
                       kept != nullptr ? kept->fixed_sum : nullptr};
  return far::prepare(std::move(request), job, call, std::move(exact));
}

double far_share(const Plan& plan, int64_t rows, int64_t columns, const Options& options,
                 double accuracy) {
  if (plan.steps().size() != 1) return HUGE_VAL;
  const CompiledStep& compiled = *plan.steps()[0];
  if (compiled.step.domain != Domain::Pairs || !compiled.step.fold.sums_unshifted())
    return HUGE_VAL;
  Progress progress(nullptr, nullptr);
  return far::likely_share(compiled.compiled, compiled.far_analyses, static_cast<double>(rows),
                           static_cast<double>(columns), Call(options, progress, options.devices),
                           accuracy);
}

std::string explain_far_field(const CompiledStep& compiled, Dtype dtype, const Options& options) {
  if (compiled.step.domain != Domain::Pairs) return "The far field has no pairs to save here.";
  if (compiled.step.fold.sums_unshifted() &&
      !totalled_components(compiled.program, compiled.step)) {
    return "The far field does not apply, since a later step could magnify its error.";
  }
  return far::explain(compiled.compiled, compiled.far_analyses, dtype, options);
}

}  // namespace kr
