/* Composite kernels, and the posterior of a Gaussian process that is fitted with one. */
#include <kreduce/covariance.h>
#include <math.h>

#include "arrays.h"

enum { kPoints = 40, kSamples = 2000 };

static kr_covariance* new_part(const char* name, const char* label, int64_t column, double order) {
  kr_covariance* part = NULL;
  assert_ok(kr_covariance_create(name, label, &column, 1, KR_DEFAULT, order, &part, &failure));
  return part;
}

/* matern(column 0) + periodic(column 1)^2. The operands are gone before it is used. */
static kr_covariance* new_composite(void) {
  kr_covariance* rough = new_part("matern", NULL, 0, 1.25);
  kr_covariance* cycle = new_part("periodic", "cycle", 1, KR_DEFAULT);
  kr_covariance* square = NULL;
  kr_covariance* sum = NULL;
  assert_ok(kr_covariance_power(cycle, 2, &square, &failure));
  assert_ok(kr_covariance_add(rough, square, &sum, &failure));
  kr_covariance_destroy(rough);
  kr_covariance_destroy(cycle);
  kr_covariance_destroy(square);
  return sum;
}

static kr_plan* plan_of(const kr_covariance* covariance, const char* kind, const char** aliases) {
  char* texts[2] = {NULL, NULL};
  assert_ok(kr_covariance_text(covariance, kind, 2, NULL, NULL, 0, texts, texts + 1, &failure));
  *aliases = keep_text(texts[1]);
  return new_plan(keep_text(texts[0]), *aliases, "Sum", 1, 0);
}

TEST(the_kind_of_model_decides_which_terms_have_a_variance) {
  kr_covariance* sum = new_composite();
  const char* text = NULL;
  assert_ok(kr_covariance_prefix(sum, 1, &text, &failure));
  assert_string_equal(text, "cycle_");
  plan_of(sum, NULL, &text);
  assert_string_equal(
      text, "x=Vi(2), y=Vj(2), matern_scale=Pm(1), cycle_scale=Pm(1), cycle_period=Pm(1)");
  plan_of(sum, "gp", &text);
  assert_contains(text,
                  "matern_variance=Pm(1), cycle_scale=Pm(1), cycle_period=Pm(1), cycle_variance");
  kr_covariance_destroy(sum);
}

