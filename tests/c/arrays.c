#include "arrays.h"

#include <string.h>

enum { DLPACK_BOOL = 6 };

static const struct {
  uint8_t code;
  uint8_t bytes;
} kTypes[] = {
    {KR_DTYPE_FLOAT, 4}, {KR_DTYPE_FLOAT, 8}, {KR_DTYPE_INT, 4},
    {KR_DTYPE_INT, 8},   {DLPACK_BOOL, 1},
};

static const unsigned char kPattern[8] = {0xfa, 0x7f, 0xfa, 0x7f, 0xfa, 0x7f, 0xfa, 0x7f};

int64_t count_of(Dims dims) {
  int64_t count = 1;
  for (int axis = 0; axis < dims.ndim; ++axis) count *= dims.extents[axis];
  return count;
}

/* Sets the strides and the capacity, and gives the position of the first element in the storage. */
static int64_t lay_out(Array* array, Layout layout) {
  const int ndim = array->dims.ndim;
  int64_t stride = layout == SLICED ? 2 : 1;
  for (int step = 0; step < ndim; ++step) {
    const int axis = layout == COLUMN_MAJOR ? step : ndim - 1 - step;
    array->strides[axis] = layout == REVERSED ? -stride : stride;
    stride *= array->dims.extents[axis] + (layout == SLICED ? 1 : 0);
  }
  array->capacity = stride + (layout == OFFSET ? 3 : 0);
  return layout == REVERSED ? stride - 1 : array->capacity - stride;
}

Array* new_array(Type type, Layout layout, Dims dims) {
  Array* array = allocate(1, sizeof *array);
  const int64_t bytes = kTypes[type].bytes;
  array->dims = dims;
  array->type = type;
  array->count = count_of(dims);
  const int64_t first = lay_out(array, layout) * bytes;
  array->storage = allocate(array->capacity, (size_t)bytes);
  for (int64_t at = 0; at < array->capacity * bytes; ++at) {
    array->storage[at] = kPattern[at % bytes];
  }
  array->buffer = (kr_buffer){.device_type = KR_DEVICE_CPU,
                              .ndim = dims.ndim,
                              .dtype_code = kTypes[type].code,
                              .dtype_bits = (uint8_t)(8 * bytes),
                              .dtype_lanes = 1,
                              .shape = array->dims.extents,
                              .strides = layout == PACKED ? NULL : array->strides,
                              .byte_offset = layout == OFFSET ? (uint64_t)first : 0};
  if (array->count > 0) array->buffer.data = array->storage + (layout == OFFSET ? 0 : first);
  return array;
}

Array* array_of(Type type, Layout layout, Dims dims, const Real* values) {
  Array* array = new_array(type, layout, dims);
  for (int64_t at = 0; at < array->count; ++at) set_element(array, at, values[at]);
  return array;
}

static void* address(const Array* array, int64_t position) {
  int64_t offset = 0;
  for (int axis = array->dims.ndim - 1; axis >= 0; --axis) {
    offset += position % array->dims.extents[axis] * array->strides[axis];
    position /= array->dims.extents[axis];
  }
  return (char*)array->buffer.data + array->buffer.byte_offset + offset * kTypes[array->type].bytes;
}

Real element(const Array* array, int64_t position) {
  const void* at = address(array, position);
  switch (array->type) {
    case FLOAT32: return *(const float*)at;
    case FLOAT64: return *(const double*)at;
    case INT32: return *(const int32_t*)at;
    case INT64: return (Real)(*(const int64_t*)at);
    default: return *(const uint8_t*)at;
  }
}

void set_element(Array* array, int64_t position, Real value) {
  void* at = address(array, position);
  switch (array->type) {
    case FLOAT32: *(float*)at = (float)value; break;
    case FLOAT64: *(double*)at = (double)value; break;
    case INT32: *(int32_t*)at = (int32_t)value; break;
    case INT64: *(int64_t*)at = (int64_t)value; break;
    default: *(uint8_t*)at = (uint8_t)value;
  }
}

int64_t written(const Array* array) {
  const size_t bytes = kTypes[array->type].bytes;
  int64_t count = 0;
  for (int64_t at = 0; at < array->capacity; ++at) {
    count += memcmp(array->storage + (size_t)at * bytes, kPattern, bytes) != 0;
  }
  return count;
}

Array* new_output(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs, int64_t which,
                  Layout layout) {
  int32_t code = -1;
  int32_t bits = 0;
  Dims dims = {0};
  assert_ok(kr_plan_output(plan, inputs, n_inputs, which, &code, &bits, &dims.ndim, dims.extents,
                           &failure));
  const Type real = inputs[0].dtype_bits == 32 ? FLOAT32 : FLOAT64;
  const Type type = code == KR_DTYPE_INT ? INT64 : real;
  assert_int_equal(code, kTypes[type].code);
  assert_int_equal(bits, 8 * kTypes[type].bytes);
  return new_array(type, layout, dims);
}

Array* run_plan(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                const kr_ranges* ranges) {
  Array* output = new_output(plan, inputs, n_inputs, 0, PACKED);
  assert_ok(kr_plan_run(plan, inputs, n_inputs, ranges, &output->buffer, 1, NULL, &failure));
  return output;
}

void assert_dims(const Array* array, Dims dims) {
  assert_int_equal(array->dims.ndim, dims.ndim);
  for (int axis = 0; axis < dims.ndim; ++axis) {
    assert_int_equal(array->dims.extents[axis], dims.extents[axis]);
  }
}

void assert_elements(const Array* array, const Real* values, int count) {
  assert_int_equal(array->count, count);
  for (int at = 0; at < count; ++at) {
    const Real value = element(array, at);
    if (value != values[at]) fail_msg("element %d is %Lg, not %Lg", at, value, values[at]);
  }
}
