/* What every test needs: assertions on statuses, and objects that go when the test ends. */
#ifndef KREDUCE_TESTS_SUPPORT_H
#define KREDUCE_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <kreduce/kreduce.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* A test's name is its claim. */
#define TEST(name) static void name(void** state __attribute__((unused)))
#define ENTRY(name) cmocka_unit_test_teardown(name, release_all)

/* Pass &failure as the last argument of a call inside these two macros. */
extern kr_error* failure;
#define assert_ok(call) check_status(KR_OK, "", (call), __FILE__, __LINE__)
#define assert_refused(status, message_part, call) \
  check_status((status), (message_part), (call), __FILE__, __LINE__)
void check_status(kr_status expected, const char* message_part, kr_status status, const char* file,
                  int line);

void assert_contains(const char* text, const char* part);

/* All that follows is released when the test ends, or by release_since. */
void* allocate(int64_t count, size_t size); /* zeroed */
kr_plan* keep_plan(kr_plan* plan);
kr_ranges* keep_ranges(kr_ranges* ranges);
char* keep_text(char* text);
kr_options* new_options(void);
kr_options* options_with(const char* name, const char* value);
kr_options* options_in_base(int index_base);
kr_plan* new_plan(const char* formula, const char* aliases, const char* reduction, int32_t axis,
                  int64_t k);
kr_plan* vjp_of(const kr_plan* plan, int64_t input);
kr_plan* jvp_of(const kr_plan* plan, int64_t input);

const void* current_mark(void);
void release_since(const void* mark);
int release_all(void** state);

/* From 0 to bound - 1. Every test sees the same sequence. */
int64_t random_below(int64_t bound);

#endif
