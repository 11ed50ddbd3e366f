/* Buffers of any type and layout, read and written by their row-major position. */
#ifndef KREDUCE_TESTS_ARRAYS_H
#define KREDUCE_TESTS_ARRAYS_H

#include "support.h"

typedef long double Real;

typedef enum { FLOAT32, FLOAT64, INT32, INT64, BOOL8 } Type;

typedef enum {
  PACKED,       /* row-major, with NULL strides */
  COLUMN_MAJOR, /* as Julia, R and Fortran have it */
  SLICED,       /* with gaps along every axis */
  REVERSED,     /* every stride negative */
  OFFSET,       /* an odd number of elements in, by byte_offset */
  LAYOUT_COUNT
} Layout;

typedef struct {
  int32_t ndim;
  int64_t extents[KR_MAX_NDIM];
} Dims;
#define DIMS(...) ((Dims){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

typedef struct {
  kr_buffer buffer;
  Dims dims;
  int64_t strides[KR_MAX_NDIM];
  Type type;
  int64_t count;
  unsigned char* storage; /* no larger than the layout needs */
  int64_t capacity;
} Array;

int64_t count_of(Dims dims);

/* Every element, and every gap, starts as a pattern that reads as NaN or as a huge integer. */
Array* new_array(Type type, Layout layout, Dims dims);
Array* array_of(Type type, Layout layout, Dims dims, const Real* values);
#define ARRAY(type, dims, ...) array_of((type), PACKED, (dims), (const Real[]){__VA_ARGS__})

Real element(const Array* array, int64_t position);
void set_element(Array* array, int64_t position, Real value);

/* How many elements and gaps no longer hold the pattern. */
int64_t written(const Array* array);

/* Output `which` of the plan, with the type and shape that kr_plan_output gives. */
Array* new_output(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs, int64_t which,
                  Layout layout);

/* Runs a plan that has one output. */
Array* run_plan(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                const kr_ranges* ranges);

void assert_dims(const Array* array, Dims dims);
void assert_elements(const Array* array, const Real* values, int count);
#define assert_holds(array, ...) \
  assert_elements((array), (const Real[]){__VA_ARGS__}, COUNT(((const Real[]){__VA_ARGS__})))

#endif
