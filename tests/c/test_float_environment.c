/* The caller's rounding mode, traps and flags neither reach a call nor are changed by it. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <fpu_control.h>
#endif

#include "arrays.h"

enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

#if defined(__x86_64__)
enum { FLUSH_TO_ZERO = 0x8040 };
static unsigned control(void) { return _mm_getcsr(); }
static void set_control(unsigned bits) { _mm_setcsr(bits); }
#else
enum { FLUSH_TO_ZERO = 1 << 24 };
static unsigned control(void) {
  fpu_control_t bits = 0;
  _FPU_GETCW(bits);
  return bits;
}
static void set_control(unsigned bits) { _FPU_SETCW(bits); }
#endif

typedef struct {
  int rounding;
  int traps;
  int flags;
  unsigned control;
} Environment;

static Environment current(void) {
  return (Environment){fegetround(), fegetexcept(), fetestexcept(FE_ALL_EXCEPT), control()};
}

static Environment enter_strict(void) {
  feclearexcept(FE_ALL_EXCEPT);
  feraiseexcept(FE_UNDERFLOW);
  fesetround(FE_UPWARD);
  feenableexcept(TRAPS);
  set_control(control() | FLUSH_TO_ZERO);
  return current();
}

static void assert_unchanged_and_reset(Environment before) {
  const Environment after = current();
  fesetenv(FE_DFL_ENV);
  assert_memory_equal(&after, &before, sizeof before);
}

/* The components overflow, are invalid, are subnormal, and round down. */
static const char* const kFormula = "Concat(x*y, Sqrt(-Elem(x,0)*Elem(y,1)))";

static void check_call(Environment (*enter)(void)) {
  const kr_buffer inputs[] = {ARRAY(FLOAT64, DIMS(1, 3), DBL_MAX, DBL_MIN, 1 + DBL_EPSILON)->buffer,
                              ARRAY(FLOAT64, DIMS(1, 3), 2, 0.25, 1 + DBL_EPSILON)->buffer};
  const Array* output = new_array(FLOAT64, PACKED, DIMS(1, 4));
  const Environment before = enter();
  const kr_status status = kr_reduce(kFormula, "x=Vi(3), y=Vj(3)", NULL, 1, 0, NULL, inputs, 2,
                                     NULL, &output->buffer, 1, NULL, &failure);
  assert_unchanged_and_reset(before);
  assert_ok(status);
  assert_true(element(output, 0) == INFINITY && element(output, 1) == DBL_MIN / 4);
  assert_true(element(output, 2) == 1 + 2 * DBL_EPSILON && isnan(element(output, 3)));
}

static Environment enter_clean(void) {
  fesetenv(FE_DFL_ENV);
  return current();
}

TEST(traps_rounding_and_flushing_do_not_reach_a_call) { check_call(enter_strict); }

TEST(a_call_raises_no_flag_of_the_callers) { check_call(enter_clean); }

TEST(a_failed_call_restores_the_environment) {
  kr_plan* plan = NULL;
  const Environment before = enter_strict();
  const kr_status status = kr_plan_create("1e300*1e300+", NULL, NULL, 1, 0, NULL, &plan, &failure);
  assert_unchanged_and_reset(before);
  assert_refused(KR_ERR_FORMULA, "", status);
}

typedef struct {
  int calls;
  Environment seen;
  pthread_t thread;
  double done;
} Report;

static int32_t cancel_on_the_second_report(double done, void* data) {
  Report* report = data;
  *report = (Report){report->calls + 1, current(), pthread_self(), done};
  return report->calls == 2;
}

TEST(the_progress_callback_runs_as_the_callers_own_code_and_can_cancel) {
  const int64_t count = 1000000; /* minutes of work, unless it is cancelled */
  kr_buffer points = ARRAY(FLOAT64, DIMS(1, 1), DBL_MAX)->buffer;
  points.shape = (const int64_t[]){count, 1};
  points.strides = (const int64_t[]){0, 0};
  const kr_buffer inputs[] = {points, points};
  const kr_plan* plan = new_plan("Exp(x*y)", "x=Vi(1), y=Vj(1)", NULL, 1, 0);
  const Array* output = new_output(plan, inputs, 2, 0, PACKED);
  kr_options* options = new_options();
  Report report = {0};
  assert_ok(kr_options_set_progress(options, cancel_on_the_second_report, &report, &failure));

  const Environment before = enter_strict();
  const kr_status status =
      kr_plan_run(plan, inputs, 2, NULL, &output->buffer, 1, options, &failure);
  assert_unchanged_and_reset(before);
  assert_refused(KR_ERR_CANCELLED, "cancelled", status);
  assert_int_equal(report.calls, 2);
  assert_memory_equal(&report.seen, &before, sizeof before);
  assert_true(pthread_equal(report.thread, pthread_self()));
  assert_true(report.done >= 0 && report.done < 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(traps_rounding_and_flushing_do_not_reach_a_call),
      ENTRY(a_call_raises_no_flag_of_the_callers),
      ENTRY(a_failed_call_restores_the_environment),
      ENTRY(the_progress_callback_runs_as_the_callers_own_code_and_can_cancel),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
