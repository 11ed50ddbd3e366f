#include <malloc.h>
#include <stdlib.h>

#include "problem.h"

typedef struct {
  int64_t heap; /* bytes allocated and not freed */
  int64_t resident;
  int mappings;
} Usage;

static bool no_compiler_thread(void) { return threads_named("kreduce-compile") == 0; }

static Usage usage(void) {
  assert_true(eventually(no_compiler_thread));
  const struct mallinfo2 heap = mallinfo2();
  return (Usage){(int64_t)(heap.uordblks + heap.hblkhd), 1024 * process_status("RssAnon"),
                 count_mappings()};
}

/* The heap's allowance is below one smallest allocation (32 bytes) for each step taken. */
static void assert_flat(Usage before, int64_t steps) {
  const Usage after = usage();
  print_message("growth: heap %ld bytes, resident %ld bytes, %d mappings\n",
                (long)(after.heap - before.heap), (long)(after.resident - before.resident),
                after.mappings - before.mappings);
  assert_true(after.heap - before.heap < 16 * steps);
  assert_true(after.resident - before.resident < 8 * MIB);
  assert_true(after.mappings - before.mappings < 50);
}

static void memory_is_flat_over_100000_calls_of_changing_shapes_and_ranges(void** state) {
  (void)state;
  enum { WARM_UP = 5000, CALLS = 100000 };
  kr_plan* plan = NULL;
  assert_int_equal(create_problem(1, &plan), KR_OK);
  unsigned seed = 1;
  Usage before = {0};
  int64_t misses = 0;
  for (int call = -WARM_UP; call < CALLS; ++call) {
    if (call == 0) {
      before = usage();
      misses = statistic("misses");
    }
    const int most = call % 500 == 0 ? 4000 : 200;
    const int64_t m = 1 + rand_r(&seed) % most;
    const int64_t n = 1 + rand_r(&seed) % most;
    const int64_t group = call % 3 == 0 ? 0 : 1 + rand_r(&seed) % most;
    assert_int_equal(run_problem(plan, 1, m, n, group, NULL), KR_OK);
    if (call % 10 == 0) assert_int_not_equal(kr_plan_run(plan, 0, 0, 0, 0, 0, 0, NULL), KR_OK);
  }
  assert_flat(before, CALLS);
  assert_int_equal(statistic("misses"), misses);
  kr_plan_destroy(plan);
}

static void forward_and_backward(const kr_plan* plan, const kr_plan* gradient, int64_t m,
                                 int64_t n) {
  enum { MOST = 300 };
  static double zeros[MOST];
  static double values[MOST];
  static double slopes[MOST];
  const int64_t rows[] = {1 + m % MOST, 1};
  const int64_t columns[] = {1 + n % MOST, 1};
  const kr_buffer inputs[] = {doubles(zeros, 2, rows), doubles(zeros, 2, columns),
                              doubles(values, 2, rows)};
  const kr_buffer output = doubles(slopes, 2, columns);
  assert_int_equal(kr_plan_run(plan, inputs, 2, NULL, &inputs[2], 1, NULL, NULL), KR_OK);
  assert_int_equal(kr_plan_run(gradient, inputs, 3, NULL, &output, 1, NULL, NULL), KR_OK);
  assert_true(slopes[0] == (double)(rows[0] * columns[0]));
}

static void memory_is_flat_over_5000_training_steps_and_can_be_released(void** state) {
  (void)state;
  enum { WARM_UP = 1000, STEPS = 5000 };
  kr_plan* plan = NULL;
  assert_int_equal(kr_plan_create("Exp(x+y)", "x=Vi(1),y=Vj(1)", 0, 1, 0, 0, &plan, NULL), KR_OK);
  unsigned seed = 2;
  Usage before = {0};
  for (int step = -WARM_UP; step < STEPS; ++step) {
    if (step == 0) before = usage();
    kr_plan* gradient = NULL;
    assert_int_equal(kr_plan_vjp(plan, 1, &gradient, NULL), KR_OK);
    const int m = rand_r(&seed);
    forward_and_backward(plan, gradient, m, rand_r(&seed));
    kr_plan_destroy(gradient);
  }
  assert_flat(before, STEPS);

  assert_true(statistic("workspace_bytes") > 0 && statistic("loaded_kernels") > 0);
  assert_int_equal(kr_release_memory(NULL), KR_OK);
  assert_int_equal(statistic("workspace_bytes"), 0);
  assert_int_equal(statistic("loaded_kernels"), 0);
  kr_plan_destroy(plan);
}

enum { FORMULAS = 5000, COMPILERS = 2 };
static int first_formula;
static int end_formula;

static void solve_formulas(int thread) {
  for (int variant = first_formula + thread; variant < end_formula; variant += COMPILERS) {
    REQUIRE(solve_problem(variant, 3, NULL) == KR_OK);
  }
}

static void solve_more_formulas(int count) {
  first_formula = end_formula;
  end_formula += count;
  on_threads(COMPILERS, solve_formulas);
}

static void memory_is_flat_over_5000_formulas(void** state) {
  (void)state;
  set_setting("cache_kernels", "16");
  solve_more_formulas(100);
  const Usage before = usage();
  const int64_t compilations = statistic("compilations");
  solve_more_formulas(FORMULAS);
  assert_flat(before, FORMULAS);
  assert_int_equal(statistic("compilations") - compilations, FORMULAS);
  assert_int_equal(statistic("loaded_kernels"), 16);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(memory_is_flat_over_100000_calls_of_changing_shapes_and_ranges,
                             start_cold),
      cmocka_unit_test_setup(memory_is_flat_over_5000_training_steps_and_can_be_released,
                             start_cold),
      cmocka_unit_test_setup(memory_is_flat_over_5000_formulas, start_cold),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
