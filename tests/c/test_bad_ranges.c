/* Bad ranges are refused, naming the entry at fault in the user's index base. */
#include <math.h>

#include "pair_counts.h"

#define PAIRS(...) ARRAY(INT64, DIMS(COUNT(((Real[]){__VA_ARGS__})) / 2, 2), __VA_ARGS__)
#define LIST(...) ARRAY(INT64, DIMS(COUNT(((Real[]){__VA_ARGS__}))), __VA_ARGS__)

static kr_ranges* refused = NULL;

static kr_status create(int base, const Array* blocks, const Array* slices,
                        const Array* intervals) {
  const kr_buffer arrays[] = {blocks->buffer, slices->buffer, intervals->buffer};
  const kr_options* options = options_in_base(base);
  refused = allocate(1, 1);
  const kr_status status = kr_ranges_create(arrays, 3, options, &refused, &failure);
  assert_null(refused);
  return status;
}

/* With M = 4 and N = 6. */
static kr_status use(const kr_ranges* ranges, int32_t axis) {
  const kr_plan* plan = new_plan("x*y", "x=Vi(1), y=Vj(1)", "Sum", axis, 0);
  const kr_buffer inputs[] = {ARRAY(FLOAT64, DIMS(4, 1), 1, 2, 3, 4)->buffer,
                              ARRAY(FLOAT64, DIMS(6, 1), 1, 2, 3, 4, 5, 6)->buffer};
  const Array* output = new_output(plan, inputs, 2, 0, PACKED);
  const kr_status status = kr_plan_run(plan, inputs, 2, ranges, &output->buffer, 1, NULL, &failure);
  assert_int_equal(written(output), status == KR_OK ? output->count : 0);
  return status;
}

static kr_ranges* three(int base, Array* blocks, Array* slices, Array* intervals) {
  return new_ranges((Array*[]){blocks, slices, intervals}, 3, base);
}

TEST(reversed_and_negative_intervals_are_refused_at_creation) {
  assert_refused(KR_ERR_RANGES, "ranges_i[1] = [4, 2) is reversed",
                 create(0, PAIRS(0, 2, 4, 2), LIST(1, 1), PAIRS(0, 1)));
  assert_refused(KR_ERR_RANGES, "redranges_j[2] = [4, 2] is reversed",
                 create(1, PAIRS(1, 2), LIST(2), PAIRS(4, 3, 4, 2)));
  assert_refused(KR_ERR_RANGES, "redranges_j[0] = [-1, 2) is out of bounds",
                 create(0, PAIRS(0, 2), LIST(1), PAIRS(-1, 2)));
  assert_refused(KR_ERR_RANGES, "ranges_i[1] = [0, 2] is out of bounds: indices start at 1",
                 create(1, PAIRS(0, 2), LIST(1), PAIRS(1, 2)));
  assert_refused(KR_ERR_RANGES, "[-9223372036854775808, 2] is out of bounds",
                 create(1, PAIRS(-0x1p63L, 2), LIST(1), PAIRS(1, 2)));
}

TEST(slices_must_rise_to_the_number_of_intervals) {
  const Array* blocks = PAIRS(1, 1, 2, 2, 3, 3);
  const Array* intervals = PAIRS(1, 2, 3, 4);
  assert_refused(KR_ERR_RANGES, "slices_i[1] = 1 is less than 2",
                 create(0, blocks, LIST(2, 1, 2), intervals));
  assert_refused(KR_ERR_RANGES, "slices_i[1] = -1 is less than 0",
                 create(1, blocks, LIST(-1, 1, 2), intervals));
  assert_refused(KR_ERR_RANGES, "slices_i[2] = 1, but slices should rise to 2",
                 create(0, blocks, LIST(0, 1, 1), intervals));
  assert_refused(KR_ERR_RANGES, "slices_i[0] = 3, but slices should rise to 2",
                 create(0, blocks, LIST(3, 3, 3), intervals));
  assert_refused(KR_ERR_RANGES, "redranges_j is not empty, but ranges_i has no block",
                 create(0, new_array(INT64, PACKED, DIMS(0, 2)), new_array(INT64, PACKED, DIMS(0)),
                        intervals));
}

