#include "runtime/call.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace kr {

void Call::Free::operator()(std::byte* memory) const { std::free(memory); }

std::byte* Call::allocate(int64_t count, Dtype dtype) {
  const int64_t bytes = checked_product(count, size_of(dtype));
  if (options.memory_budget > 0 && bytes >= options.memory_budget - allocated_) {
    fail(KR_ERR_MEMORY, "the intermediate results need more than the memory_budget of ",
         options.memory_budget, " bytes: ", bytes, " more after the first ", allocated_);
  }
  // calloc leaves a large block untouched, so asking for it does not delay a cancellation.
  memory_.emplace_back();
  memory_.back().reset(static_cast<std::byte*>(std::calloc(std::max<int64_t>(bytes, 1), 1)));
  if (!memory_.back()) {
    fail(KR_ERR_MEMORY, "cannot allocate ", bytes, " bytes for an intermediate result");
  }
  allocated_ += bytes;
  return memory_.back().get();
}

Tensor Call::allocate(Dtype dtype, const Shape& shape) {
  Tensor tensor = packed_tensor(dtype, shape);
  tensor.data = allocate(shape.count(), dtype);
  return tensor;
}

Job Call::job() const {
  Job job;
  job.dtype = sizes.dtype;
  job.batch = sizes.batch;
  job.memory_budget = options.memory_budget > 0 ? options.memory_budget - allocated_ : 0;
  return job;
}

}  // namespace kr
