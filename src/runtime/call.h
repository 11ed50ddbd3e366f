#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/progress.h"
#include "device/device.h"
#include "ranges/ranges.h"
#include "runtime/sizes.h"

namespace kr {

// What the steps of one call share.
class Call {
 public:
  Call(const Program& program, const Sizes& sizes, const Options& options, const Device& device)
      : program(program),
        sizes(sizes),
        options(options),
        device(device),
        progress(options.progress, options.progress_data),
        views(program.arrays.size()) {}

  // Zeroed memory that lives as long as the call, and counts against its budget.
  std::byte* allocate(int64_t count, Dtype dtype);
  Tensor allocate(Dtype dtype, const Shape& shape);

  // A job of this call's dtype and batch, under what is left of the budget.
  Job job() const;

  const Program& program;
  const Sizes& sizes;
  const Options& options;
  const Device& device;
  Progress progress;
  std::vector<View> views;  // by ArrayId

 private:
  struct Free {
    void operator()(std::byte* memory) const;
  };
  std::vector<std::unique_ptr<std::byte, Free>> memory_;
  int64_t allocated_ = 0;
};

}  // namespace kr
