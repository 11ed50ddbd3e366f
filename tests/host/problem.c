#include "problem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Points take these few values, so that the answer costs O(m + n). */
enum { X_VALUES = 7, Y_VALUES = 5 };

static const char kAliases[] = "x=Vi(1), y=Vj(1)";

kr_status create_problem(int variant, kr_plan** plan) {
  char formula[64];
  snprintf(formula, sizeof formula, "Abs(x - y) + %d", variant);
  return kr_plan_create(formula, kAliases, "Sum", 1, 0, NULL, plan, NULL);
}

kr_buffer doubles(const double* data, int32_t ndim, const int64_t* shape) {
  return (kr_buffer){(void*)data, KR_DEVICE_CPU, 0, ndim, KR_DTYPE_FLOAT, 64, 1, shape, NULL, 0};
}

kr_buffer integers(const int64_t* data, int32_t ndim, const int64_t* shape) {
  return (kr_buffer){(void*)data, KR_DEVICE_CPU, 0, ndim, KR_DTYPE_INT, 64, 1, shape, NULL, 0};
}

/* How many j below `end` have y[j] == y. */
static int64_t occurrences(int y, int64_t end) { return (end + Y_VALUES - 1 - y) / Y_VALUES; }

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static bool is_right(const double* out, int variant, int64_t m, int64_t n, int64_t group) {
  for (int64_t i = 0; i < m; ++i) {
    const int64_t begin = group > 0 ? least(i / group * group, n) : 0;
    const int64_t end = group > 0 ? least(begin + group, n) : n;
    int64_t sum = 0;
    for (int y = 0; y < Y_VALUES; ++y) {
      sum += (llabs(i % X_VALUES - y) + variant) * (occurrences(y, end) - occurrences(y, begin));
    }
    if (out[i] != (double)sum) return false;
  }
  return true;
}

static kr_status make_ranges(int64_t m, int64_t n, int64_t group, kr_ranges** ranges) {
  int64_t* labels = malloc((m + n) * sizeof *labels);
  if (labels == NULL) return KR_ERR_MEMORY;
  for (int64_t k = 0; k < m + n; ++k) labels[k] = k / group;
  const kr_buffer of_i = integers(labels, 1, &m);
  const kr_buffer of_j = integers(labels, 1, &n);
  const kr_status status = kr_ranges_from_groups(&of_i, &of_j, NULL, ranges, NULL);
  free(labels);
  return status;
}

kr_status run_problem(const kr_plan* plan, int variant, int64_t m, int64_t n, int64_t group,
                      const kr_options* options) {
  double* x = malloc((2 * m + n) * sizeof *x);
  if (x == NULL) return KR_ERR_MEMORY;
  double* y = x + m;
  double* out = y + n;
  for (int64_t i = 0; i < m; ++i) {
    x[i] = (double)(i % X_VALUES);
    out[i] = -1;
  }
  for (int64_t j = 0; j < n; ++j) y[j] = (double)(j % Y_VALUES);
  const int64_t rows[] = {m, 1};
  const int64_t columns[] = {n, 1};
  const kr_buffer inputs[] = {doubles(x, 2, rows), doubles(y, 2, columns)};
  const kr_buffer output = doubles(out, 2, rows);

  kr_ranges* ranges = NULL;
  kr_status status = group > 0 ? make_ranges(m, n, group, &ranges) : KR_OK;
  if (status == KR_OK) status = kr_plan_run(plan, inputs, 2, ranges, &output, 1, options, NULL);
  if (status == KR_OK && !is_right(out, variant, m, n, group)) status = WRONG_VALUES;
  kr_ranges_destroy(ranges);
  free(x);
  return status;
}

kr_status solve_problem(int variant, int64_t size, const kr_options* options) {
  kr_plan* plan = NULL;
  kr_status status = create_problem(variant, &plan);
  if (status == KR_OK) status = run_problem(plan, variant, size, size, 0, options);
  kr_plan_destroy(plan);
  return status;
}

kr_plan* slow_to_compile(int variant) {
  enum { TERMS = 60, TERM_BYTES = 40 };
  char formula[TERMS * TERM_BYTES];
  int length = sprintf(formula, "%d * x", variant);
  for (int k = 2; k < TERMS; ++k) length += sprintf(formula + length, " + Log(x + y + %d)", k);
  kr_plan* plan = NULL;
  REQUIRE(kr_plan_create(formula, kAliases, "Sum", 1, 0, NULL, &plan, NULL) == KR_OK);
  return plan;
}

kr_options* options_with_threads(int threads) {
  char text[16];
  snprintf(text, sizeof text, "%d", threads);
  kr_options* options = NULL;
  REQUIRE(kr_options_create(&options, NULL) == KR_OK);
  REQUIRE(kr_options_set(options, "threads", text, NULL) == KR_OK);
  return options;
}

void set_setting(const char* name, const char* value) {
  REQUIRE(kr_setting_set(name, value, NULL) == KR_OK);
}

int64_t statistic(const char* name) {
  int64_t value = -1;
  REQUIRE(kr_statistic(name, &value, NULL) == KR_OK);
  return value;
}

static bool alone(void) { return threads_named("kreduce") + threads_named("kreduce-compile") == 0; }

static bool released(void) { return kr_release_memory(NULL) == KR_OK && alone(); }

int start_cold(void** state) {
  (void)state;
  set_setting("cache_dir", "");
  set_setting("cache_kernels", NULL);
  set_setting("threads", NULL);
  return eventually(released) && released() ? 0 : -1;
}
