#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "problem.h"

enum { SHARED_SIZE = 3000 };

static int compile_and_compute(void* variant) {
  kr_options* options = options_with_threads(3);
  REQUIRE(solve_problem(*(int*)variant, SHARED_SIZE, options) == KR_OK);
  kr_options_destroy(options);
  return kr_release_memory(NULL);
}

/* Each child has an LLVM that has never run, and forks while another thread starts it. */
static void* first_compilation(void* unused) {
  REQUIRE(solve_problem(1, 10, NULL) == KR_OK);
  return unused;
}

static int fork_into_first_compilation(void* delay) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, first_compilation, NULL) == 0);
  usleep(*(int*)delay);
  const int result = in_child(compile_and_compute, &(int){1});
  pthread_join(thread, NULL);
  return result;
}

static void a_child_compiles_though_llvm_was_starting_in_its_parent(void** state) {
  (void)state;
  assert_int_equal(statistic("compilations"), 0);
  for (int delay = 0; delay < 6000; delay += 100) {
    assert_int_equal(in_child(fork_into_first_compilation, &delay), 0);
  }
}

static int compute_in_two_generations(void* variant) {
  return compile_and_compute(variant) + in_child(compile_and_compute, variant);
}

static int reuse_the_parents_kernel(void* variant) {
  const int64_t compilations = statistic("compilations");
  return compile_and_compute(variant) + (statistic("compilations") != compilations);
}

static void children_compute_after_a_threaded_call(void** state) {
  (void)state;
  set_setting("threads", "4");
  assert_int_equal(solve_problem(1, SHARED_SIZE, NULL), KR_OK);
  assert_int_equal(in_child(reuse_the_parents_kernel, &(int){1}), 0);
  assert_int_equal(in_child(compute_in_two_generations, &(int){2}), 0);
  assert_int_equal(solve_problem(1, SHARED_SIZE, NULL), KR_OK);
}

static atomic_int newest_variant = 100;
static atomic_bool forks_done;

static void fork_or_keep_busy(int thread) {
  for (int round = 0; thread == 0 && round < 50; ++round) {
    /* The kernel that another thread is most likely compiling just now. */
    int variant = newest_variant;
    REQUIRE(in_child(compile_and_compute, &variant) == 0);
  }
  if (thread == 0) forks_done = true;
  while (!forks_done) {
    const int variant = thread == 1 ? ++newest_variant : 1;
    REQUIRE(solve_problem(variant, thread == 2 ? SHARED_SIZE : 10, NULL) == KR_OK);
  }
}

static void children_compute_though_other_threads_compile_and_compute(void** state) {
  (void)state;
  set_setting("threads", "3");
  set_setting("cache_kernels", "2");
  on_threads(4, fork_or_keep_busy);
  assert_true(newest_variant > 101);
}

static int32_t fork_once(double done, void* child) {
  (void)done;
  if (*(pid_t*)child < 0) *(pid_t*)child = fork();
  return 0;
}

static void a_call_that_its_callback_forks_ends_in_the_child(void** state) {
  (void)state;
  pid_t child = -1;
  kr_options* options = options_with_threads(2);
  kr_options_set_progress(options, fork_once, &child, NULL);
  kr_status status = KR_OK;
  for (int64_t size = 10000; child < 0 && status == KR_OK; size *= 2) {
    status = solve_problem(1, size, options);
  }
  if (child == 0) _exit(status == KR_ERR_CANCELLED ? solve_problem(1, SHARED_SIZE, NULL) : 1);
  assert_int_equal(status, KR_OK);
  int result = -1;
  assert_int_equal(waitpid(child, &result, 0), child);
  assert_int_equal(result, 0);
  kr_options_destroy(options);
}

static void* compile_for_ever(void* unused) {
  while (solve_problem(++newest_variant, SHARED_SIZE, NULL) == KR_OK) continue;
  REQUIRE(false);
  return unused;
}

static void linger(void) { sleep_ms(30); }

static int exit_while_busy(void* delay) {
  /* Handlers run last to first, so this one runs after any that the library adds on first use. */
  atexit(linger);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, compile_for_ever, NULL) == 0);
  sleep_ms(*(int*)delay);
  exit(0);
}

static void the_host_may_exit_while_threads_compile_and_compute(void** state) {
  (void)state;
  assert_int_equal(statistic("compilations"), 0);
  set_setting("threads", "3");
  for (int delay = 0; delay < 60; delay += 3)
    assert_int_equal(in_child(exit_while_busy, &delay), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(a_child_compiles_though_llvm_was_starting_in_its_parent, start_cold),
      cmocka_unit_test_setup(the_host_may_exit_while_threads_compile_and_compute, start_cold),
      cmocka_unit_test_setup(children_compute_after_a_threaded_call, start_cold),
      cmocka_unit_test_setup(children_compute_though_other_threads_compile_and_compute, start_cold),
      cmocka_unit_test_setup(a_call_that_its_callback_forks_ends_in_the_child, start_cold),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
