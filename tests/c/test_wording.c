/* Messages in the terms of each language, and numbers as Fortran writes them. */
#include <kreduce/covariance.h>
#include <math.h>

#include "arrays.h"

/* `parts` has what the message must hold in C, R, Julia and Fortran. */
static void check_wordings(kr_status status, const char* names, const char* const* parts) {
  assert_int_not_equal(status, KR_OK);
  assert_string_equal(kr_error_reword(failure, KR_LANGUAGE_C, NULL), kr_error_message(failure));
  for (int32_t language = KR_LANGUAGE_C; language <= KR_LANGUAGE_FORTRAN; ++language) {
    assert_contains(kr_error_reword(failure, language, names), parts[language]);
  }
  kr_error_free(failure);
  failure = NULL;
}
#define assert_worded(call, names, ...) check_wordings(call, names, (const char* [4]){__VA_ARGS__})

static const kr_buffer* zeros(Dims dims) {
  return &array_of(FLOAT64, PACKED, dims, allocate(count_of(dims), sizeof(Real)))->buffer;
}

static kr_status describe(Dims x, Dims y, Dims b, Dims s) {
  const kr_plan* plan = new_plan("(x|y)*b*s", "x=Vi(3), y=Vj(3), b=Vj(1), s=Pm(2)", "Sum", 1, 0);
  const kr_buffer inputs[] = {*zeros(x), *zeros(y), *zeros(b), *zeros(s)};
  int32_t code, bits, ndim;
  int64_t shape[KR_MAX_NDIM];
  return kr_plan_output(plan, inputs, 4, 0, &code, &bits, &ndim, shape, &failure);
}

static kr_status fit(const kr_buffer* x, const kr_buffer* y, const kr_buffer* weights) {
  const kr_plan* kernel = new_plan("Exp(-SqDist(x,y))", "x=Vi(2), y=Vj(2)", "Sum", 1, 0);
  kr_model* model = NULL;
  return kr_nystrom_fit_weighted(kernel, x, y, weights, NULL, 0, NULL, 2, 1, NULL, &model, NULL,
                                 &failure);
}

TEST(shapes_follow_the_order_of_dimensions) {
  assert_worded(describe(DIMS(3, 20), DIMS(7, 3), DIMS(7, 1), DIMS(2)), NULL,
                "x has shape [3, 20] but must have shape [M, 3] after any",
                "x has shape 3 x 20 but must have shape M x 3 after any",
                "x has shape (20, 3) but must have shape (3, M) before any",
                "x has shape (20, 3) but must have shape (3, M) before any");
  assert_worded(describe(DIMS(2, 4, 5, 3), DIMS(6, 4, 7, 3), DIMS(7, 1), DIMS(2)), NULL,
                "batch dimension 0 disagrees: y has shape [6, 4, 7, 3]",
                "batch dimension 1 disagrees: y has shape 6 x 4 x 7 x 3",
                "batch dimension 2 disagrees: y has shape (3, 7, 4, 6)",
                "batch dimension 2 disagrees: y has shape (3, 7, 4, 6)");
}

TEST(one_column_reads_as_a_vector_unless_that_hides_the_fault) {
  assert_worded(describe(DIMS(5, 3), DIMS(7, 3), DIMS(6, 1), DIMS(2)), NULL,
                "b has shape [6, 1] but must have shape [7, 1]",
                "b has length 6 but must have length 7", "b has length 6 but must have length 7",
                "b has size 6 but must have size 7");
  assert_worded(
      describe(DIMS(5, 3), DIMS(7, 3), DIMS(7, 1), DIMS(2, 1)), NULL,
      "s has shape [2, 1] but must have shape [2]", "s has shape 2 x 1 but must have length 2",
      "s has shape (1, 2) but must have length 2", "s has shape (1, 2) but must have size 2");
}

TEST(positions_follow_the_base_and_the_order) {
  const kr_buffer* x = &ARRAY(FLOAT64, DIMS(3, 2), 0, 1, 2, 3, NAN, 5)->buffer;
  const kr_buffer* y = &ARRAY(FLOAT64, DIMS(3, 1), 0, NAN, 2)->buffer;
  assert_worded(fit(x, zeros(DIMS(3, 1)), NULL), NULL, "x holds NaN at [2, 0] (counted from 0),",
                "x holds NaN at [3, 1],", "x holds NaN at [1, 3],", "x holds NaN at (1, 3),");
  assert_worded(fit(zeros(DIMS(3, 2)), y, NULL), NULL, "at [1, 0]", "at [2],", "at [2],",
                "at (2),");
  kr_ranges* ranges = NULL;
  assert_worded(kr_ranges_from_grid(x, x, 1, 1, &new_array(INT64, PACKED, DIMS(3))->buffer,
                                    &new_array(INT64, PACKED, DIMS(3))->buffer, options_in_base(1),
                                    &ranges, &failure),
                NULL, "x[3] has", "x[3, ] has", "x[:, 3] has", "x(:, 3) has");
}