TEST(arrays_of_the_wrong_shape_type_or_number_are_refused) {
  assert_refused(KR_ERR_SHAPE, "ranges_i has shape [2]",
                 create(0, LIST(0, 1), LIST(1), PAIRS(0, 1)));
  assert_refused(KR_ERR_SHAPE, "slices_i has shape [2] but should have shape [1]",
                 create(0, PAIRS(0, 1), LIST(0, 1), PAIRS(0, 1)));
  assert_refused(KR_ERR_SHAPE, "redranges_j has shape [1, 3]",
                 create(0, PAIRS(0, 1), LIST(1), ARRAY(INT64, DIMS(1, 3), 0, 1, 2)));
  assert_refused(KR_ERR_DTYPE, "slices_i has dtype float64 but must be int32 or int64",
                 create(0, PAIRS(0, 1), ARRAY(FLOAT64, DIMS(1), 1), PAIRS(0, 1)));
  const kr_buffer six[] = {PAIRS(0, 1)->buffer, LIST(1)->buffer, PAIRS(0, 1)->buffer,
                           PAIRS(0, 1)->buffer, LIST(1)->buffer, PAIRS(1, 0)->buffer};
  assert_refused(KR_ERR_RANGES, "redranges_i[0] = [1, 0) is reversed",
                 kr_ranges_create(six, 6, NULL, &refused, &failure));
  assert_refused(KR_ERR_ARGUMENT, "3 or 6 arrays, not 4",
                 kr_ranges_create(six, 4, NULL, &refused, &failure));
  assert_refused(KR_ERR_ARGUMENT, "arrays is NULL",
                 kr_ranges_create(NULL, 3, NULL, &refused, &failure));
  assert_refused(KR_ERR_ARGUMENT, "ranges is NULL", kr_ranges_create(six, 3, NULL, NULL, &failure));
}

TEST(bounds_and_overlapping_blocks_are_refused_on_both_axes_before_any_work) {
  for (int32_t axis = 0; axis < 2; ++axis) {
    assert_refused(KR_ERR_RANGES, "ranges_i[1] = [2, 5) is out of bounds: the inputs have M = 4",
                   use(three(0, PAIRS(0, 2, 2, 5), LIST(1, 1), PAIRS(0, 6)), axis));
    assert_refused(KR_ERR_RANGES, "redranges_j[1] = [6, 7] is out of bounds: the inputs have N = 6",
                   use(three(1, PAIRS(1, 4), LIST(2), PAIRS(6, 7, 1, 2)), axis));
    assert_refused(KR_ERR_RANGES, "ranges_i[2] = [0, 3) overlaps ranges_i[0] = [2, 4)",
                   use(three(0, PAIRS(2, 4, 1, 1, 0, 3), LIST(1, 1, 1), PAIRS(0, 6)), axis));
    assert_ok(use(three(0, PAIRS(2, 2, 0, 4, 4, 4), LIST(1, 2, 2), PAIRS(6, 6, 0, 6)), axis));
  }
}

TEST(only_the_three_arrays_that_the_axis_reads_are_held_to_the_bounds) {
  Array* const good[] = {PAIRS(0, 4), LIST(1), PAIRS(0, 6), PAIRS(0, 6), LIST(1), PAIRS(0, 4)};
  Array* const bad_j[] = {good[0], good[1], good[2], good[3], good[4], PAIRS(0, 5)};
  Array* const bad_i[] = {PAIRS(0, 2, 1, 3), LIST(1, 1), good[2], good[3], good[4], good[5]};
  assert_ok(use(new_ranges(bad_j, 6, 0), 1));
  assert_refused(KR_ERR_RANGES, "redranges_i[0] = [0, 5) is out of bounds: the inputs have M = 4",
                 use(new_ranges(bad_j, 6, 0), 0));
  assert_ok(use(new_ranges(bad_i, 6, 0), 0));
  assert_refused(KR_ERR_RANGES, "overlaps", use(new_ranges(bad_i, 6, 0), 1));
}

