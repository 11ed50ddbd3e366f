/* Each formula is tried in a child, under a cap on memory, on a thread with a 256 KB stack. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "problem.h"

static char text[4 * MIB];
static size_t length;
static const char* named_limit; /* in the message of the refusal; NULL if it is to be accepted */
static double expected;         /* if accepted, for x = 2 and y = 3 */

static void repeat(const char* piece, int count) {
  for (int k = 0; k < count; ++k) length += sprintf(text + length, "%s", piece);
}

static void compute(const kr_plan* plan) {
  const double x = 2;
  const double y = 3;
  double out = 0;
  const int64_t shape[] = {1, 1};
  const kr_buffer inputs[] = {doubles(&x, 2, shape), doubles(&y, 2, shape)};
  const kr_buffer output = doubles(&out, 2, shape);
  kr_error* error = NULL;
  kr_plan_run(plan, inputs, 2, NULL, &output, 1, NULL, &error);
  fputs(kr_error_message(error), stderr);
  REQUIRE(error == NULL && out == expected);
}

static void try_formula(int thread) {
  (void)thread;
  kr_plan* plan = NULL;
  kr_error* error = NULL;
  const kr_status status = kr_plan_create(text, "x=Vi(1), y=Vj(1)", 0, 1, 0, 0, &plan, &error);
  fprintf(stderr, "%.200s\n", kr_error_message(error));
  if (named_limit != NULL) {
    REQUIRE(status == KR_ERR_LIMIT && strstr(kr_error_message(error), named_limit) != NULL);
    return;
  }
  REQUIRE(status == KR_OK);
  compute(plan);
  char* printed = NULL;
  REQUIRE(kr_plan_explain(plan, NULL, 64, NULL, &printed, NULL) == KR_OK);
  kr_plan_destroy(plan);
}

static int try_confined(void* unused) {
  (void)unused;
  cap_memory((named_limit != NULL ? 512 : 1024) * (int64_t)MIB);
  on_threads(1, try_formula);
  return 0;
}

static void assert_refused(const char* limit) {
  named_limit = limit;
  length = 0;
  assert_int_equal(in_child(try_confined, NULL), 0);
}

static void assert_gives(double value) {
  expected = value;
  assert_refused(NULL);
}

static void nest(const char* before, int depth, const char* after) {
  repeat(before, depth);
  repeat("x*y", 1);
  repeat(after, depth);
}

static void text_is_limited_to_1_mib(void** state) {
  (void)state;
  repeat("x*y", 1);
  repeat(" ", MIB - 3);
  assert_gives(6);
  repeat("x*y", 1);
  repeat(" ", MIB - 2);
  assert_refused("1048576");
}

static void nesting_is_limited_to_4096(void** state) {
  (void)state;
  nest("(", 4090, ")");
  assert_gives(6);
  nest("Abs(y-", 2000, ")");
  assert_gives(0);
  nest("(", 4097, ")");
  assert_refused("4096");
  nest("Exp(", 200000, ")");
  assert_refused("4096");
  nest("(", 500000, "");
  assert_refused("4096");
}

static void a_long_flat_formula_needs_no_deep_stack(void** state) {
  (void)state;
  repeat("x*y+", 5000);
  repeat("x", 1);
  assert_gives(6 * 5000 + 2);
}

static void variables_are_limited_to_256(void** state) {
  (void)state;
  repeat("x+y+", 1);
  for (int k = 2; k <= 256; ++k) length += sprintf(text + length, "Var(%d,1,0)+", k);
  repeat("1", 1);
  assert_refused("256");
  repeat("x+y+Var(2000000000,1,0)", 1);
  assert_refused("256");
}

static void dimensions_are_limited_to_2_to_the_20(void** state) {
  (void)state;
  repeat("Sum(OneHot(x,1048576)*y)", 1);
  assert_gives(3);
  repeat("Sum(OneHot(x,1048577)*y)", 1);
  assert_refused("1048576");
  repeat("a=OneHot(x,1048576); Sum(TensorProd(a,a))*y", 1);
  assert_refused("1048576");
}

static void derivatives_are_limited_to_2_to_the_20_nodes(void** state) {
  (void)state;
  repeat("Grad(", 40);
  nest("Sin(x*", 200, ")");
  repeat(",x,y)", 40);
  assert_refused("1048576");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(text_is_limited_to_1_mib),
      cmocka_unit_test(nesting_is_limited_to_4096),
      cmocka_unit_test(a_long_flat_formula_needs_no_deep_stack),
      cmocka_unit_test(variables_are_limited_to_256),
      cmocka_unit_test(dimensions_are_limited_to_2_to_the_20),
      cmocka_unit_test(derivatives_are_limited_to_2_to_the_20_nodes),
  };
  return cmocka_run_group_tests(tests, start_cold, NULL);
}
