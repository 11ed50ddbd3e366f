#include <kreduce/kreduce.h>

#include <vector>

#include "api/buffer.h"
#include "api/call_options.h"
#include "api/guard.h"
#include "api/ranges_handle.h"
#include "base/progress.h"
#include "ranges/grid.h"
#include "ranges/sources.h"

using kr::Accepts;
using kr::guarded;
using kr::required;

namespace {

kr::NamedArray named(const kr_buffer* buffer, const char* name,
                     Accepts accepts = Accepts::Integers) {
  return {name, kr::to_tensor(*required(buffer, name), {"", name}, accepts)};
}

// `make` gives the RangesSource for the call's options.
template <class Make>
kr_status create(const kr_options* options, kr_ranges** ranges, kr_error** error,
                 const Make& make) {
  return guarded(error, [&](kr::FloatEnvironment& environment) {
    kr_ranges*& result = kr::result_slot(ranges, "ranges");
    const kr::CallOptions call(options, environment);
    result = new kr_ranges{kr::Ranges(make(call.values()), call.values().index_base)};
  });
}

}  // namespace

kr_status kr_ranges_create(const kr_buffer* arrays, int64_t n_arrays, const kr_options* options,
                           kr_ranges** ranges, kr_error** error) {
  return create(options, ranges, error, [&](const kr::Options& values) {
    if (n_arrays != 3 && n_arrays != 6) {
      kr::fail(KR_ERR_ARGUMENT, "ranges are 3 or 6 arrays, not ", n_arrays);
    }
    std::vector<kr::NamedArray> list;
    list.reserve(n_arrays);
    for (int64_t at = 0; at < n_arrays; ++at) {
      list.push_back(named(required(arrays, "arrays") + at, kr::kRangeArrayNames[at]));
    }
    return kr::from_arrays(list, values.index_base);
  });
}

kr_status kr_ranges_from_groups(const kr_buffer* labels_i, const kr_buffer* labels_j,
                                const kr_options* options, kr_ranges** ranges, kr_error** error) {
  return create(options, ranges, error, [&](const kr::Options& values) {
    const kr::NamedArray i = named(labels_i, "labels_i");
    const kr::NamedArray j = labels_j == nullptr ? i : named(labels_j, "labels_j");
    return kr::from_groups(i, j, values.index_base);
  });
}

kr_status kr_ranges_from_mask(const kr_buffer* blocks_i, const kr_buffer* blocks_j,
                              const kr_buffer* mask, const kr_options* options, kr_ranges** ranges,
                              kr_error** error) {
  return create(options, ranges, error, [&](const kr::Options& values) {
    const kr::NamedArray i = named(blocks_i, "blocks_i");
    const kr::NamedArray j = named(blocks_j, "blocks_j");
    return kr::from_mask(i, j, named(mask, "mask", Accepts::Mask), values.index_base);
  });
}

kr_status kr_ranges_from_grid(const kr_buffer* x, const kr_buffer* y, double cell_size,
                              double radius, const kr_buffer* order_x, const kr_buffer* order_y,
                              const kr_options* options, kr_ranges** ranges, kr_error** error) {
  return create(options, ranges, error, [&](const kr::Options& values) {
    const kr::GridRequest request = {.x = named(x, "x", Accepts::Floats),
                                     .y = named(y, "y", Accepts::Floats),
                                     .cell_size = cell_size,
                                     .radius = radius,
                                     .order_x = named(order_x, "order_x", Accepts::Int64),
                                     .order_y = named(order_y, "order_y", Accepts::Int64)};
    kr::Progress progress(values.progress, values.progress_data);
    return kr::from_grid(request, values.index_base, progress);
  });
}

kr_status kr_ranges_array(const kr_ranges* ranges, int64_t which, kr_buffer* array,
                          kr_error** error) {
  return guarded(error, [&] {
    required(array, "array");
    if (which < 0 || which >= std::ssize(kr::kRangeArrayNames)) {
      kr::fail(KR_ERR_ARGUMENT, "there is no range array ", which, ": they are numbered 0 to 5");
    }
    const kr::RangeArray& held = required(ranges, "ranges")->ranges.array(static_cast<int>(which));
    *array = {.data = const_cast<int64_t*>(held.values.data()),
              .device_type = KR_DEVICE_CPU,
              .device_id = 0,
              .ndim = held.ndim,
              .dtype_code = KR_DTYPE_INT,
              .dtype_bits = 64,
              .dtype_lanes = 1,
              .shape = held.shape.data(),
              .strides = held.strides.data(),
              .byte_offset = 0};
  });
}

void kr_ranges_destroy(kr_ranges* ranges) { delete ranges; }
