/* Null pointers, wrong counts, bad formulas and calls that cannot be carried out. */
#include <string.h>

#include "pair_counts.h"
#include "reference.h"

#define assert_needs(argument, call) \
  assert_refused(KR_ERR_ARGUMENT, "the argument " argument " is NULL", call)

static kr_status create(const char* formula, const char* aliases, const char* reduction,
                        int32_t axis, int64_t k, const char* formula2) {
  kr_plan* plan = allocate(1, 1);
  const kr_status status =
      kr_plan_create(formula, aliases, reduction, axis, k, formula2, &plan, &failure);
  assert_null(plan);
  assert_int_equal(kr_plan_create(formula, aliases, reduction, axis, k, formula2, &plan, NULL),
                   status);
  return status;
}

TEST(success_clears_the_error_and_null_can_be_freed) {
  kr_error* error = allocate(1, 1);
  int64_t count = 0;
  assert_int_equal(kr_list_count("options", &count, &error), KR_OK);
  assert_null(error);
  assert_int_equal(kr_error_status(NULL), KR_OK);
  assert_string_equal(kr_error_message(NULL), "");
  kr_error_free(NULL);
  kr_text_free(NULL);
  kr_plan_destroy(NULL);
  kr_ranges_destroy(NULL);
  kr_options_destroy(NULL);
}

TEST(a_null_handle_is_refused) {
  kr_plan* plan = NULL;
  char* text = NULL;
  int64_t count = 0;
  assert_needs("plan", kr_plan_vjp(NULL, 0, &plan, &failure));
  assert_needs("plan", kr_plan_jvp(NULL, 0, &plan, &failure));
  assert_needs("plan", kr_plan_to_text(NULL, &text, &failure));
  assert_needs("plan", kr_plan_input_count(NULL, &count, &failure));
  assert_needs("plan", kr_plan_input(NULL, 0, NULL, NULL, NULL, &failure));
  assert_needs("plan", kr_plan_output_count(NULL, &count, &failure));
  assert_needs("plan", kr_plan_output(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, &failure));
  assert_needs("plan", kr_plan_run(NULL, NULL, 0, NULL, NULL, 0, NULL, &failure));
  assert_needs("plan", kr_plan_compile(NULL, 32, NULL, &failure));
  assert_needs("plan", kr_plan_explain(NULL, NULL, 32, NULL, &text, &failure));
  assert_needs("options", kr_options_set(NULL, "threads", "1", &failure));
  assert_needs("options", kr_options_set_progress(NULL, NULL, NULL, &failure));
}

TEST(null_text_is_refused) {
  kr_plan* plan = NULL;
  char* text = NULL;
  int64_t count = 0;
  assert_needs("formula", create(NULL, NULL, NULL, 1, 0, NULL));
  assert_needs("formula",
               kr_reduce(NULL, NULL, NULL, 1, 0, NULL, NULL, 0, NULL, NULL, 0, NULL, &failure));
  assert_needs("text", kr_plan_from_text(NULL, &plan, &failure));
  kr_options* options = new_options();
  assert_needs("name", kr_options_set(options, NULL, "1", &failure));
  assert_needs("value", kr_options_set(options, "threads", NULL, &failure));
  assert_needs("name", kr_options_get(options, NULL, &text, &failure));
  assert_needs("name", kr_kernel_formula(NULL, 1, 1, 0, &text, &text, &failure));
  assert_needs("kind", kr_list_count(NULL, &count, &failure));
  assert_needs("kind", kr_list_entry(NULL, 0, NULL, NULL, &failure));
}

TEST(a_result_with_nowhere_to_go_is_refused) {
  const kr_plan* plan = plan_for(&kSum, 1);
  char* text = NULL;
  assert_needs("plan", kr_plan_create("x", "x=Vi(1)", NULL, 1, 0, NULL, NULL, &failure));
  assert_needs("plan", kr_plan_from_text("", NULL, &failure));
  assert_needs("derivative", kr_plan_vjp(plan, 0, NULL, &failure));
  assert_needs("text", kr_plan_to_text(plan, NULL, &failure));
  assert_needs("text", kr_plan_explain(plan, NULL, 32, NULL, NULL, &failure));
  assert_needs("count", kr_plan_input_count(plan, NULL, &failure));
  assert_needs("count", kr_plan_output_count(plan, NULL, &failure));
  assert_needs("count", kr_list_count("options", NULL, &failure));
  assert_needs("options", kr_options_create(NULL, &failure));
  assert_needs("value", kr_options_get(NULL, "threads", NULL, &failure));
  assert_needs("formula", kr_kernel_formula("gaussian", 1, 1, 0, NULL, &text, &failure));
  assert_needs("aliases", kr_kernel_formula("gaussian", 1, 1, 0, &text, NULL, &failure));
}

