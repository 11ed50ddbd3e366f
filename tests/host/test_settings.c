#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "problem.h"

static void assert_setting(const char* name, const char* expected) {
  char* value = NULL;
  assert_int_equal(kr_setting_get(name, &value, NULL), KR_OK);
  assert_string_equal(value, expected);
  kr_text_free(value);
}

static void assert_message(kr_error* error, const char* part) {
  if (strstr(kr_error_message(error), part) == NULL) fail_msg("%s", kr_error_message(error));
  kr_error_free(error);
}

static bool diagnostics_say(const char* part) {
  char* text = NULL;
  assert_int_equal(kr_diagnostics(&text, NULL), KR_OK);
  const bool found = strstr(text, part) != NULL;
  kr_text_free(text);
  return found;
}

static void a_refused_value_is_named_and_changes_nothing(void** state) {
  (void)state;
  const char* values[] = {"", "-1", "two", "2 ", "1.5", "1e3", "99999999999999999999"};
  const char* names[] = {"threads", "cache_bytes", "cache_kernels"};
  for (size_t name = 0; name < 3; ++name) {
    set_setting(names[name], "3");
    for (size_t k = 0; k < sizeof values / sizeof *values; ++k) {
      kr_error* error = NULL;
      assert_int_equal(kr_setting_set(names[name], values[k], &error), KR_ERR_OPTION);
      assert_message(error, names[name]);
      assert_setting(names[name], "3");
    }
    set_setting(names[name], NULL);
  }
  assert_setting("cache_bytes", "536870912");
}

static void misspelt_names_get_a_suggestion(void** state) {
  (void)state;
  kr_error* error = NULL;
  assert_int_equal(kr_setting_set("cachedir", "", &error), KR_ERR_OPTION);
  assert_message(error, "did you mean cache_dir");
  int64_t value = 0;
  assert_int_equal(kr_statistic("compilation", &value, &error), KR_ERR_ARGUMENT);
  assert_message(error, "did you mean compilations");
}

static void settings_override_the_environment(void** state) {
  (void)state;
  setenv("KREDUCE_NUM_THREADS", "7", 1);
  set_setting("threads", "5");
  assert_setting("threads", "5");
  set_setting("threads", NULL);
  assert_setting("threads", "7");
  unsetenv("KREDUCE_NUM_THREADS");
}

static void a_malformed_variable_is_ignored_and_reported(void** state) {
  (void)state;
  setenv("KREDUCE_CACHE_KERNELS", "many", 1);
  set_setting("cache_kernels", NULL);
  assert_setting("cache_kernels", "256");
  assert_true(diagnostics_say("KREDUCE_CACHE_KERNELS must be a whole number"));
  unsetenv("KREDUCE_CACHE_KERNELS");
  set_setting("cache_kernels", NULL);
  assert_false(diagnostics_say("KREDUCE_CACHE_KERNELS"));
}

static void default_devices_and_budget_serve_calls_that_name_none(void** state) {
  (void)state;
  kr_plan* plan = NULL;
  kr_options* options = options_with_threads(1);
  assert_int_equal(create_problem(1, &plan), KR_OK);
  assert_int_equal(kr_setting_set("devices", "cpu,cpu", NULL), KR_ERR_OPTION);

  setenv("KREDUCE_DEVICES", "cuda:999", 1);
  set_setting("devices", NULL);
  assert_int_equal(run_problem(plan, 1, 50, 50, 0, NULL), KR_ERR_DEVICE);
  assert_int_equal(kr_options_set(options, "devices", "cpu", NULL), KR_OK);
  assert_int_equal(run_problem(plan, 1, 50, 50, 0, options), KR_OK);
  unsetenv("KREDUCE_DEVICES");
  set_setting("devices", NULL);

  set_setting("memory_budget", "1");
  assert_int_equal(run_problem(plan, 1, 50, 50, 0, NULL), KR_ERR_MEMORY);
  assert_int_equal(kr_options_set(options, "memory_budget", "10000000", NULL), KR_OK);
  assert_int_equal(run_problem(plan, 1, 50, 50, 0, options), KR_OK);
  set_setting("memory_budget", NULL);
  assert_int_equal(run_problem(plan, 1, 50, 50, 0, NULL), KR_OK);
  kr_options_destroy(options);
  kr_plan_destroy(plan);
}