TEST(covariances_and_samples_agree_with_the_variances_in_any_layout) {
  Array* x = new_array(FLOAT64, PACKED, DIMS(kPoints, 2));
  Array* y = new_array(FLOAT64, PACKED, DIMS(kPoints, 1));
  for (int64_t i = 0; i < kPoints; ++i) {
    const long double time = fmodl(1.7L * i, 9);
    set_element(x, 2 * i, 0.1L * i);
    set_element(x, 2 * i + 1, time);
    set_element(y, i, 0.3L * i + sinl(2 * time) + 0.05L * sinl(1e3L * i * i));
  }
  kr_covariance* sum = new_composite();
  const char* aliases = NULL;
  const kr_plan* kernel = plan_of(sum, "gp", &aliases);
  kr_covariance_destroy(sum);
  const kr_buffer open[5] = {{.data = NULL}};
  kr_options* options = new_options();
  assert_ok(kr_options_set(options, "trend", "linear", &failure));
  kr_model* model = NULL;
  assert_ok(
      kr_gp_fit(kernel, &x->buffer, &y->buffer, open, 5, NULL, options, &model, NULL, &failure));
  kr_buffer trend;
  assert_ok(kr_model_estimate(model, "trend", &trend, &failure));
  assert_true(fabs(((const double*)trend.data)[1] - 3) < 0.05);

  const Array* at = ARRAY(FLOAT64, DIMS(2, 2), 5, 1, 5.5, 2);
  Array* mean = new_array(FLOAT64, PACKED, DIMS(2, 1));
  Array* variance = new_array(FLOAT64, PACKED, DIMS(2, 1));
  Array* joint = new_array(FLOAT64, REVERSED, DIMS(2, 2, 1));
  Array* samples = new_array(FLOAT64, COLUMN_MAJOR, DIMS(2, 1, kSamples));
  assert_ok(
      kr_model_predict(model, &at->buffer, &mean->buffer, &variance->buffer, NULL, NULL, &failure));
  assert_ok(
      kr_model_covariance(model, &at->buffer, &mean->buffer, &joint->buffer, NULL, NULL, &failure));
  assert_ok(kr_model_sample(model, &at->buffer, &samples->buffer, NULL, NULL, &failure));
  for (int64_t i = 0; i < 2; ++i) {
    assert_true(fabsl(element(joint, 3 * i) / element(variance, i) - 1) < 1e-9);
    long double square = 0;
    for (int64_t k = 0; k < kSamples; ++k) {
      square += powl(element(samples, i * kSamples + k) - element(mean, i), 2) / kSamples;
    }
    assert_true(fabsl(square / element(variance, i) - 1) < 0.15);
  }
  assert_refused(KR_ERR_SHAPE, "[2, 2, 1]",
                 kr_model_covariance(model, &at->buffer, &mean->buffer, &variance->buffer, NULL,
                                     NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "samples",
                 kr_model_sample(model, &at->buffer, NULL, NULL, NULL, &failure));
  kr_model_destroy(model);
}

TEST(bad_arguments_are_named_and_give_no_handle) {
  kr_covariance* sum = new_composite();
  kr_covariance* made = sum;
  const char* prefix = NULL;
  assert_refused(KR_ERR_ARGUMENT, "gaussian",
                 kr_covariance_create("gausian", NULL, NULL, 0, 1, 0, &made, &failure));
  assert_null(made);
  assert_refused(KR_ERR_ARGUMENT, "columns",
                 kr_covariance_create("linear", NULL, NULL, 2, 1, 0, &made, &failure));
  assert_refused(KR_ERR_ARGUMENT, "right", kr_covariance_multiply(sum, NULL, &made, &failure));
  assert_refused(KR_ERR_ARGUMENT, "called cycle", kr_covariance_add(sum, sum, &made, &failure));
  assert_refused(KR_ERR_ARGUMENT, "no part 2", kr_covariance_prefix(sum, 2, &prefix, &failure));
  kr_covariance_destroy(sum);
  kr_covariance_destroy(NULL);
}

static int64_t scales_for(const Array* x) {
  int64_t count = 0;
  assert_ok(kr_covariance_scales(&x->buffer, NULL, &count, &failure));
  return count;
}

TEST(only_columns_that_are_alike_share_a_scale) {
  assert_int_equal(scales_for(ARRAY(FLOAT64, DIMS(3, 2), 0, 1e6, 1, 1e6 + 2, 2, 1e6 + 4)), 1);
  assert_int_equal(scales_for(ARRAY(FLOAT32, DIMS(3, 2), 0, 0, 1, 4, 2, 8)), 2);
  assert_int_equal(scales_for(ARRAY(FLOAT64, DIMS(3, 2), 0, 0, 1, 2, 2, 2)), 2);
  assert_int_equal(scales_for(ARRAY(FLOAT64, DIMS(3, 3), 0, 7, 0, 1, 7, 1, 2, 7, 2)), 1);
  assert_int_equal(scales_for(ARRAY(FLOAT64, DIMS(1, 2), 0, 9)), 1);
  int64_t count = 0;
  assert_refused(KR_ERR_SHAPE, "[N, D]",
                 kr_covariance_scales(&ARRAY(FLOAT64, DIMS(1), 0)->buffer, NULL, &count, &failure));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(the_kind_of_model_decides_which_terms_have_a_variance),
      ENTRY(covariances_and_samples_agree_with_the_variances_in_any_layout),
      ENTRY(bad_arguments_are_named_and_give_no_handle),
      ENTRY(only_columns_that_are_alike_share_a_scale),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
