/* Fails allocations, one by one and under a cap. `host_allocation N` tries N places, not 150. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "problem.h"

enum { SIZE = 1500, COMPILER_LOST = 101 };

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t nmemb, size_t size);
void* __libc_realloc(void* ptr, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

/* Allocations are numbered, and those from `first` to `last` fail. */
typedef struct {
  long first;
  long last;
} Failures;

static atomic_long allocations;
static atomic_long first_failure = 1;
static atomic_long last_failure = 0;

static bool fails(void) {
  const long number = ++allocations;
  if (number < first_failure || number > last_failure) return false;
  errno = ENOMEM;
  return true;
}

void* malloc(size_t size) { return fails() ? NULL : __libc_malloc(size); }
void* calloc(size_t nmemb, size_t size) { return fails() ? NULL : __libc_calloc(nmemb, size); }
void* realloc(void* ptr, size_t size) { return fails() ? NULL : __libc_realloc(ptr, size); }
void* aligned_alloc(size_t alignment, size_t size) {
  return fails() ? NULL : __libc_memalign(alignment, size);
}
int posix_memalign(void** memptr, size_t alignment, size_t size) {
  *memptr = aligned_alloc(alignment, size);
  return *memptr == NULL ? ENOMEM : 0;
}

static long places = 150;
static long* allocations_needed; /* shared with children */

/* A plan, ranges, a compilation or a load, threads, and unloading. */
static kr_status whole_life(void) {
  kr_plan* plan = NULL;
  kr_status status = create_problem(1, &plan);
  if (status == KR_OK) status = run_problem(plan, 1, SIZE, SIZE, SIZE - 100, NULL);
  kr_plan_destroy(plan);
  return status == KR_OK ? kr_release_memory(NULL) : status;
}

/* The one failure that the library does not recover from must say so. */
static bool says_the_compiler_is_lost(void) {
  kr_plan* plan = NULL;
  kr_error* error = NULL;
  REQUIRE(create_problem(1, &plan) == KR_OK);
  return kr_plan_compile(plan, 64, NULL, &error) == KR_ERR_MEMORY &&
         strstr(kr_error_message(error), "cannot compile any more") != NULL;
}

static int fail_then_recover(void* argument) {
  const Failures* failures = argument;
  allocations = 0;
  first_failure = failures->first;
  last_failure = failures->last;
  const kr_status status = whole_life();
  last_failure = 0;
  *allocations_needed = allocations;
  REQUIRE(status == KR_OK || status == KR_ERR_MEMORY);
  if (whole_life() == KR_OK) return status;
  return says_the_compiler_is_lost() ? COMPILER_LOST : 1;
}

static void fail_everywhere(bool compiler_is_starting) {
  set_setting("threads", "3");
  assert_int_equal(in_child(fail_then_recover, &(Failures){1, 0}), KR_OK);
  const long count = *allocations_needed;
  long refusals = 0;
  long faults = 0;
  bool lasting = false;
  for (long first = 1; first <= count; first += 1 + count / places) {
    lasting = !lasting;
    const long last = lasting ? 2 * count : first;
    const int result = in_child(fail_then_recover, &(Failures){first, last});
    refusals += result == KR_ERR_MEMORY;
    if (result == KR_OK || result == KR_ERR_MEMORY) continue;
    if (result == COMPILER_LOST && compiler_is_starting) continue;
    print_error("failing allocations %ld to %ld of %ld gave %d\n", first, last, count, result);
    ++faults;
  }
  assert_int_equal(faults, 0);
  assert_true(refusals > 20);
}

static void a_failed_allocation_in_the_first_call_is_a_status(void** state) {
  (void)state;
  assert_int_equal(statistic("compilations"), 0);
  fail_everywhere(true);
}

static void a_failed_allocation_in_a_later_compilation_leaves_the_library_usable(void** state) {
  assert_int_equal(solve_problem(2, SIZE, NULL), KR_OK);
  assert_int_equal(start_cold(state), 0);
  fail_everywhere(false);
}

static void a_failed_allocation_in_a_load_from_disk_leaves_the_library_usable(void** state) {
  (void)state;
  char folder[] = "/tmp/kreduce-allocation-XXXXXX";
  set_setting("cache_dir", mkdtemp(folder));
  assert_int_equal(whole_life(), KR_OK);
  fail_everywhere(false);
  assert_int_equal(kr_cache_clear(NULL), KR_OK);
  assert_int_equal(rmdir(folder), 0);
}

static int run_under_a_cap(void* room) {
  cap_memory(*(int64_t*)room);
  const kr_status status = whole_life();
  cap_memory(-1);
  REQUIRE(whole_life() == KR_OK);
  return status;
}

static void every_cap_on_memory_gives_the_answer_or_a_status(void** state) {
  (void)state;
  set_setting("threads", "8");
  assert_int_equal(in_child(run_under_a_cap, &(int64_t){0}), KR_ERR_MEMORY);
  for (int64_t room = 1 << 16; room < 256 * MIB; room += room / 6) {
    const int result = in_child(run_under_a_cap, &room);
    if (result != KR_OK && (result != KR_ERR_MEMORY || room > 128 * MIB)) {
      fail_msg("room for %ld bytes gave %d", (long)room, result);
    }
  }
}

static int compute_with_no_room_for_threads(void* unused) {
  (void)unused;
  kr_plan* plan = NULL;
  REQUIRE(create_problem(1, &plan) == KR_OK && kr_plan_compile(plan, 64, NULL, NULL) == KR_OK);
  kr_options* options = options_with_threads(64);
  cap_memory(4 * MIB);
  REQUIRE(run_problem(plan, 1, 20000, 2000, 0, options) == KR_OK);
  cap_memory(-1);
  return threads_named("kreduce");
}

static void a_call_makes_do_with_the_threads_that_can_be_started(void** state) {
  (void)state;
  assert_in_range(in_child(compute_with_no_room_for_threads, NULL), 2, 16);
}

int main(int argc, char** argv) {
  if (argc > 1) places = strtol(argv[1], NULL, 10);
  allocations_needed =
      mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(every_cap_on_memory_gives_the_answer_or_a_status, start_cold),
      cmocka_unit_test_setup(a_call_makes_do_with_the_threads_that_can_be_started, start_cold),
      cmocka_unit_test_setup(a_failed_allocation_in_the_first_call_is_a_status, start_cold),
      cmocka_unit_test_setup(a_failed_allocation_in_a_later_compilation_leaves_the_library_usable,
                             start_cold),
      cmocka_unit_test_setup(a_failed_allocation_in_a_load_from_disk_leaves_the_library_usable,
                             start_cold),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