static void assert_default_folder(const char* expected) {
  set_setting("cache_dir", NULL);
  assert_setting("cache_dir", expected);
}

static void the_folder_comes_from_the_first_variable_that_gives_one(void** state) {
  (void)state;
  assert_int_equal(chdir("/usr"), 0);
  setenv("KREDUCE_CACHE_DIR", "relative", 1);
  setenv("XDG_CACHE_HOME", "/caches", 1);
  setenv("HOME", "/home/user", 1);
  assert_default_folder("/usr/relative");
  setenv("KREDUCE_CACHE_DIR", "", 1);
  assert_default_folder("");
  unsetenv("KREDUCE_CACHE_DIR");
  assert_default_folder("/caches/kreduce");
  setenv("XDG_CACHE_HOME", "not/absolute", 1);
  assert_default_folder("/home/user/.cache/kreduce");
  unsetenv("HOME");
  assert_default_folder("");
}

static void the_default_thread_count_follows_the_affinity(void** state) {
  (void)state;
  cpu_set_t all;
  cpu_set_t one;
  assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_setting("threads", "1");
  assert_true(diagnostics_say("\nthreads: 1 (the affinity allows 1,"));
  assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

static void statistics_tell_where_each_kernel_came_from(void** state) {
  (void)state;
  char folder[] = "/tmp/kreduce-statistics-XXXXXX";
  set_setting("cache_dir", mkdtemp(folder));
  set_setting("cache_kernels", "1");
  const int variants[] = {1, 1, 1, 1, 2, 1};
  for (int k = 0; k < 6; ++k) assert_int_equal(solve_problem(variants[k], 50, NULL), KR_OK);
  assert_int_equal(statistic("memory_hits"), 3);
  assert_int_equal(statistic("disk_hits"), 1);
  assert_int_equal(statistic("misses"), 2);
  assert_int_equal(statistic("compilations"), 2);
  assert_int_equal(statistic("evictions"), 2);
  assert_true(diagnostics_say("cache entries: 2,"));

  set_setting("cache_kernels", "0");
  assert_int_equal(statistic("evictions"), 3);
  set_setting("cache_bytes", "0");
  assert_int_equal(statistic("disk_evictions"), 2);
  assert_int_equal(solve_problem(1, 50, NULL), KR_OK);
  assert_int_equal(rmdir(folder), 0);
  set_setting("cache_bytes", NULL);
}

static void a_plan_compiled_ahead_of_time_compiles_nothing_later(void** state) {
  (void)state;
  kr_plan* plan = NULL;
  assert_int_equal(create_problem(3, &plan), KR_OK);
  assert_int_equal(kr_plan_compile(plan, 64, NULL, NULL), KR_OK);
  const int64_t misses = statistic("misses");
  assert_int_equal(run_problem(plan, 3, 1, 5000, 0, NULL), KR_OK);
  assert_int_equal(run_problem(plan, 3, 5000, 1, 0, NULL), KR_OK);
  assert_int_equal(run_problem(plan, 3, 500, 500, 30, NULL), KR_OK);
  assert_int_equal(statistic("misses"), misses);
  kr_plan_destroy(plan);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(statistics_tell_where_each_kernel_came_from, start_cold),
      cmocka_unit_test_setup(a_plan_compiled_ahead_of_time_compiles_nothing_later, start_cold),
      cmocka_unit_test_setup(a_refused_value_is_named_and_changes_nothing, start_cold),
      cmocka_unit_test_setup(misspelt_names_get_a_suggestion, start_cold),
      cmocka_unit_test_setup(settings_override_the_environment, start_cold),
      cmocka_unit_test_setup(a_malformed_variable_is_ignored_and_reported, start_cold),
      cmocka_unit_test_setup(default_devices_and_budget_serve_calls_that_name_none, start_cold),
      cmocka_unit_test_setup(the_folder_comes_from_the_first_variable_that_gives_one, start_cold),
      cmocka_unit_test_setup(the_default_thread_count_follows_the_affinity, start_cold),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
