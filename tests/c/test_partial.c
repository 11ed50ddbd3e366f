/* Partial states: slices of the columns, merged in any order, against the reference. */
#include "reference.h"

static Array* new_state(const kr_plan* plan, int64_t rows, Layout layout) {
  int64_t width = 0;
  assert_ok(kr_partial_width(plan, &width, &failure));
  return new_array(INT64, layout, DIMS(rows, width));
}

static Array* state_of_columns(const kr_plan* plan, const Problem* problem, int64_t begin,
                               int64_t end, Type type, Layout layout) {
  Problem slice = *problem;
  slice.n = end - begin;
  slice.inputs[Y] += 3 * begin;
  slice.inputs[B] += 2 * begin;
  kr_buffer inputs[INPUT_COUNT];
  make_inputs(&slice, type, layout, inputs);
  Array* state = new_state(plan, problem->m, layout);
  assert_ok(kr_partial_run(plan, inputs, INPUT_COUNT, NULL, begin, &state->buffer,
                           options_in_base(1), &failure));
  return state;
}

static void check_slices(const Case* c, int64_t n, Type type, Layout layout) {
  const Problem problem = random_problem(9, n, COARSE);
  const kr_plan* plan = plan_for(c, 1);
  const int64_t edges[] = {0, n / 3, n / 3, n - n / 8, n};
  const Array* total = state_of_columns(plan, &problem, edges[3], edges[4], type, layout);
  for (int slice = 0; slice < 3; ++slice) {
    const Array* part =
        state_of_columns(plan, &problem, edges[slice], edges[slice + 1], type, PACKED);
    assert_ok(kr_partial_merge(plan, &total->buffer, &part->buffer, NULL, &failure));
  }
  const Expected expected = reference(c, 1, &problem);
  const Array* values = new_array(type, layout, expected.dims);
  const Array* indices = expected.indices != NULL ? new_array(INT64, layout, expected.dims) : NULL;
  const kr_buffer outputs[] = {values->buffer, (indices != NULL ? indices : values)->buffer};
  assert_ok(kr_partial_finish(plan, &total->buffer, outputs, indices != NULL ? 2 : 1,
                              options_in_base(1), &failure));
  assert_matches(&expected, values, indices, 0, 1);
  assert_int_equal(written(values), values->count);
}

TEST(merged_slices_give_the_whole_in_any_layout) {
  const Case* cases[] = {&kSum, &kLogSumExp, &kSoftMax, &kMin, &kMax, &kKMin, &kKMax};
  for (int k = 0; k < COUNT(cases); ++k) {
    for (Layout layout = PACKED; layout < LAYOUT_COUNT; ++layout) {
      check_slices(cases[k], layout == SLICED ? 2 : 150, layout % 2 ? FLOAT32 : FLOAT64, layout);
    }
  }
}

TEST(bad_states_are_refused_and_left_alone) {
  const kr_plan* plan = plan_for(&kSum, 1);
  const Problem problem = random_problem(4, 5, COARSE);
  kr_buffer inputs[INPUT_COUNT];
  make_inputs(&problem, FLOAT64, PACKED, inputs);
  const Array* good = state_of_columns(plan, &problem, 0, 5, FLOAT64, PACKED);
  const Array* tall = new_state(plan, 5, PACKED);
  const Array* wide = new_array(INT64, PACKED, DIMS(4, 7));
  const Array* real = new_array(FLOAT64, PACKED, DIMS(5, 2));
  int64_t width = 0;

  assert_refused(KR_ERR_UNSUPPORTED, "Dense",
                 kr_partial_width(plan_for(&kDense, 1), &width, &failure));
  assert_refused(KR_ERR_UNSUPPORTED, "several passes",
                 kr_partial_width(vjp_of(plan_for(&kLogSumExp, 1), X), &width, &failure));
  assert_refused(KR_ERR_SHAPE, "must have shape [4, 2]",
                 kr_partial_run(plan, inputs, INPUT_COUNT, NULL, 0, &tall->buffer, NULL, &failure));
  assert_refused(KR_ERR_DTYPE, "state",
                 kr_partial_run(plan, inputs, INPUT_COUNT, NULL, 0, &real->buffer, NULL, &failure));
  assert_refused(
      KR_ERR_ARGUMENT, "offset",
      kr_partial_run(plan, inputs, INPUT_COUNT, NULL, -1, &good->buffer, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "[rows, 2]",
                 kr_partial_merge(plan, &good->buffer, &wide->buffer, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "must have shape [4, 2]",
                 kr_partial_merge(plan, &tall->buffer, &good->buffer, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "overlap",
                 kr_partial_merge(plan, &good->buffer, &good->buffer, NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "NULL",
                 kr_partial_merge(plan, NULL, &good->buffer, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "must have shape [4, 2]",
                 kr_partial_finish(plan, &good->buffer, &real->buffer, 1, NULL, &failure));
  assert_refused(KR_ERR_DTYPE, "float32 or float64",
                 kr_partial_finish(plan, &good->buffer, &wide->buffer, 1, NULL, &failure));
  assert_int_equal(written(tall) + written(wide) + written(real), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(merged_slices_give_the_whole_in_any_layout),
      ENTRY(bad_states_are_refused_and_left_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
