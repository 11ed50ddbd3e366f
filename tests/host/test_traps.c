#include <fenv.h>
#include <math.h>
#include <signal.h>

#include "problem.h"

enum { SIZE = 3000 };

static double x[SIZE];
static double out[SIZE];

static void reduce(const char* formula, const kr_options* options) {
  const int64_t shape[] = {SIZE, 1};
  const kr_buffer inputs[] = {doubles(x, 2, shape), doubles(x, 2, shape)};
  const kr_buffer output = doubles(out, 2, shape);
  REQUIRE(kr_reduce(formula, "x=Vi(1), y=Vj(1)", "Sum", 1, 0, NULL, inputs, 2, NULL, &output, 1,
                    options, NULL) == KR_OK);
}

/* The compiler's thread and the workers are all started from a thread that traps. */
static int compute_under_traps(void* unused) {
  (void)unused;
  for (int i = 0; i < SIZE; ++i) x[i] = i;
  kr_options* options = options_with_threads(4);
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_ALL_EXCEPT);
  const int traps = fegetexcept();
  reduce("1 / Square(x - y)", options);
  REQUIRE(isinf(out[0]) && isinf(out[SIZE - 1]));
  reduce("Exp(x + y) + 1e300 * 1e300", options);
  REQUIRE(isinf(out[0]));
  reduce("Log(-1 - x - y)", options);
  REQUIRE(fegetexcept() == traps && fetestexcept(FE_ALL_EXCEPT) == 0);
  fedisableexcept(FE_ALL_EXCEPT);
  return !isnan(out[0]);
}

static void the_callers_traps_do_not_fire(void** state) {
  (void)state;
  assert_int_equal(in_child(compute_under_traps, NULL), 0);
}

static void the_callers_rounding_changes_no_bit(void** state) {
  static double usual[SIZE];
  for (int i = 0; i < SIZE; ++i) x[i] = sin(i);
  kr_options* options = options_with_threads(4);
  reduce("Exp(-Square(x - y) / 3)", options);
  for (int i = 0; i < SIZE; ++i) usual[i] = out[i];

  assert_int_equal(start_cold(state), 0);
  fesetround(FE_UPWARD);
  reduce("Exp(-Square(x - y) / 3)", options);
  assert_int_equal(fegetround(), FE_UPWARD);
  fesetround(FE_TONEAREST);
  assert_memory_equal(out, usual, sizeof out);
  kr_options_destroy(options);
}

static int compile_and_look_for_handlers(void* unused) {
  (void)unused;
  REQUIRE(solve_problem(1, SIZE, NULL) == KR_OK);
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction action;
    REQUIRE(sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
  }
  return 0;
}

static void no_signal_handler_is_installed(void** state) {
  (void)state;
  assert_int_equal(statistic("compilations"), 0);
  assert_int_equal(in_child(compile_and_look_for_handlers, NULL), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(no_signal_handler_is_installed, start_cold),
      cmocka_unit_test_setup(the_callers_traps_do_not_fire, start_cold),
      cmocka_unit_test_setup(the_callers_rounding_changes_no_bit, start_cold),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