TEST(wrong_counts_and_numbers_are_refused) {
  const kr_plan* plan = plan_for(&kMin, 1);
  const Problem problem = random_problem(2, 3, COARSE);
  kr_buffer in[INPUT_COUNT];
  make_inputs(&problem, FLOAT32, PACKED, in);
  const Array* values = new_output(plan, in, INPUT_COUNT, 0, PACKED);
  assert_refused(KR_ERR_ARGUMENT, "the plan takes 4 inputs (x, y, b, s), not 3",
                 kr_plan_run(plan, in, 3, NULL, &values->buffer, 2, NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "not -1",
                 kr_plan_output(plan, in, -1, 0, NULL, NULL, NULL, NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "the plan gives 2 outputs (values, indices), not 1",
                 kr_plan_run(plan, in, 4, NULL, &values->buffer, 1, NULL, &failure));
  assert_needs("inputs", kr_plan_run(plan, NULL, 4, NULL, &values->buffer, 2, NULL, &failure));
  assert_needs("outputs", kr_plan_run(plan, in, 4, NULL, NULL, 2, NULL, &failure));
  assert_int_equal(written(values), 0);
  assert_refused(KR_ERR_ARGUMENT, "no output 2",
                 kr_plan_output(plan, in, 4, 2, NULL, NULL, NULL, NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "no input -1",
                 kr_plan_input(plan, -1, NULL, NULL, NULL, &failure));
  kr_plan* derivative = NULL;
  assert_refused(KR_ERR_ARGUMENT, "no input 4", kr_plan_jvp(plan, 4, &derivative, &failure));
  assert_refused(KR_ERR_DTYPE, "32 or 64, not 16", kr_plan_compile(plan, 16, NULL, &failure));
  char* text = NULL;
  assert_refused(KR_ERR_ARGUMENT, "assembly",
                 kr_plan_explain(plan, "assembly", 32, NULL, &text, &failure));
}

TEST(a_bad_formula_gets_a_caret_and_the_users_own_names) {
  const char* aliases = "left=Vi(3), right=Vj(2)";
  assert_refused(KR_ERR_FORMULA, "Exp(left - right)\n",
                 create("Exp(left - right)", aliases, NULL, 1, 0, NULL));
  assert_refused(KR_ERR_FORMULA, "left has dimension 3 but right has dimension 2",
                 create("left - right", aliases, NULL, 1, 0, NULL));
  assert_refused(KR_ERR_FORMULA, "^", create("Exp(left", aliases, NULL, 1, 0, NULL));
  assert_refused(KR_ERR_FORMULA, "did you mean SqNorm2?",
                 create("SqNrom2(left)", aliases, NULL, 1, 0, NULL));
  assert_refused(KR_ERR_FORMULA, "middle", create("middle", aliases, NULL, 1, 0, NULL));
  assert_refused(KR_ERR_FORMULA, "Vk", create("x", "x=Vk(3)", NULL, 1, 0, NULL));
  assert_refused(KR_ERR_FORMULA, "", create("", aliases, NULL, 1, 0, NULL));
}

TEST(a_bad_reduction_is_refused) {
  assert_refused(KR_ERR_ARGUMENT, "did you mean ArgKMin?",
                 create("y", "y=Vj(1)", "argkmin", 1, 2, NULL));
  assert_refused(KR_ERR_ARGUMENT, "not 2", create("y", "y=Vj(1)", "Sum", 2, 0, NULL));
  assert_refused(KR_ERR_ARGUMENT, "k is 0", create("y", "y=Vj(1)", "KMin", 1, 0, NULL));
  assert_refused(KR_ERR_ARGUMENT, "takes no k", create("y", "y=Vj(1)", "Sum", 1, 3, NULL));
  assert_refused(KR_ERR_ARGUMENT, "takes no formula2", create("y", "y=Vj(1)", "Min", 1, 0, "y"));
  assert_refused(KR_ERR_ARGUMENT, "needs formula2",
                 create("y", "y=Vj(1)", "SumSoftMaxWeight", 1, 0, NULL));
}

TEST(a_formula_beyond_the_limit_is_refused) {
  const size_t length = ((size_t)1 << 20U) + 1;
  char* formula = memset(allocate((int64_t)length + 1, 1), ' ', length);
  formula[0] = 'x';
  assert_refused(KR_ERR_LIMIT, "limit", create(formula, "x=Vi(1)", NULL, 1, 0, NULL));
}

TEST(messages_are_utf8_whatever_bytes_they_quote) {
  kr_options* options = new_options();
  assert_refused(KR_ERR_OPTION, "\"\xcf\x83 \xe2\x82\xac \xf0\x9f\x99\x82\"",
                 kr_options_set(options, "\xcf\x83 \xe2\x82\xac \xf0\x9f\x99\x82", "", &failure));
  assert_refused(
      KR_ERR_OPTION, "\"? ?? ?? ??? ???? ?\"",
      kr_options_set(options, "\xff \xc0\x80 \xe2\x82 \xed\xa0\x80 \xf4\x90\x80\x80 \xcf", "",
                     &failure));
}

TEST(what_has_no_meaning_for_a_plan_is_unsupported) {
  kr_plan* derivative = NULL;
  assert_refused(KR_ERR_UNSUPPORTED, "ArgMin",
                 kr_plan_vjp(new_plan("y", "y=Vj(1)", "ArgMin", 1, 0), 0, &derivative, &failure));
  const kr_plan* plan = plan_for(&kDense, 1);
  const Problem problem = random_problem(4, 4, COARSE);
  kr_buffer inputs[INPUT_COUNT];
  make_inputs(&problem, FLOAT32, PACKED, inputs);
  Array* arrays[3];
  random_range_arrays(4, 4, 0, INT64, PACKED, arrays);
  const kr_ranges* ranges = new_ranges(arrays, 3, 0);
  const Array* output = new_output(plan, inputs, INPUT_COUNT, 0, PACKED);
  assert_refused(
      KR_ERR_UNSUPPORTED, "Dense takes no ranges",
      kr_plan_run(plan, inputs, INPUT_COUNT, ranges, &output->buffer, 1, NULL, &failure));
  assert_int_equal(written(output), 0);
}

TEST(options_that_cannot_be_met_fail_the_run_and_not_the_next_one) {
  const kr_plan* plan = plan_for(&kSum, 1);
  const Problem problem = random_problem(200, 300, COARSE);
  kr_buffer in[INPUT_COUNT];
  make_inputs(&problem, FLOAT32, PACKED, in);
  const Array* output = new_output(plan, in, INPUT_COUNT, 0, PACKED);
#if defined(__x86_64__)
  const char* foreign = "neon";
#else
  const char* foreign = "avx2";
#endif
  const kr_options* options = options_with("instruction_set", foreign);
  assert_refused(KR_ERR_OPTION, foreign,
                 kr_plan_run(plan, in, INPUT_COUNT, NULL, &output->buffer, 1, options, &failure));
  options = options_with("devices", "cuda:999");
  assert_refused(KR_ERR_DEVICE, "cuda:999",
                 kr_plan_run(plan, in, INPUT_COUNT, NULL, &output->buffer, 1, options, &failure));
  assert_int_equal(written(output), 0);
  options = options_with("memory_budget", "1");
  assert_refused(KR_ERR_MEMORY, "memory_budget",
                 kr_plan_run(plan, in, INPUT_COUNT, NULL, &output->buffer, 1, options, &failure));
  assert_case(&kSum, 1, &problem, (Call){.options = options_with("memory_budget", "4000000")});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(success_clears_the_error_and_null_can_be_freed),
      ENTRY(a_null_handle_is_refused),
      ENTRY(null_text_is_refused),
      ENTRY(a_result_with_nowhere_to_go_is_refused),
      ENTRY(wrong_counts_and_numbers_are_refused),
      ENTRY(a_bad_formula_gets_a_caret_and_the_users_own_names),
      ENTRY(a_bad_reduction_is_refused),
      ENTRY(a_formula_beyond_the_limit_is_refused),
      ENTRY(messages_are_utf8_whatever_bytes_they_quote),
      ENTRY(what_has_no_meaning_for_a_plan_is_unsupported),
      ENTRY(options_that_cannot_be_met_fail_the_run_and_not_the_next_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
