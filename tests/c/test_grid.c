/* Ranges from a grid: no pair within the radius is lost, and most others are. */
#include <float.h>
#include <math.h>

#include "pair_counts.h"

typedef struct {
  const kr_ranges* ranges;
  const Array* order_x;
  const Array* order_y;
} Grid;

static void assert_permutation(const Array* order, int base) {
  char* seen = allocate(order->count, 1);
  for (int64_t at = 0; at < order->count; ++at) {
    const int64_t index = (int64_t)element(order, at) - base;
    assert_true(index >= 0 && index < order->count && !seen[index]);
    seen[index] = 1;
  }
  assert_int_equal(written(order), order->count);
}

static Grid new_grid(const Array* x, const Array* y, double cell_size, double radius, int base) {
  Grid grid = {NULL, new_array(INT64, SLICED, DIMS(x->dims.extents[0])),
               new_array(INT64, REVERSED, DIMS(y->dims.extents[0]))};
  kr_ranges* ranges = NULL;
  assert_ok(kr_ranges_from_grid(&x->buffer, &y->buffer, cell_size, radius, &grid.order_x->buffer,
                                &grid.order_y->buffer, options_in_base(base), &ranges, &failure));
  grid.ranges = keep_ranges(ranges);
  assert_permutation(grid.order_x, base);
  assert_permutation(grid.order_y, base);
  return grid;
}

/* Exactly, or after rounding in the points' own type. */
static int is_within(const Array* x, int64_t i, const Array* y, int64_t j, double radius) {
  const int64_t dim = x->dims.extents[1];
  Real exact = 0;
  float single = 0;
  double twice = 0;
  for (int64_t c = 0; c < dim; ++c) {
    const Real gap = element(x, i * dim + c) - element(y, j * dim + c);
    exact += gap * gap;
    if (x->type == FLOAT32) single += (float)gap * (float)gap;
    twice += (double)gap * (double)gap;
  }
  if (sqrtl(exact) <= radius) return 1;
  return x->type == FLOAT32 ? sqrtf(single) <= (float)radius : twice > 0 && sqrt(twice) <= radius;
}

/* Gives how many pairs the grid keeps. */
static int64_t check_grid(const Array* x, const Array* y, double cell_size, double radius) {
  const void* mark = current_mark();
  const int base = (int)random_below(2);
  const Grid grid = new_grid(x, y, cell_size, radius, base);
  const int64_t m = grid.order_x->count;
  const int64_t n = grid.order_y->count;
  const int* counts = counts_of_ranges(grid.ranges, 0, m, n, base);
  assert_counts(grid.ranges, counts, m, n, base);
  int64_t kept = 0;
  for (int64_t at = 0; at < m * n; ++at) {
    kept += counts[at];
    if (counts[at] == 1) continue;
    assert_int_equal(counts[at], 0);
    const int64_t i = (int64_t)element(grid.order_x, at / n) - base;
    const int64_t j = (int64_t)element(grid.order_y, at % n) - base;
    if (is_within(x, i, y, j, radius)) fail_msg("the pair (%ld, %ld) was lost", (long)i, (long)j);
  }
  release_since(mark);
  return kept;
}

/* Coordinates are origin + spacing * (0 to steps - 1). */
static Array* lattice_points(Type type, Dims dims, double origin, double spacing, int64_t steps) {
  Array* points = new_array(type, (Layout)random_below(LAYOUT_COUNT), dims);
  for (int64_t at = 0; at < points->count; ++at) {
    set_element(points, at, origin + spacing * (double)random_below(steps));
  }
  return points;
}

TEST(pairs_at_the_very_radius_and_on_the_faces_of_cells_are_kept) {
  const double origins[] = {0, -0.7, 1000.1};
  const double sizes[] = {1e-9, 0.1, 0.3, 50};
  for (int trial = 0; trial < 240; ++trial) {
    const Type type = trial % 2 == 0 ? FLOAT32 : FLOAT64;
    const int64_t dim = 1 + random_below(4);
    const double origin = origins[random_below(COUNT(origins))];
    const Array* x = lattice_points(type, DIMS(random_below(60), dim), origin, 0.1, 12);
    const Array* y = lattice_points(type, DIMS(random_below(60), dim), origin, 0.1, 12);
    check_grid(x, y, sizes[random_below(COUNT(sizes))], 0.1 * (double)random_below(8));
  }
}

