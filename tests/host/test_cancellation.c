#include <pthread.h>

#include "problem.h"

typedef struct {
  pthread_t caller;
  int cancel_at; /* which report cancels; 0 for none */
  int reports;
  double done;
} Watch;

static int32_t watch(double done, void* user_data) {
  Watch* seen = user_data;
  REQUIRE(pthread_equal(pthread_self(), seen->caller));
  REQUIRE(seen->done <= done && done <= 1);
  seen->done = done;
  return ++seen->reports == seen->cancel_at;
}

static kr_options* watched(int threads, Watch* seen) {
  kr_options* options = options_with_threads(threads);
  seen->caller = pthread_self();
  REQUIRE(kr_options_set_progress(options, watch, seen, NULL) == KR_OK);
  return options;
}

static void progress_rises_and_is_reported_on_the_calling_thread(void** state) {
  (void)state;
  assert_int_equal(solve_problem(1, 1000, NULL), KR_OK);
  Watch seen = {0};
  for (int64_t size = 10000; seen.reports < 8; size *= 2) {
    seen = (Watch){0};
    kr_options* options = watched(3, &seen);
    assert_int_equal(solve_problem(1, size, options), KR_OK);
    kr_options_destroy(options);
  }
  assert_true(seen.done > 0.5);
}

/* Stride 0 gives sizes that would take hours, so that only a cancellation ends the call. */
static kr_status run_endless(int64_t m, int64_t n, const kr_options* options) {
  static double out[1 << 20];
  const double one = 1;
  const int64_t rows[] = {m, 1};
  const int64_t columns[] = {n, 1};
  const int64_t strides[] = {0, 0};
  kr_buffer inputs[] = {doubles(&one, 2, rows), doubles(&one, 2, columns)};
  inputs[0].strides = inputs[1].strides = strides;
  const kr_buffer output = doubles(out, 2, rows);
  return kr_reduce("Exp(x * y)", "x=Vi(1), y=Vj(1)", "Sum", 1, 0, NULL, inputs, 2, NULL, &output, 1,
                   options, NULL);
}

static void endless_calls_of_any_shape_stop_when_asked(void** state) {
  (void)state;
  for (int64_t m = 1; m <= 1 << 20; m <<= 10) {
    assert_int_equal(run_endless(m, 100, NULL), KR_OK);
    for (int threads = 1; threads <= 3; threads += 2) {
      Watch seen = {.cancel_at = 3};
      kr_options* options = watched(threads, &seen);
      assert_int_equal(run_endless(m, ((int64_t)1 << 44) / m, options), KR_ERR_CANCELLED);
      assert_int_equal(seen.reports, 3);
      kr_options_destroy(options);
    }
  }
  assert_int_equal(solve_problem(1, 3000, NULL), KR_OK);
}

static void a_cancelled_compilation_is_still_cached(void** state) {
  (void)state;
  kr_plan* plan = slow_to_compile(1);
  Watch seen = {.cancel_at = 1};
  kr_options* options = watched(1, &seen);
  const int64_t compilations = statistic("compilations");
  assert_int_equal(kr_plan_compile(plan, 64, options, NULL), KR_ERR_CANCELLED);
  assert_int_equal(statistic("compilations"), compilations);

  assert_int_equal(kr_plan_compile(plan, 64, NULL, NULL), KR_OK);
  assert_int_equal(statistic("compilations") - compilations, statistic("loaded_kernels"));
  kr_options_destroy(options);
  kr_plan_destroy(plan);
}

static int32_t use_the_library(double done, void* reports) {
  (void)done;
  REQUIRE(solve_problem(2, 3000, NULL) == KR_OK);
  REQUIRE(kr_cache_clear(NULL) == KR_OK && kr_release_memory(NULL) == KR_OK);
  return ++*(int*)reports == 3;
}

static void a_callback_may_use_the_library(void** state) {
  (void)state;
  int reports = 0;
  kr_options* options = options_with_threads(3);
  kr_options_set_progress(options, use_the_library, &reports, NULL);
  assert_int_equal(run_endless(1 << 20, 1 << 24, options), KR_ERR_CANCELLED);
  assert_int_equal(reports, 3);
  kr_options_destroy(options);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(progress_rises_and_is_reported_on_the_calling_thread, start_cold),
      cmocka_unit_test_setup(endless_calls_of_any_shape_stop_when_asked, start_cold),
      cmocka_unit_test_setup(a_cancelled_compilation_is_still_cached, start_cold),
      cmocka_unit_test_setup(a_callback_may_use_the_library, start_cold),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
