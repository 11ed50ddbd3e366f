#include "runtime/where_run.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/ambient_poller.h"
#include "base/error.h"
#include "dispatch/devices.h"
#include "runtime/arguments.h"
#include "runtime/index_arrays.h"
#include "runtime/overlap.h"
#include "runtime/step_execution.h"
#include "where/where.h"

namespace kr {
namespace {

// The search's part of the time of a call.
constexpr double kSearchShare = 0.7;

void check_counts(const Sizes& sizes) {
  constexpr int64_t kMost = std::numeric_limits<where::Label>::max();
  if (std::max(sizes.m, sizes.n) <= kMost) return;
  fail(KR_ERR_LIMIT, "Where takes at most ", kMost, " points on each side, but M is ", sizes.m,
       " and N is ", sizes.n);
}

// The arrays of a result with no pairs, on the first GPU that holds an input.
std::vector<Tensor> empty_lists(const Program& program, const Sizes& sizes,
                                std::span<const Tensor> inputs) {
  std::vector<Tensor> lists = {
      packed_tensor(Dtype::Int64, joined(sizes.batch, {1, {sizes.count(program.kept()) + 1}})),
      packed_tensor(Dtype::Int64, {1, {0}})};
  if (program.steps.size() > 1) {
    Shape shape{1, {0}};
    if (const int32_t dim = program.steps.back().fold.term_dim; dim > 1) shape.push(dim);
    lists.push_back(packed_tensor(shared_dtype(program, sizes, inputs), shape));
    lists.back().strides = {program.steps.back().fold.term_dim, 1};
  }
  const auto on_gpu =
      std::ranges::find_if(inputs, [](const Tensor& x) { return x.device != kCpu; });
  for (Tensor& list : lists) list.device = on_gpu != inputs.end() ? on_gpu->device : kCpu;
  return lists;
}

where::ResultSize size_of_lists(std::span<const Tensor> lists, int64_t budget) {
  where::ResultSize size{checked_product(lists[0].shape.count(), sizeof(int64_t)), 0, budget};
  for (const Tensor& list : lists.subspan(1)) {
    size.bytes_per_pair += list.strides[0] * size_of(list.dtype);
  }
  return size;
}

// `largest` has the greatest number that the offsets and the indices may hold.
void check_lists(const Plan& plan, const Sizes& sizes, std::span<const Tensor> inputs,
                 std::span<const Tensor> wanted, std::span<const Tensor> given,
                 std::array<int64_t, 2> largest) {
  for (size_t k = 0; k < given.size(); ++k) {
    const char* name = list_name(k);
    const Dtype dtype = given[k].dtype;
    check_shape(given[k], name, wanted[k].shape);
    const bool narrowed = k < largest.size() && dtype == Dtype::Int32;
    if (narrowed && largest[k] > std::numeric_limits<int32_t>::max()) {
      fail(KR_ERR_LIMIT, named(name), " reaches ", largest[k], ", which does not fit in int32");
    }
    const bool rounded = k >= largest.size() && may_round_to(dtype, sizes, inputs);
    if (dtype != wanted[k].dtype && !narrowed && !rounded) {
      fail(KR_ERR_DTYPE, name, " is ", name_of(dtype), " but must be ", name_of(wanted[k].dtype));
    }
    refuse_overlap(given[k], name, plan, inputs);
    for (size_t earlier = 0; earlier < k; ++earlier) {
      if (!overlap(given[earlier], given[k])) continue;
      fail(KR_ERR_SHAPE, "two outputs overlap in memory: ", list_name(earlier), " and ", name);
    }
  }
}

}  // namespace

const char* list_name(size_t output) {
  constexpr std::array kNames = {"the output of offsets", "the output of indices",
                                 "the output of values"};
  return kNames[output];
}

OutputType list_type(const Plan& plan, std::span<const Tensor> inputs, int output) {
  const Tensor list = empty_lists(plan.program(), infer_sizes(plan, inputs), inputs)[output];
  return {list.dtype, list.shape};
}

int64_t run_where(const Plan& plan, std::span<const Tensor> inputs, const Ranges* ranges,
                  AllocateLists allocate, const Options& options, Kept* kept) {
  const Program& program = plan.program();
  if (plan.list_count() == 0) {
    fail(KR_ERR_UNSUPPORTED, program.reduction->entry.name,
         " lists no pairs: run it with kr_plan_run");
  }
  const Sizes sizes = infer_sizes(plan, inputs);
  check_counts(sizes);
  if (ranges != nullptr) ranges->check(program.axis, sizes.m, sizes.n);
  std::vector<Tensor> wanted = empty_lists(program, sizes, inputs);
  Progress progress(options.progress, options.progress_data);
  Call call(options, progress, computing_devices(options, inputs, {}));
  await_caller(inputs, {}, options, progress);

  std::vector<Tensor> arrays(program.arrays.size());
  for (size_t k = 0; k < inputs.size(); ++k) arrays[program.inputs[k]] = inputs[k];
  Budget budget(call);
  place_indices(program, sizes, arrays, budget);
  fill_indices(program, arrays, call);
  const auto job_for = [&](const CompiledStep& step, double share) {
    Job job = job_of(step, {sizes, arrays, ranges, budget.left(), share}, call);
    for (size_t k = 0; k < step.reads.size(); ++k) job.inputs[k].data = arrays[step.reads[k]].data;
    return job;
  };

  const CompiledStep& first = *plan.steps().front();
  const Job search = job_for(first, kSearchShare);
  where::Marks marks(search, size_of_lists(wanted, options.memory_budget));
  {
    const AmbientPoller poller(&progress);
    Kept own;
    BoundInputs bound;
    for (size_t k = 0; kept != nullptr && k < first.reads.size(); ++k) {
      bound.store = &kept->store;
      bound.inputs.push_back(kept->find(arrays[first.reads[k]]));
    }
    const where::Known known{first.compiled, first.analyses, bound,
                             (kept != nullptr ? *kept : own).orders};
    where::find_pairs(known, search, call, marks);
  }

  for (Tensor& list : std::span(wanted).subspan(1)) list.shape.extents[0] = marks.pairs();
  std::vector<Tensor> given = wanted;
  allocate(given, marks.result_bytes());
  const int base = options.index_base;
  check_lists(plan, sizes, inputs, wanted, given,
              {marks.pairs() + base, search.columns - 1 + base});
  // Work in the caller's stream may still be using the memory that it has just given.
  await_caller({}, given, options, progress);

  const CompiledStep& last = *plan.steps().back();
  const bool has_values = given.size() > 2;
  const AmbientPoller poller(&progress);
  where::write_pairs(marks, has_values ? &last.compiled : nullptr, job_for(last, 1 - kSearchShare),
                     {given[0], given[1], has_values ? given[2] : Tensor()}, call);
  return search.columns;
}

}  // namespace kr