TEST(extreme_scales_lose_no_pair) {
  const double scales[] = {0x1p-1074, 1e-200, 1e200, DBL_MAX / 8};
  for (int at = 0; at < COUNT(scales); ++at) {
    const Array* x = lattice_points(FLOAT64, DIMS(50, 2), -4 * scales[at], scales[at], 8);
    assert_true(check_grid(x, x, scales[at], 2 * scales[at]) < 1000);
    check_grid(x, x, 1e-300, 5 * scales[at]);
    assert_int_equal(check_grid(x, x, scales[at], INFINITY), 2500);
  }
  const Array* ends = ARRAY(FLOAT64, DIMS(2, 1), -DBL_MAX, DBL_MAX);
  assert_int_equal(check_grid(ends, ends, 1, DBL_MAX), 2);
  assert_int_equal(check_grid(ends, ends, 1, INFINITY), 4);
}

TEST(a_block_is_one_cell_and_far_cells_are_dropped) {
  const Array* x = lattice_points(FLOAT32, DIMS(500, 2), 0, 0x1p-10, 1024);
  assert_true(check_grid(x, x, 0.125, 0.125) < 500 * 500 * 9 / 64);
  const Grid grid = new_grid(x, x, 0.25, 0, 0);
  const Array* blocks = range_array(grid.ranges, 0);
  assert_dims(blocks, DIMS(16, 2));
  for (int64_t block = 0; block < 16; ++block) {
    const int64_t first = (int64_t)element(blocks, 2 * block);
    for (int64_t at = 2 * first; at < 2 * (int64_t)element(blocks, 2 * block + 1); ++at) {
      const Real mine = element(x, 2 * (int64_t)element(grid.order_x, at / 2) + at % 2);
      const Real leader = element(x, 2 * (int64_t)element(grid.order_x, first) + at % 2);
      assert_true(floorl(4 * mine) == floorl(4 * leader));
    }
  }
}

TEST(many_cells_give_few_intervals_and_one_order_for_equal_points) {
  const int64_t count = 50000;
  const Array* x = lattice_points(FLOAT64, DIMS(count, 3), 0, 0x1p-20, 1 << 20);
  const Grid grid = new_grid(x, x, 1e-9, 0.02, 0);
  assert_dims(range_array(grid.ranges, 0), DIMS(count, 2));
  assert_in_range(range_array(grid.ranges, 2)->dims.extents[0], count, 3 * count);
  for (int64_t at = 0; at < count; ++at) {
    assert_true(element(grid.order_x, at) == element(grid.order_y, at));
  }
}

static int32_t cancel(double done, void* calls) {
  *(int*)calls += done >= 0 && done <= 1;
  return 1;
}

TEST(a_long_grid_can_be_cancelled_and_leaves_the_orders_untouched) {
  const int64_t count = 200000;
  const Array* x = lattice_points(FLOAT32, DIMS(count, 3), 0, 0x1p-20, 1 << 20);
  const Array* order_x = new_array(INT64, PACKED, DIMS(count));
  const Array* order_y = new_array(INT64, PACKED, DIMS(count));
  kr_options* options = new_options();
  int calls = 0;
  assert_ok(kr_options_set_progress(options, cancel, &calls, &failure));
  kr_ranges* ranges = NULL;
  assert_refused(KR_ERR_CANCELLED, "cancelled",
                 kr_ranges_from_grid(&x->buffer, &x->buffer, 1e-9, 0.05, &order_x->buffer,
                                     &order_y->buffer, options, &ranges, &failure));
  assert_int_equal(calls, 1);
  assert_int_equal(written(order_x) + written(order_y), 0);
}

TEST(counting_neighbours_through_a_grid_equals_counting_over_all_pairs) {
  const kr_plan* plan = new_plan("Step(9-SqDist(x,y))", "x=Vi(2), y=Vj(2)", "Sum", 1, 0);
  const Array* x = lattice_points(FLOAT32, DIMS(400, 2), -15, 1, 30);
  const Grid grid = new_grid(x, x, 4, 3, 0);
  Array* sorted = new_array(FLOAT32, PACKED, x->dims);
  for (int64_t at = 0; at < x->count; ++at) {
    set_element(sorted, at, element(x, 2 * (int64_t)element(grid.order_x, at / 2) + at % 2));
  }
  const Array* sums = run_plan(plan, (kr_buffer[]){sorted->buffer, sorted->buffer}, 2, grid.ranges);
  for (int64_t i = 0; i < 400; ++i) {
    int neighbours = 0;
    for (int64_t j = 0; j < 400; ++j) neighbours += is_within(sorted, i, x, j, 3);
    assert_true(element(sums, i) == neighbours);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(pairs_at_the_very_radius_and_on_the_faces_of_cells_are_kept),
      ENTRY(extreme_scales_lose_no_pair),
      ENTRY(a_block_is_one_cell_and_far_cells_are_dropped),
      ENTRY(many_cells_give_few_intervals_and_one_order_for_equal_points),
      ENTRY(a_long_grid_can_be_cancelled_and_leaves_the_orders_untouched),
      ENTRY(counting_neighbours_through_a_grid_equals_counting_over_all_pairs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
