#include "pair_counts.h"

enum { MAX_BLOCKS = 8, MAX_INTERVALS = 4 };

void random_range_arrays(int64_t rows, int64_t columns, int index_base, Type type, Layout layout,
                         Array** arrays) {
  Real blocks[2 * MAX_BLOCKS] = {0};
  Real slices[MAX_BLOCKS] = {0};
  Real intervals[2 * MAX_BLOCKS * MAX_INTERVALS] = {0};
  const int64_t n_blocks = 1 + random_below(MAX_BLOCKS);
  int64_t n_intervals = 0;
  for (int64_t block = 0, end = 0; block < n_blocks; ++block) {
    const int64_t begin = end + (end < rows && random_below(4) == 0);
    end = begin + random_below((rows - begin) / (block + 1 < n_blocks ? 2 : 1) + 1);
    const int64_t place = random_below(block + 1);
    blocks[2 * block] = blocks[2 * place];
    blocks[2 * block + 1] = blocks[2 * place + 1];
    blocks[2 * place] = (Real)(begin + index_base);
    blocks[2 * place + 1] = (Real)end;
    for (int64_t left = random_below(MAX_INTERVALS + 1); left > 0; --left, ++n_intervals) {
      const int64_t first = random_below(columns + 1);
      intervals[2 * n_intervals] = (Real)(first + index_base);
      intervals[2 * n_intervals + 1] = (Real)(first + random_below(columns - first + 1));
    }
    slices[block] = (Real)n_intervals;
  }
  arrays[0] = array_of(type, layout, DIMS(n_blocks, 2), blocks);
  arrays[1] = array_of(type, layout, DIMS(n_blocks), slices);
  arrays[2] = array_of(type, layout, DIMS(n_intervals, 2), intervals);
}

kr_ranges* new_ranges(Array* const* arrays, int n_arrays, int index_base) {
  kr_buffer buffers[6];
  for (int at = 0; at < n_arrays; ++at) buffers[at] = arrays[at]->buffer;
  kr_ranges* ranges = NULL;
  assert_ok(kr_ranges_create(buffers, n_arrays, options_in_base(index_base), &ranges, &failure));
  return keep_ranges(ranges);
}

Array* range_array(const kr_ranges* ranges, int64_t which) {
  kr_buffer view = {0};
  assert_ok(kr_ranges_array(ranges, which, &view, &failure));
  assert_true(view.device_type == KR_DEVICE_CPU && view.dtype_code == KR_DTYPE_INT &&
              view.dtype_bits == 64 && view.dtype_lanes == 1 && view.byte_offset == 0);
  assert_int_equal(view.ndim, which % 3 == 1 ? 1 : 2);
  Dims dims = {.ndim = view.ndim};
  for (int axis = 0; axis < view.ndim; ++axis) dims.extents[axis] = view.shape[axis];
  Array* copy = new_array(INT64, PACKED, dims);
  assert_memory_equal(view.strides, copy->strides, (size_t)view.ndim * sizeof(int64_t));
  for (int64_t at = 0; at < copy->count; ++at) {
    set_element(copy, at, (Real)((const int64_t*)view.data)[at]);
  }
  return copy;
}

typedef struct {
  int64_t begin;
  int64_t end;
} Span;

static Span span_at(const Array* array, int64_t row, int index_base) {
  return (Span){(int64_t)element(array, 2 * row) - index_base,
                (int64_t)element(array, 2 * row + 1)};
}

int* counts_of_arrays(Array* const* arrays, int by_j, int64_t m, int64_t n, int index_base) {
  int* counts = allocate(m * n, sizeof *counts);
  for (int64_t block = 0, entry = 0; block < arrays[1]->count; ++block) {
    for (; entry < (int64_t)element(arrays[1], block); ++entry) {
      const Span rows = span_at(arrays[0], block, index_base);
      const Span columns = span_at(arrays[2], entry, index_base);
      const Span is = by_j ? columns : rows;
      const Span js = by_j ? rows : columns;
      assert_true(is.begin >= 0 && is.end <= m && js.begin >= 0 && js.end <= n);
      for (int64_t i = is.begin; i < is.end; ++i) {
        for (int64_t j = js.begin; j < js.end; ++j) ++counts[i * n + j];
      }
    }
  }
  return counts;
}

int* counts_of_ranges(const kr_ranges* ranges, int by_j, int64_t m, int64_t n, int index_base) {
  Array* arrays[3];
  for (int at = 0; at < 3; ++at) arrays[at] = range_array(ranges, (by_j ? 3 : 0) + at);
  return counts_of_arrays(arrays, by_j, m, n, index_base);
}

void assert_counts(const kr_ranges* ranges, const int* counts, int64_t m, int64_t n,
                   int index_base) {
  for (int by_j = 0; by_j < 2; ++by_j) {
    assert_memory_equal(counts_of_ranges(ranges, by_j, m, n, index_base), counts,
                        (size_t)(m * n) * sizeof *counts);
  }
}
