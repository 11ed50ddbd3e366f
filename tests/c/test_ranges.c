/* Ranges from arrays, from groups and from masks. */
#include <pthread.h>

#include "pair_counts.h"
#include "reference.h"

TEST(transposed_arrays_hold_the_same_pairs_as_many_times) {
  for (int trial = 0; trial < 2000; ++trial) {
    const void* mark = current_mark();
    const int64_t m = random_below(20);
    const int64_t n = random_below(20);
    const int base = trial % 2;
    Array* arrays[6];
    random_range_arrays(m, n, base, trial % 3 == 0 ? INT32 : INT64, (Layout)(trial % LAYOUT_COUNT),
                        arrays);
    const int* counts = counts_of_arrays(arrays, 0, m, n, base);
    const kr_ranges* ranges = new_ranges(arrays, 3, base);
    assert_counts(ranges, counts, m, n, base);
    for (int at = 0; at < 6; ++at) arrays[at] = range_array(ranges, at);
    assert_counts(new_ranges(arrays, 6, base), counts, m, n, base);
    release_since(mark);
  }
}

TEST(reductions_on_both_axes_follow_three_arrays) {
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t size = trial % 10 == 0 ? 600 : 70;
    Problem problem = random_problem(random_below(size), random_below(size), COARSE);
    const int base = trial / 2 % 2;
    Array* arrays[3];
    random_range_arrays(problem.m, problem.n, base, INT64, PACKED, arrays);
    problem.counts = counts_of_arrays(arrays, 0, problem.m, problem.n, base);
    const Call call = {.type = FLOAT32,
                       .output_layout = (Layout)(trial % LAYOUT_COUNT),
                       .ranges = new_ranges(arrays, 3, base),
                       .options = options_in_base(base),
                       .index_base = base};
    const Case* const cases[] = {&kSum, &kLogSumExp, &kSoftMax, &kMin, &kKMin};
    for (int at = 0; at < COUNT(cases); ++at) assert_case(cases[at], trial % 2, &problem, call);
  }
}

TEST(of_six_arrays_each_axis_reads_its_own_three) {
  for (int trial = 0; trial < 10; ++trial) {
    Problem problem = random_problem(23, 41, COARSE);
    Array* arrays[6];
    random_range_arrays(problem.m, problem.n, 0, INT32, PACKED, arrays);
    random_range_arrays(problem.n, problem.m, 0, INT64, PACKED, arrays + 3);
    const Call call = {.type = FLOAT32, .ranges = new_ranges(arrays, 6, 0)};
    problem.counts = counts_of_arrays(arrays, 0, problem.m, problem.n, 0);
    assert_case(&kSum, 1, &problem, call);
    problem.counts = counts_of_arrays(arrays + 3, 1, problem.m, problem.n, 0);
    assert_case(&kSum, 0, &problem, call);
  }
}

TEST(empty_arrays_leave_every_row_without_terms) {
  Array* const arrays[] = {new_array(INT64, PACKED, DIMS(0, 2)), new_array(INT64, PACKED, DIMS(0)),
                           new_array(INT64, PACKED, DIMS(0, 2))};
  Problem problem = random_problem(5, 6, COARSE);
  problem.counts = allocate(problem.m * problem.n, sizeof(int));
  const Call call = {.type = FLOAT32, .ranges = new_ranges(arrays, 3, 0)};
  assert_counts(call.ranges, problem.counts, 5, 6, 0);
  assert_case(&kSum, 1, &problem, call);
  assert_case(&kKMin, 0, &problem, call);
}

TEST(ranges_are_a_copy_and_give_back_the_arrays_as_they_came) {
  Array* const arrays[] = {ARRAY(INT32, DIMS(2, 2), 3, 4, 1, 2), ARRAY(INT32, DIMS(2), 2, 3),
                           ARRAY(INT32, DIMS(3, 2), 3, 5, 1, 2, 4, 3)};
  const kr_ranges* ranges = new_ranges(arrays, 3, 1);
  for (int at = 0; at < 3; ++at) set_element(arrays[at], 0, 99);
  assert_holds(range_array(ranges, 0), 3, 4, 1, 2);
  assert_holds(range_array(ranges, 1), 2, 3);
  assert_holds(range_array(ranges, 2), 3, 5, 1, 2, 4, 3);
  assert_holds(range_array(ranges, 3), 1, 5);
  assert_holds(range_array(ranges, 4), 1);
  assert_holds(range_array(ranges, 5), 3, 4);
}

/* Row i meets j = 0 to i. */
static kr_ranges* causal_ranges(int64_t size) {
  Array* const arrays[] = {new_array(INT64, PACKED, DIMS(size, 2)),
                           new_array(INT64, PACKED, DIMS(size)),
                           new_array(INT64, PACKED, DIMS(size, 2))};
  for (int64_t i = 0; i < size; ++i) {
    set_element(arrays[0], 2 * i, (Real)i);
    set_element(arrays[0], 2 * i + 1, (Real)(i + 1));
    set_element(arrays[1], i, (Real)(i + 1));
    set_element(arrays[2], 2 * i, 0);
    set_element(arrays[2], 2 * i + 1, (Real)(i + 1));
  }
  return new_ranges(arrays, 3, 0);
}