TEST(an_array_that_does_not_exist_is_not_handed_out) {
  const kr_ranges* ranges = three(0, PAIRS(0, 2, 1, 3), LIST(1, 1), PAIRS(0, 6));
  kr_buffer view;
  assert_refused(KR_ERR_RANGES, "overlaps", kr_ranges_array(ranges, 3, &view, &failure));
  assert_refused(KR_ERR_ARGUMENT, "no range array 6", kr_ranges_array(ranges, 6, &view, &failure));
  assert_refused(KR_ERR_ARGUMENT, "array -1", kr_ranges_array(ranges, -1, &view, &failure));
  assert_refused(KR_ERR_ARGUMENT, "array is NULL", kr_ranges_array(ranges, 0, NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "ranges is NULL", kr_ranges_array(NULL, 0, &view, &failure));
}

TEST(labels_must_be_sorted_and_one_for_each_point) {
  const kr_buffer* sorted = &LIST(0, 0, 1, 1)->buffer;
  assert_refused(KR_ERR_RANGES, "labels_j[3] = 2 follows 5",
                 kr_ranges_from_groups(sorted, &LIST(1, 5, 2)->buffer, options_in_base(1), &refused,
                                       &failure));
  assert_refused(KR_ERR_SHAPE, "labels_i has shape [1, 2]",
                 kr_ranges_from_groups(&PAIRS(0, 1)->buffer, NULL, NULL, &refused, &failure));
  assert_refused(KR_ERR_ARGUMENT, "labels_i is NULL",
                 kr_ranges_from_groups(NULL, sorted, NULL, &refused, &failure));
  kr_ranges* ranges = NULL;
  assert_ok(kr_ranges_from_groups(sorted, NULL, NULL, &ranges, &failure));
  assert_refused(KR_ERR_RANGES, "made for M = 4 and N = 4, but the inputs have M = 4 and N = 6",
                 use(keep_ranges(ranges), 1));
}

static kr_status mask_and_use(const Array* i, const Array* j, const Array* mask) {
  kr_ranges* ranges = NULL;
  const kr_status status =
      kr_ranges_from_mask(&i->buffer, &j->buffer, &mask->buffer, NULL, &ranges, &failure);
  return status == KR_OK ? use(keep_ranges(ranges), 1) : status;
}

TEST(a_masks_faults_are_named_by_its_own_arrays) {
  const Array* i = PAIRS(0, 2, 2, 4);
  const Array* j = PAIRS(0, 3, 3, 6);
  const Array* mask = ARRAY(BOOL8, DIMS(2, 2), 1, 1, 0, 1);
  assert_refused(KR_ERR_SHAPE, "mask has shape [2, 2] but should have shape [2, 1]",
                 mask_and_use(i, PAIRS(0, 3), mask));
  assert_refused(KR_ERR_DTYPE, "mask has dtype float32",
                 mask_and_use(i, j, ARRAY(FLOAT32, DIMS(2, 2), 1, 1, 0, 1)));
  assert_refused(KR_ERR_RANGES, "blocks_j[1] = [6, 3) is reversed",
                 mask_and_use(i, PAIRS(0, 3, 6, 3), mask));
  assert_refused(KR_ERR_RANGES, "blocks_j[1] = [3, 7) is out of bounds",
                 mask_and_use(i, PAIRS(0, 3, 3, 7), mask));
  assert_refused(KR_ERR_RANGES, "blocks_i[0] = [0, 3) overlaps blocks_i[1] = [2, 4)",
                 mask_and_use(PAIRS(0, 3, 2, 4), j, mask));
}

static kr_status grid(const Array* y, double cell_size, double radius, const kr_buffer* order_y) {
  const Array* x = ARRAY(FLOAT64, DIMS(2, 2), 0, 0, 1, 1);
  const Array* order_x = new_array(INT64, PACKED, DIMS(2));
  const kr_status status =
      kr_ranges_from_grid(&x->buffer, &y->buffer, cell_size, radius, &order_x->buffer,
                          order_y == NULL ? &order_x->buffer : order_y, NULL, &refused, &failure);
  assert_int_equal(written(order_x), 0);
  return status;
}

TEST(a_grid_needs_finite_points_a_cell_size_and_separate_orders) {
  const Array* y = ARRAY(FLOAT64, DIMS(2, 2), 0, 1, 2, 3);
  kr_buffer order = LIST(0, 0)->buffer;
  assert_refused(KR_ERR_ARGUMENT, "y[1] has the coordinate nan",
                 grid(ARRAY(FLOAT64, DIMS(2, 2), 0, 1, NAN, 3), 1, 1, &order));
  assert_refused(KR_ERR_ARGUMENT, "y[0] has the coordinate -inf",
                 grid(ARRAY(FLOAT32, DIMS(2, 2), 0, -INFINITY, 2, 3), 1, 1, &order));
  assert_refused(KR_ERR_ARGUMENT, "cell_size is 0", grid(y, 0, 1, &order));
  assert_refused(KR_ERR_ARGUMENT, "cell_size is nan", grid(y, NAN, 1, &order));
  assert_refused(KR_ERR_ARGUMENT, "radius is -1", grid(y, 1, -1, &order));
  assert_refused(KR_ERR_ARGUMENT, "radius is nan", grid(y, 1, NAN, &order));
  assert_refused(KR_ERR_SHAPE, "y has shape [2, 1] but should have shape [N, 2]",
                 grid(ARRAY(FLOAT64, DIMS(2, 1), 0, 1), 1, 1, &order));
  assert_refused(KR_ERR_SHAPE, "order_y has shape [1]", grid(y, 1, 1, &LIST(0)->buffer));
  assert_refused(KR_ERR_DTYPE, "order_y has dtype int32 but must be int64",
                 grid(y, 1, 1, &ARRAY(INT32, DIMS(2), 0, 0)->buffer));
  assert_refused(KR_ERR_SHAPE, "order_x and order_y overlap", grid(y, 1, 1, NULL));
  order.strides = (const int64_t[]){0};
  assert_refused(KR_ERR_SHAPE, "order_y has stride 0", grid(y, 1, 1, &order));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(reversed_and_negative_intervals_are_refused_at_creation),
      ENTRY(slices_must_rise_to_the_number_of_intervals),
      ENTRY(arrays_of_the_wrong_shape_type_or_number_are_refused),
      ENTRY(bounds_and_overlapping_blocks_are_refused_on_both_axes_before_any_work),
      ENTRY(only_the_three_arrays_that_the_axis_reads_are_held_to_the_bounds),
      ENTRY(an_array_that_does_not_exist_is_not_handed_out),
      ENTRY(labels_must_be_sorted_and_one_for_each_point),
      ENTRY(a_masks_faults_are_named_by_its_own_arrays),
      ENTRY(a_grid_needs_finite_points_a_cell_size_and_separate_orders),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
