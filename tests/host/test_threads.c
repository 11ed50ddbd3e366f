#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "problem.h"

enum { VARIANTS = 6, SHARED_SIZE = 3000 };

static kr_plan* plans[VARIANTS];

static void create_plans(void) {
  for (int k = 0; k < VARIANTS; ++k) REQUIRE(create_problem(k, &plans[k]) == KR_OK);
}

static void destroy_plans(void) {
  for (int k = 0; k < VARIANTS; ++k) kr_plan_destroy(plans[k]);
}

static void churn(int thread) {
  kr_options* options = options_with_threads(1 + thread % 3);
  unsigned seed = thread;
  for (int round = 0; round < 40; ++round) {
    const int variant = rand_r(&seed) % VARIANTS;
    const int64_t size = round % 8 == 0 ? SHARED_SIZE : 100;
    REQUIRE(run_problem(plans[variant], variant, size, size, 0, options) == KR_OK);
    if (thread == 0 && round % 10 == 0) REQUIRE(kr_release_memory(NULL) == KR_OK);
    if (thread == 1 && round % 10 == 0) REQUIRE(kr_cache_clear(NULL) == KR_OK);
  }
  kr_options_destroy(options);
}

static void sixteen_threads_churn_a_cache_of_two_kernels(void** state) {
  (void)state;
  char folder[] = "/tmp/kreduce-churn-XXXXXX";
  set_setting("cache_dir", mkdtemp(folder));
  set_setting("cache_kernels", "2");
  const int64_t evictions = statistic("evictions");
  create_plans();
  on_threads(16, churn);
  assert_true(statistic("evictions") > evictions + 20);
  assert_true(statistic("disk_hits") > 0);
  assert_in_range(statistic("loaded_kernels"), 0, 2);
  destroy_plans();
  assert_int_equal(kr_cache_clear(NULL), KR_OK);
  assert_int_equal(rmdir(folder), 0);
}

static void solve_the_same(int thread) {
  (void)thread;
  REQUIRE(solve_problem(1, 100, NULL) == KR_OK);
}

static void threads_that_miss_together_compile_once(void** state) {
  (void)state;
  const int64_t compilations = statistic("compilations");
  on_threads(16, solve_the_same);
  assert_int_equal(statistic("compilations"), compilations + 1);
}

static double points[SHARED_SIZE];
static double serial[SHARED_SIZE];

static void gaussian_sum(int threads, double* out) {
  const int64_t shape[] = {SHARED_SIZE, 1};
  const kr_buffer inputs[] = {doubles(points, 2, shape), doubles(points, 2, shape)};
  const kr_buffer output = doubles(out, 2, shape);
  kr_options* options = options_with_threads(threads);
  REQUIRE(kr_reduce("Exp(-SqDist(x,y))", "x=Vi(1), y=Vj(1)", "Sum", 1, 0, NULL, inputs, 2, NULL,
                    &output, 1, options, NULL) == KR_OK);
  kr_options_destroy(options);
}

static void compare_with_serial(int thread) {
  double out[SHARED_SIZE];
  for (int round = 0; round < 3; ++round) {
    gaussian_sum(1 + thread, out);
    for (int i = 0; i < SHARED_SIZE; ++i) REQUIRE(out[i] == serial[i]);
  }
}

static void eight_host_threads_get_the_serial_bits(void** state) {
  (void)state;
  for (int i = 0; i < SHARED_SIZE; ++i) points[i] = sin(i);
  gaussian_sum(1, serial);
  assert_true(serial[0] > 1);
  on_threads(8, compare_with_serial);
}

static int wanted_workers;
static bool has_wanted_workers(void) { return threads_named("kreduce") == wanted_workers; }

static void expect_workers(int count) {
  wanted_workers = count;
  assert_true(eventually(has_wanted_workers));
}

static void the_thread_count_is_obeyed(void** state) {
  (void)state;
  for (int threads = 1; threads <= 4; threads *= 2) {
    kr_options* options = options_with_threads(threads);
    assert_int_equal(solve_problem(1, 10000, options), KR_OK);
    expect_workers(threads - 1);
    kr_options_destroy(options);
  }
  set_setting("threads", "6");
  assert_int_equal(solve_problem(1, 10000, NULL), KR_OK);
  expect_workers(5);
  assert_int_equal(kr_release_memory(NULL), KR_OK);
  expect_workers(0);
}

static void tiny_calls_start_no_thread(void** state) {
  (void)state;
  kr_options* options = options_with_threads(4);
  for (int call = 0; call < 200; ++call) assert_int_equal(solve_problem(1, 200, options), KR_OK);
  kr_options_destroy(options);
  assert_int_equal(threads_named("kreduce"), 0);
}

/* A host that blocks a signal, to collect it later, must not lose it to one of our threads. */
static void our_threads_take_none_of_the_hosts_signals(void** state) {
  (void)state;
  set_setting("threads", "4");
  assert_int_equal(solve_problem(1, 10000, NULL), KR_OK);
  expect_workers(3);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  kill(getpid(), SIGUSR1);
  sleep_ms(20);
  assert_int_equal(sigwaitinfo(&signals, NULL), SIGUSR1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(sixteen_threads_churn_a_cache_of_two_kernels, start_cold),
      cmocka_unit_test_setup(threads_that_miss_together_compile_once, start_cold),
      cmocka_unit_test_setup(eight_host_threads_get_the_serial_bits, start_cold),
      cmocka_unit_test_setup(the_thread_count_is_obeyed, start_cold),
      cmocka_unit_test_setup(tiny_calls_start_no_thread, start_cold),
      cmocka_unit_test_setup(our_threads_take_none_of_the_hosts_signals, start_cold),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
