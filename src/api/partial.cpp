#include <kreduce/kreduce.h>

#include "api/call_options.h"
#include "api/guard.h"
#include "api/plan_buffers.h"
#include "api/plan_handle.h"
#include "api/ranges_handle.h"
#include "runtime/partial_state.h"

namespace kr {
namespace {

Tensor state_of(const kr_buffer* buffer, const char* name) {
  return to_tensor(*required(buffer, name), {name, ""}, Accepts::Int64);
}

}  // namespace
}  // namespace kr

kr_status kr_partial_width(const kr_plan* plan, int64_t* width, kr_error** error) {
  return kr::guarded(error, [&] {
    int64_t& result = *kr::required(width, "width");
    result = kr::state_width(kr::plan_of(plan));
  });
}

kr_status kr_partial_run(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                         const kr_ranges* ranges, int64_t offset, const kr_buffer* state,
                         const kr_options* options, kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    const auto tensors = kr::read_inputs(kr::plan_of(plan), inputs, n_inputs, kr::to_tensor);
    const kr::CallOptions call(options, environment);
    kr::run_to_state(plan->plan, tensors, ranges == nullptr ? nullptr : &ranges->ranges, offset,
                     kr::state_of(state, "state"), call.values());
  });
}

kr_status kr_partial_merge(const kr_plan* plan, const kr_buffer* into, const kr_buffer* from,
                           const kr_options* /*options*/, kr_error** error) {
  return kr::guarded(error, [&] {
    kr::merge_states(kr::plan_of(plan), kr::state_of(into, "into"), kr::state_of(from, "from"));
  });
}

kr_status kr_partial_finish(const kr_plan* plan, const kr_buffer* state, const kr_buffer* outputs,
                            int64_t n_outputs, const kr_options* options, kr_error** error) {
  return kr::guarded(error, [&] {
    std::vector<kr::Tensor> tensors;
    kr::append_outputs(tensors, kr::plan_of(plan), outputs, n_outputs, kr::to_tensor);
    kr::finish_state(plan->plan, kr::state_of(state, "state"), tensors,
                     kr::values_of(options).index_base);
  });
}
