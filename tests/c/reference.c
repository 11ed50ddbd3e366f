#include "reference.h"

#include <float.h>
#include <math.h>

enum { MAX_TERM = 3 };

Real* random_reals(int64_t count, Grain grain) {
  Real* values = allocate(count, sizeof *values);
  const int64_t steps = grain;
  for (int64_t at = 0; at < count; ++at) {
    values[at] = (Real)(random_below(2 * steps + 1) - steps) / (Real)steps;
  }
  return values;
}

Problem random_problem(int64_t m, int64_t n, Grain grain) {
  Problem problem = {.m = m, .n = n};
  for (int input = 0; input < INPUT_COUNT; ++input) {
    problem.inputs[input] = random_reals(count_of(input_dims(&problem, input)), grain);
  }
  problem.inputs[S][0] = 0.75L;
  return problem;
}

Dims input_dims(const Problem* problem, int input) {
  if (input == S) return DIMS(1);
  return DIMS(input == X ? problem->m : problem->n, input == B ? 2 : 3);
}

void make_inputs(const Problem* problem, Type type, Layout layout, kr_buffer* inputs) {
  for (int at = 0; at < INPUT_COUNT; ++at) {
    inputs[at] = array_of(type, layout, input_dims(problem, at), problem->inputs[at])->buffer;
  }
}

static Real distance(const Real* x, const Real* y, Real s) {
  Real sum = 0;
  for (int c = 0; c < 3; ++c) sum += (x[c] - y[c]) * (x[c] - y[c]);
  return s * sum;
}

/* Coarse points have few distances, and expl is slow, above all under emulation. */
static Real exponential_of(Real x) {
  enum { SLOT_BITS = 12 };
  static struct {
    Real x, value;
  } known[1 << SLOT_BITS];
  const union {
    double real;
    uint64_t bits;
  } key = {(double)x};
  const uint64_t slot = ((key.bits ^ key.bits >> 32) * 0x9e3779b97f4a7c15U) >> (64 - SLOT_BITS);
  if (known[slot].x != x || known[slot].value == 0) {
    known[slot].x = x;
    known[slot].value = expl(x);
  }
  return known[slot].value;
}

static void gaussian(const Real* x, const Real* y, const Real* b, Real s, Real* term) {
  const Real kernel = exponential_of(-distance(x, y, s));
  term[0] = kernel * b[0];
  term[1] = kernel * b[1];
}

static void score(const Real* x, const Real* y, const Real* b, Real s, Real* term) {
  term[0] = -distance(x, y, s);
  term[1] = b[0];
  term[2] = b[1];
}

static void costs(const Real* x, const Real* y, const Real* b, Real s, Real* term) {
  term[0] = distance(x, y, s) + b[0];
  term[1] = distance(x, y, s) + b[1];
}

#define GAUSSIAN "Exp(-s*SqDist(x,y))*b"
#define SCORE "-s*SqDist(x,y)"
#define COSTS "s*SqDist(x,y)+b"

const Case kSum = {"Sum", 0, GAUSSIAN, NULL, SUM, 2, gaussian};
const Case kLogSumExp = {"LogSumExp", 0, SCORE, NULL, LOG_SUM_EXP, 1, score};
const Case kSoftMax = {"SumSoftMaxWeight", 0, SCORE, "b", SOFT_MAX, 2, score};
const Case kMin = {"Min_ArgMin", 0, COSTS, NULL, LEAST, 2, costs};
const Case kMax = {"Max_ArgMax", 0, SCORE, NULL, GREATEST, 1, score};
const Case kKMin = {"KMin_ArgKMin", 3, COSTS, NULL, LEAST, 2, costs};
const Case kKMax = {"KMax_ArgKMax", 5, SCORE, NULL, GREATEST, 1, score};
const Case kDense = {"Dense", 0, COSTS, NULL, DENSE, 2, costs};
const Case kDiagonal = {"Diagonal", 0, COSTS, NULL, DIAGONAL, 2, costs};

kr_plan* plan_for(const Case* c, int32_t axis) {
  kr_plan* plan = NULL;
  assert_ok(
      kr_plan_create(c->formula, ALIASES, c->reduction, axis, c->k, c->formula2, &plan, &failure));
  return keep_plan(plan);
}

/* One row of the result, while its terms come in by ascending column. */
typedef struct {
  Real* values;
  Real* scales;
  int64_t* indices;
  int64_t terms;
  Real exponentials;
} Row;

static void select_term(const Case* c, Row* row, int64_t column, int component, Real term) {
  const int64_t k = c->k > 0 ? c->k : 1;
  Real* values = row->values + component;
  int64_t* indices = row->indices + component;
  int64_t place = row->terms < k ? row->terms : k;
  for (; place > 0; --place) {
    const Real ahead = values[(place - 1) * c->dim];
    if (c->fold == LEAST ? ahead <= term : ahead >= term) break;
    if (place == k) continue;
    values[place * c->dim] = ahead;
    indices[place * c->dim] = indices[(place - 1) * c->dim];
  }
  if (place == k) return;
  values[place * c->dim] = term;
  indices[place * c->dim] = column;
}

