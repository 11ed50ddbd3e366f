/* A few reductions over one set of inputs, and their evaluation pair by pair in long double. */
#ifndef KREDUCE_TESTS_REFERENCE_H
#define KREDUCE_TESTS_REFERENCE_H

#include "arrays.h"

#define ALIASES "x=Vi(3), y=Vj(3), b=Vj(2), s=Pm(1)"
enum { X, Y, B, S, INPUT_COUNT };

typedef struct {
  int64_t m;
  int64_t n;
  Real* inputs[INPUT_COUNT];
  const int* counts; /* [m, n]: how many times each pair takes part; NULL for once */
} Problem;

/* Coarse inputs make every polynomial formula exact in float32, and give many ties. Fine ones give
 * no ties. Both are exact in float32 themselves. */
typedef enum { COARSE = 16, FINE = 1 << 20 } Grain;

Real* random_reals(int64_t count, Grain grain); /* from -1 to 1 */
Problem random_problem(int64_t m, int64_t n, Grain grain);
Dims input_dims(const Problem* problem, int input);
void make_inputs(const Problem* problem, Type type, Layout layout, kr_buffer* inputs);

typedef enum { SUM, LOG_SUM_EXP, SOFT_MAX, LEAST, GREATEST, DENSE, DIAGONAL } Fold;

typedef struct {
  const char* reduction;
  int64_t k;
  const char* formula;
  const char* formula2;
  Fold fold;
  int dim; /* of the result */
  /* The formula's components, and then those of formula2. */
  void (*evaluate)(const Real* x, const Real* y, const Real* b, Real s, Real* term);
} Case;

extern const Case kSum, kLogSumExp, kSoftMax, kMin, kMax, kKMin, kKMax, kDense, kDiagonal;

kr_plan* plan_for(const Case* c, int32_t axis);

typedef struct {
  Dims dims;
  Real* values;
  Real* scales;     /* what the error of each value is measured against; 0 where it must be exact */
  int64_t* indices; /* from 0, and -1 for none; NULL for a fold that selects nothing */
} Expected;

Expected reference(const Case* c, int32_t axis, const Problem* problem);

/* Compares the outputs from position `first` on. `indices` may be NULL if none are expected. */
void assert_matches(const Expected* expected, const Array* values, const Array* indices,
                    int64_t first, int index_base);

typedef struct {
  Type type;
  Layout input_layout;
  Layout output_layout;
  const kr_ranges* ranges;
  const kr_options* options;
  int index_base; /* that of the options */
} Call;

/* Runs the plan, and checks shapes, values, indices, and that nothing else was written. */
void assert_computes(const kr_plan* plan, const Problem* problem, const Expected* expected,
                     Call call);

/* The same, from a new plan and a new reference. */
void assert_case(const Case* c, int32_t axis, const Problem* problem, Call call);

#endif