TEST(a_causal_pattern_transposes_to_one_interval_for_each_block) {
  const int64_t size = 100000;
  const Array* intervals = range_array(causal_ranges(size), 5);
  assert_dims(intervals, DIMS(size, 2));
  for (int64_t j = 0; j < size; ++j) {
    assert_true(element(intervals, 2 * j) == j && element(intervals, 2 * j + 1) == size);
  }
}

static void* transposed_data(void* ranges) {
  kr_buffer view = {0};
  return kr_ranges_array(ranges, 5, &view, NULL) == KR_OK ? view.data : NULL;
}

TEST(threads_that_race_to_transpose_all_get_the_same_array) {
  kr_ranges* ranges = causal_ranges(20000);
  pthread_t threads[4];
  for (int at = 0; at < COUNT(threads); ++at) {
    assert_int_equal(pthread_create(&threads[at], NULL, transposed_data, ranges), 0);
  }
  const void* mine = transposed_data(ranges);
  assert_non_null(mine);
  for (int at = 0; at < COUNT(threads); ++at) {
    void* theirs = NULL;
    assert_int_equal(pthread_join(threads[at], &theirs), 0);
    assert_ptr_equal(theirs, mine);
  }
}

static Array* random_labels(int64_t count, Type type, Layout layout) {
  Array* labels = new_array(type, layout, DIMS(count));
  for (int64_t at = 0, label = -3; at < count; ++at) {
    if (random_below(4) == 0) label += 1 + random_below(2);
    set_element(labels, at, (Real)label);
  }
  return labels;
}

TEST(groups_pair_the_points_of_equal_label) {
  for (int trial = 0; trial < 100; ++trial) {
    const int base = trial % 2;
    const Array* i = random_labels(random_below(30), INT32, (Layout)(trial % LAYOUT_COUNT));
    const Array* j = trial % 3 == 0 ? i : random_labels(random_below(30), INT64, PACKED);
    kr_ranges* ranges = NULL;
    assert_ok(kr_ranges_from_groups(&i->buffer, j == i ? NULL : &j->buffer, options_in_base(base),
                                    &ranges, &failure));
    Problem problem = random_problem(i->count, j->count, COARSE);
    int* counts = allocate(i->count * j->count, sizeof *counts);
    for (int64_t at = 0; at < i->count * j->count; ++at) {
      counts[at] = element(i, at / j->count) == element(j, at % j->count);
    }
    problem.counts = counts;
    assert_counts(keep_ranges(ranges), counts, i->count, j->count, base);
    assert_case(&kKMin, trial / 2 % 2, &problem, (Call){.type = FLOAT32, .ranges = ranges});
  }
}

TEST(a_mask_pairs_the_blocks_where_it_is_nonzero) {
  const Real flags[] = {1, 1, 0, 0, 0, 0, 0, 128, 1};
  const int counts[] = {0, 0, 1, 2, 1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0};
  const Array* i = ARRAY(INT64, DIMS(3, 2), 3, 4, 2, 2, 1, 1);
  const Array* j = ARRAY(INT32, DIMS(3, 2), 1, 2, 3, 4, 4, 5);
  const Type types[] = {BOOL8, INT32, INT64};
  for (int trial = 0; trial < 2 * COUNT(types); ++trial) {
    Array* mask = array_of(types[trial / 2], (Layout)(trial % LAYOUT_COUNT), DIMS(3, 3), flags);
    if (trial % 2 == 1) mask->buffer.dtype_code = 1; /* unsigned */
    kr_ranges* ranges = NULL;
    assert_ok(kr_ranges_from_mask(&i->buffer, &j->buffer, &mask->buffer, options_in_base(1),
                                  &ranges, &failure));
    assert_counts(keep_ranges(ranges), counts, 4, 5, 1);
    assert_holds(range_array(ranges, 2), 1, 4, 3, 4, 4, 5);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(transposed_arrays_hold_the_same_pairs_as_many_times),
      ENTRY(reductions_on_both_axes_follow_three_arrays),
      ENTRY(of_six_arrays_each_axis_reads_its_own_three),
      ENTRY(empty_arrays_leave_every_row_without_terms),
      ENTRY(ranges_are_a_copy_and_give_back_the_arrays_as_they_came),
      ENTRY(a_causal_pattern_transposes_to_one_interval_for_each_block),
      ENTRY(threads_that_race_to_transpose_all_get_the_same_array),
      ENTRY(groups_pair_the_points_of_equal_label),
      ENTRY(a_mask_pairs_the_blocks_where_it_is_nonzero),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