static void add_term(const Case* c, Row* row, int64_t column, const Real* term) {
  const Real exponential =
      c->fold == LOG_SUM_EXP || c->fold == SOFT_MAX ? exponential_of(term[0]) : 0;
  row->exponentials += exponential;
  for (int at = 0; at < c->dim; ++at) {
    if (row->indices != NULL) {
      select_term(c, row, column, at, term[at]);
    } else if (c->fold == DENSE || c->fold == DIAGONAL) {
      row->values[(c->fold == DENSE ? column * c->dim : 0) + at] = term[at];
    } else {
      const Real part = c->fold == SOFT_MAX ? exponential * term[1 + at] : term[at];
      row->values[at] += part;
      row->scales[at] += fabsl(part);
    }
  }
  ++row->terms;
}

static void finish_row(const Case* c, Row* row, int64_t width) {
  for (int64_t at = 0; at < width; ++at) {
    if (c->fold == LOG_SUM_EXP) {
      row->values[at] = logl(row->exponentials);
      row->scales[at] = 1 + fabsl(row->values[at]);
    } else if (c->fold == SOFT_MAX) {
      row->values[at] /= row->exponentials;
      row->scales[at] /= row->exponentials;
    } else if (row->indices != NULL && at / c->dim >= row->terms) {
      row->values[at] = c->fold == LEAST ? INFINITY : -INFINITY;
      row->indices[at] = -1;
    }
  }
}

static void add_pair(const Case* c, const Problem* problem, int64_t i, int64_t j, Row* row,
                     int64_t column) {
  int times = problem->counts == NULL ? 1 : problem->counts[i * problem->n + j];
  if (times == 0 || (c->fold == DIAGONAL && i != j)) return;
  Real term[MAX_TERM] = {0};
  Real* const* in = problem->inputs;
  c->evaluate(in[X] + 3 * i, in[Y] + 3 * j, in[B] + 2 * j, in[S][0], term);
  for (; times > 0; --times) add_term(c, row, column, term);
}

static Dims result_dims(const Case* c, int64_t rows, int64_t columns) {
  if (c->fold == DENSE) return DIMS(rows, columns, c->dim);
  if (c->k == 0) return DIMS(rows, c->dim);
  return c->dim == 1 ? DIMS(rows, c->k) : DIMS(rows, c->k, c->dim);
}

Expected reference(const Case* c, int32_t axis, const Problem* problem) {
  const int64_t rows = axis == 1 ? problem->m : problem->n;
  const int64_t columns = axis == 1 ? problem->n : problem->m;
  const int64_t width = count_of(result_dims(c, 1, columns));
  Expected expected = {result_dims(c, rows, columns), allocate(rows * width, sizeof(Real)),
                       allocate(rows * width, sizeof(Real)), NULL};
  if (c->fold == LEAST || c->fold == GREATEST) {
    expected.indices = allocate(rows * width, sizeof(int64_t));
  }
  for (int64_t r = 0; r < rows; ++r) {
    Row row = {.values = expected.values + r * width, .scales = expected.scales + r * width};
    if (expected.indices != NULL) row.indices = expected.indices + r * width;
    for (int64_t column = 0; column < columns; ++column) {
      add_pair(c, problem, axis == 1 ? r : column, axis == 1 ? column : r, &row, column);
    }
    finish_row(c, &row, width);
  }
  return expected;
}

void assert_matches(const Expected* expected, const Array* values, const Array* indices,
                    int64_t first, int index_base) {
  /* Exp(t) may be 4 + 2|t| ulp off, with |t| up to 9 here, which leaves 10 for the sum. */
  const Real tolerance = 32 * (values->type == FLOAT32 ? FLT_EPSILON : DBL_EPSILON);
  const int64_t count = count_of(expected->dims);
  for (int64_t at = 0; at < count; ++at) {
    const Real want = expected->values[at];
    const Real got = element(values, first + at);
    const int close = isfinite(want) ? fabsl(got - want) <= tolerance * expected->scales[at]
                                     : got == want || (isnan(got) && isnan(want));
    if (!close)
      fail_msg("value %ld of %ld is %.17Lg, not %.17Lg", (long)at, (long)count, got, want);
    if (expected->indices == NULL) continue;
    assert_int_equal((int64_t)element(indices, first + at), expected->indices[at] + index_base);
  }
}

void assert_computes(const kr_plan* plan, const Problem* problem, const Expected* expected,
                     Call call) {
  kr_buffer inputs[INPUT_COUNT];
  make_inputs(problem, call.type, call.input_layout, inputs);
  const int n_outputs = expected->indices == NULL ? 1 : 2;
  Array* arrays[2] = {NULL, NULL};
  kr_buffer outputs[2];
  for (int at = 0; at < n_outputs; ++at) {
    arrays[at] = new_output(plan, inputs, INPUT_COUNT, at, call.output_layout);
    assert_dims(arrays[at], expected->dims);
    outputs[at] = arrays[at]->buffer;
  }
  assert_ok(kr_plan_run(plan, inputs, INPUT_COUNT, call.ranges, outputs, n_outputs, call.options,
                        &failure));
  assert_matches(expected, arrays[0], arrays[1], 0, call.index_base);
  for (int at = 0; at < n_outputs; ++at) assert_int_equal(written(arrays[at]), arrays[at]->count);
}

void assert_case(const Case* c, int32_t axis, const Problem* problem, Call call) {
  const void* mark = current_mark();
  const Expected expected = reference(c, axis, problem);
  assert_computes(plan_for(c, axis), problem, &expected, call);
  release_since(mark);
}