TEST(the_coordinates_of_a_kernel_follow_the_base) {
  const int64_t third = 2;
  kr_covariance* part = NULL;
  char *formula, *aliases;
  assert_ok(
      kr_covariance_create("gaussian", NULL, &third, 1, 1, (double)KR_DEFAULT, &part, &failure));
  assert_worded(kr_covariance_text(part, NULL, 2, NULL, NULL, 0, &formula, &aliases, &failure),
                NULL, "column 2, but the points have 2, numbered from 0",
                "column 3, but the points have 2, numbered from 1", "coordinate 3,",
                "coordinate 3,");
  kr_covariance_destroy(part);
}

TEST(each_name_is_replaced_once) {
  const char* swap = "solve_tolerance=tolerance,tolerance=prune_tolerance";
  const char* text = "the option tolerance takes auto";
  assert_worded(kr_options_set(new_options(), "solve_tolerance", "-1", &failure), swap, text, text,
                text, text);
  const kr_buffer* weights = &ARRAY(FLOAT64, DIMS(3), 1, 1, -1)->buffer;
  assert_worded(fit(zeros(DIMS(3, 2)), zeros(DIMS(3, 1)), weights), "sample=no,sample_weight=w",
                "w holds -1 at [2]", "w holds -1 at [3]", "w holds -1 at [3]", "w holds -1 at (3)");
}

TEST(malformed_text_and_unknown_languages_are_harmless) {
  const char* values[] = {"\xff\xfe", "\xffp\xfe", "\xffn\xfd\xfe", "\xfe\xffs", "\xff\xffp1\xfe"};
  for (int k = 0; k < COUNT(values); ++k) {
    const char* text = "the option threads takes";
    assert_worded(kr_options_set(new_options(), "threads", values[k], &failure), ",=,threads", text,
                  text, text, text);
  }
  const char* latin1 = "\xffzq\xfe \xffnine\xfe \xffok\xfe";
  const char* quoted = "?zq? ?nine? ?ok?";
  assert_worded(kr_options_set(new_options(), "threads", latin1, &failure), NULL, quoted, quoted,
                quoted, quoted);
  assert_int_equal(describe(DIMS(3, 20), DIMS(7, 3), DIMS(7, 1), DIMS(2)), KR_ERR_SHAPE);
  assert_string_equal(kr_error_reword(failure, 99, NULL), kr_error_message(failure));
  kr_error_free(failure);
  failure = NULL;
  assert_string_equal(kr_error_reword(NULL, KR_LANGUAGE_R, NULL), "");
}

TEST(only_a_variance_or_an_offset_may_be_zero) {
  const double values[] = {2, 0, -1};
  assert_ok(kr_covariance_check("trend_variance", values, 2, &failure));
  assert_ok(kr_covariance_check("scale", values, 1, &failure));
  assert_refused(KR_ERR_ARGUMENT, "scale must be above 0, not 0",
                 kr_covariance_check("scale", values, 2, &failure));
  assert_refused(KR_ERR_ARGUMENT, "offset must be at least 0, not -1",
                 kr_covariance_check("offset", values, 3, &failure));
}

TEST(numbers_may_be_written_as_in_fortran) {
  const char* formula =
      "Concat(Concat(1.5d0*x, 25D-2+.5d+1), Concat(1.5_dp+2.d0_8, Pow(x,3_int64)))";
  const kr_plan* plan = new_plan(formula, "x=Vi(1), y=Vj(1)", "Sum", 1, 0);
  const kr_buffer two = ARRAY(FLOAT64, DIMS(1, 1), 2)->buffer;
  assert_holds(run_plan(plan, (const kr_buffer[]){two, two}, 2, NULL), 3, 5.25, 3.5, 8);
  kr_plan* refused = NULL;
  assert_refused(KR_ERR_FORMULA, "but found 'd'",
                 kr_plan_create("2d*x", "x=Vi(1)", NULL, 1, 0, NULL, &refused, &failure));
  assert_refused(KR_ERR_FORMULA, "1d999 is out of the range",
                 kr_plan_create("1d999*x", "x=Vi(1)", NULL, 1, 0, NULL, &refused, &failure));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(shapes_follow_the_order_of_dimensions),
      ENTRY(one_column_reads_as_a_vector_unless_that_hides_the_fault),
      ENTRY(positions_follow_the_base_and_the_order),
      ENTRY(the_coordinates_of_a_kernel_follow_the_base),
      ENTRY(each_name_is_replaced_once),
      ENTRY(malformed_text_and_unknown_languages_are_harmless),
      ENTRY(only_a_variance_or_an_offset_may_be_zero),
      ENTRY(numbers_may_be_written_as_in_fortran),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
