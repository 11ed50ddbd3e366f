/* Every family of reductions, on both axes and in both types, around the edges of the tiles. */
#include <math.h>

#include "reference.h"

static const int64_t kRows[] = {0,  1,  2,  3,  4,  5,  7,  8,   9,   15, 16,
                                17, 31, 32, 33, 63, 64, 65, 511, 512, 513};
static const int64_t kColumns[] = {0,   1,   31,  32,  33,   127,  128,
                                   129, 255, 256, 257, 1023, 1024, 1025};

static void check_size(const kr_plan* plan, const Case* c, int32_t axis, int64_t rows,
                       int64_t columns) {
  const void* mark = current_mark();
  const Problem problem =
      axis == 1 ? random_problem(rows, columns, COARSE) : random_problem(columns, rows, COARSE);
  const Expected expected = reference(c, axis, &problem);
  assert_computes(plan, &problem, &expected, (Call){.type = FLOAT32});
  assert_computes(plan, &problem, &expected, (Call){.type = FLOAT64});
  release_since(mark);
}

/* The reference is slow, so the large sizes take turns: every row count still meets each group of
 * column counts, and every column count each group of row counts. */
static void check_edges(const Case* c, int32_t axis) {
  const kr_plan* plan = plan_for(c, axis);
  for (int r = 0; r < COUNT(kRows); ++r) {
    for (int column = 0; column < COUNT(kColumns); ++column) {
      if (kRows[r] * kColumns[column] > 4096 && (r + column + axis) % 3 != 0) continue;
      check_size(plan, c, axis, kRows[r], kColumns[column]);
    }
  }
}

static void check_both_axes(const Case* c) {
  check_edges(c, 1);
  check_edges(c, 0);
}

TEST(sum_matches_the_reference) { check_both_axes(&kSum); }
TEST(log_sum_exp_matches_the_reference) { check_both_axes(&kLogSumExp); }
TEST(soft_max_matches_the_reference) { check_both_axes(&kSoftMax); }
TEST(min_is_exact_and_the_lowest_index_wins) { check_both_axes(&kMin); }
TEST(max_is_exact_and_the_lowest_index_wins) { check_both_axes(&kMax); }
TEST(k_min_is_sorted_and_padded) { check_both_axes(&kKMin); }
TEST(k_max_is_sorted_and_padded) { check_both_axes(&kKMax); }
TEST(dense_holds_every_term) { check_edges(&kDense, 1); }

TEST(diagonal_holds_the_terms_of_equal_indices) {
  const kr_plan* plan = plan_for(&kDiagonal, 1);
  for (int r = 0; r < COUNT(kRows); ++r) check_size(plan, &kDiagonal, 1, kRows[r], kRows[r]);
}

TEST(index_base_1_shifts_indices_and_makes_the_missing_one_0) {
  const Call call = {.type = FLOAT64, .options = options_in_base(1), .index_base = 1};
  for (int64_t n = 0; n <= 40; n = 3 * n + 1) {
    const Problem problem = random_problem(9, n, COARSE);
    assert_case(&kMin, 1, &problem, call);
    assert_case(&kKMin, 1, &problem, call);
  }
}

TEST(every_instruction_set_of_this_architecture_gives_the_result) {
#if defined(__x86_64__)
  const char* const sets[] = {"sse2", "avx2", "avx512"};
#else
  const char* const sets[] = {"neon"};
#endif
  const Problem problem = random_problem(67, 131, COARSE);
  for (int at = 0; at < COUNT(sets); ++at) {
    const Call call = {.type = FLOAT32, .options = options_with("instruction_set", sets[at])};
    assert_case(&kSum, 1, &problem, call);
    assert_case(&kKMin, 1, &problem, call);
  }
}

TEST(the_number_of_threads_changes_no_bit) {
  const kr_plan* plan = plan_for(&kSum, 1);
  const Problem problems[] = {random_problem(1100, 1300, FINE), random_problem(2, 300000, FINE)};
  for (int at = 0; at < COUNT(problems); ++at) {
    kr_buffer inputs[INPUT_COUNT];
    make_inputs(&problems[at], FLOAT32, PACKED, inputs);
    const char* const threads[] = {"1", "2", "5"};
    Array* outputs[COUNT(threads)];
    for (int t = 0; t < COUNT(threads); ++t) {
      outputs[t] = new_output(plan, inputs, INPUT_COUNT, 0, PACKED);
      assert_ok(kr_plan_run(plan, inputs, INPUT_COUNT, NULL, &outputs[t]->buffer, 1,
                            options_with("threads", threads[t]), &failure));
      assert_memory_equal(outputs[t]->storage, outputs[0]->storage, 4 * (size_t)outputs[0]->count);
    }
    const Expected expected = reference(&kSum, 1, &problems[at]);
    assert_matches(&expected, outputs[0], NULL, 0, 0);
  }
}

TEST(a_nan_term_is_first_for_arg_min_and_last_for_k_min) {
  const kr_buffer y = ARRAY(FLOAT64, DIMS(5, 1), 2, NAN, 1, NAN, 3)->buffer;
  assert_holds(run_plan(new_plan("y", "y=Vj(1)", "ArgMin", 1, 0), &y, 1, NULL), 1);
  assert_holds(run_plan(new_plan("y", "y=Vj(1)", "ArgKMin", 1, 6), &y, 1, NULL), 2, 0, 4, 1, 3, -1);
  assert_true(isnan(element(run_plan(new_plan("y", "y=Vj(1)", "Min", 1, 0), &y, 1, NULL), 0)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(sum_matches_the_reference),
      ENTRY(log_sum_exp_matches_the_reference),
      ENTRY(soft_max_matches_the_reference),
      ENTRY(min_is_exact_and_the_lowest_index_wins),
      ENTRY(max_is_exact_and_the_lowest_index_wins),
      ENTRY(k_min_is_sorted_and_padded),
      ENTRY(k_max_is_sorted_and_padded),
      ENTRY(dense_holds_every_term),
      ENTRY(diagonal_holds_the_terms_of_equal_indices),
      ENTRY(index_base_1_shifts_indices_and_makes_the_missing_one_0),
      ENTRY(every_instruction_set_of_this_architecture_gives_the_result),
      ENTRY(the_number_of_threads_changes_no_bit),
      ENTRY(a_nan_term_is_first_for_arg_min_and_last_for_k_min),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
