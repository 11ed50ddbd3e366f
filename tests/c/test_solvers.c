/* The solvers as C sees them, and the loading of LAPACK. The first test needs a fresh process. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "arrays.h"

enum { kPoints = 30 };

static int lapack_is_loaded(void) {
  char line[4096];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  assert_non_null(maps);
  while (fgets(line, sizeof line, maps) != NULL) {
    found |= strstr(line, "openblas") != NULL || strstr(line, "liblapack") != NULL;
  }
  fclose(maps);
  return found;
}

static const char* diagnostics(void) {
  char* text = NULL;
  assert_ok(kr_diagnostics(&text, &failure));
  return keep_text(text);
}

static double figure(const kr_report* report, const char* name) {
  double value = 0;
  assert_ok(kr_report_value(report, name, &value, &failure));
  return value;
}

/* Points on a line, and a wave over them. */
static void draw_wave(Type type, Layout layout, Array** x, Array** y) {
  *x = new_array(type, layout, DIMS(kPoints, 1));
  *y = new_array(type, layout, DIMS(kPoints, 1));
  for (int i = 0; i < kPoints; ++i) {
    set_element(*x, i, 0.25L * i);
    set_element(*y, i, sinl(0.25L * i));
  }
}

static kr_plan* product_plan(void) {
  return new_plan("Exp(-SqDist(x,y)) * b", "x=Vi(1), y=Vj(1), b=Vj(1)", "Sum", 1, 0);
}

static kr_plan* kernel_plan(void) {
  return new_plan("Exp(-g * SqDist(x,y))", "x=Vi(1), y=Vj(1), g=Pm(1)", "Sum", 1, 0);
}

TEST(lapack_is_loaded_by_the_first_solver_and_its_absence_is_explained) {
  Array *x, *y;
  draw_wave(FLOAT64, PACKED, &x, &y);
  const kr_buffer inputs[] = {x->buffer, x->buffer, y->buffer};
  const kr_buffer* alpha = &ARRAY(FLOAT64, DIMS(1), 1)->buffer;
  Array* b = new_array(FLOAT64, PACKED, DIMS(kPoints, 1));
  run_plan(product_plan(), inputs, 3, NULL);
  assert_contains(diagnostics(), "LAPACK: not loaded");

  static const char* const kWrong[][2] = {{"/no/such/lapack.so", "libopenblas"},
                                          {"/proc/self/ns", "lapack_path"}};
  for (int at = 0; at < COUNT(kWrong); ++at) {
    assert_ok(kr_setting_set("lapack_path", kWrong[at][0], &failure));
    assert_refused(KR_ERR_DEPENDENCY, kWrong[at][1],
                   kr_solve(product_plan(), inputs, 3, 2, alpha, NULL, NULL, &b->buffer, NULL, NULL,
                            &failure));
  }
  assert_int_equal(written(b), 0);
  assert_ok(kr_solve(product_plan(), inputs, 3, 2, alpha, NULL, NULL, &b->buffer,
                     options_with("preconditioner", "none"), NULL, &failure));
  assert_false(lapack_is_loaded());

  assert_ok(kr_setting_set("lapack_path", NULL, &failure));
  assert_ok(
      kr_solve(product_plan(), inputs, 3, 2, alpha, NULL, NULL, &b->buffer, NULL, NULL, &failure));
  assert_true(lapack_is_loaded());
  assert_contains(diagnostics(), "LAPACK: /");
}

TEST(a_solution_in_any_layout_gives_the_right_hand_side_back) {
  for (int layout = 0; layout < LAYOUT_COUNT; ++layout) {
    Array *x, *y;
    const Type type = layout % 2 == 0 ? FLOAT64 : FLOAT32;
    draw_wave(type, (Layout)layout, &x, &y);
    kr_buffer inputs[] = {x->buffer, x->buffer, y->buffer};
    Array* b = new_array(type, (Layout)layout, DIMS(kPoints, 1));
    kr_report* report = NULL;
    assert_ok(kr_solve(product_plan(), inputs, 3, 2, &ARRAY(type, DIMS(1), 0.5)->buffer, NULL, NULL,
                       &b->buffer, options_with("method", "cg"), &report, &failure));
    assert_true(figure(report, "converged") == 1 && figure(report, "preconditioner_rank") > 0);
    assert_true(isnan(figure(report, "log_likelihood")));
    assert_contains(kr_report_message(report), "converged");
    double value = 0;
    assert_refused(KR_ERR_ARGUMENT, "did you mean residual",
                   kr_report_value(report, "residuals", &value, &failure));
    kr_report_destroy(report);

    inputs[2] = b->buffer;
    const Array* product = run_plan(product_plan(), inputs, 3, NULL);
    for (int i = 0; i < kPoints; ++i) {
      const Real error = element(product, i) + 0.5L * element(b, i) - element(y, i);
      assert_true(fabsl(error) < (type == FLOAT32 ? 1e-3 : 1e-7));
    }
  }
}

/* One point has K = exp(-g d) with d = 1, so b = y / (K + alpha). At g = 0 that is 8 / (1 + 3). */
TEST(the_derivative_of_a_solve_of_one_point_is_that_of_a_quotient) {
  const kr_plan* plan =
      new_plan("Exp(-g * SqDist(x,y)) * b", "x=Vi(1), y=Vj(1), b=Vj(1), g=Pm(1)", "Sum", 1, 0);
  const kr_buffer inputs[] = {
      ARRAY(FLOAT64, DIMS(1, 1), 0)->buffer, ARRAY(FLOAT64, DIMS(1, 1), 1)->buffer,
      ARRAY(FLOAT64, DIMS(1, 1), 8)->buffer, ARRAY(FLOAT64, DIMS(1), 0)->buffer};
  const kr_buffer* alpha = &ARRAY(FLOAT64, DIMS(1), 3)->buffer;
  const kr_buffer* solution = &ARRAY(FLOAT64, DIMS(1, 1), 2)->buffer;
  const kr_buffer* cotangent = &ARRAY(FLOAT64, DIMS(1, 1), 1)->buffer;
  Array* found[] = {new_array(FLOAT64, PACKED, DIMS(1)), new_array(FLOAT64, SLICED, DIMS(1, 1)),
                    new_array(FLOAT64, REVERSED, DIMS(1))};
  const kr_buffer gradients[] = {found[0]->buffer, found[1]->buffer, found[2]->buffer};
#define SOLVE_VJP(ridge, weights, outputs, count, ...)                                             \
  kr_solve_vjp(plan, inputs, 4, 2, ridge, NULL, solution, weights, (const int64_t[]){__VA_ARGS__}, \
               outputs, count, NULL, NULL, &failure)

  assert_refused(KR_ERR_ARGUMENT, "no input 4", SOLVE_VJP(alpha, cotangent, gradients, 1, 4));
  assert_refused(KR_ERR_ARGUMENT, "cotangent is NULL", SOLVE_VJP(alpha, NULL, gradients, 1, 3));
  assert_refused(KR_ERR_ARGUMENT, "gradients is NULL", SOLVE_VJP(alpha, cotangent, NULL, 1, 3));
  assert_refused(KR_ERR_ARGUMENT, "at least 0", SOLVE_VJP(alpha, cotangent, gradients, -1, 3));
  assert_refused(KR_ERR_SHAPE, "the cotangent has", SOLVE_VJP(alpha, alpha, gradients, 1, 3));
  assert_refused(KR_ERR_SHAPE, "the gradient in g",
                 SOLVE_VJP(alpha, cotangent, gradients, 2, 3, 3));
  assert_refused(KR_ERR_SHAPE, "overlaps", SOLVE_VJP(alpha, cotangent, solution, 1, 2));
  assert_int_equal(written(found[0]), 0);

  assert_ok(SOLVE_VJP(alpha, cotangent, gradients, 3, 3, 2, KR_INPUT_ALPHA));
  assert_holds(found[0], 0.5);
  assert_holds(found[1], 0.25);
  assert_holds(found[2], -0.5);
  /* Without alpha the multiplier is 1, and the gradient in alpha is the negated solution. */
  assert_ok(SOLVE_VJP(NULL, cotangent, gradients, 1, KR_INPUT_ALPHA));
  assert_holds(found[0], -2);
#undef SOLVE_VJP
}

/* Every language leaves these rules to kr_kernel_choose. Points have 3 coordinates here. */
TEST(a_named_kernel_fits_the_parameters_that_are_given) {
  static const struct {
    const char *kind, *name;
    int64_t scale_dim;
    const char* parameters[2];
    int64_t lengths[2];
    const char *chosen, *declared;
  } kCases[] = {
      {"gp", NULL, KR_DEFAULT, {0}, {0}, "matern52", "scale=Pm(1), variance=Pm(1)"},
      {"gp", "linear", KR_DEFAULT, {0}, {0}, "linear", "scale=Pm(3), variance=Pm(1)"},
      {"gp", "linear", KR_DEFAULT, {"scale"}, {1}, "linear", "scale=Pm(1), variance=Pm(1)"},
      {"gp", "gaussian", 3, {"scale"}, {1}, "gaussian", "scale=Pm(3), variance=Pm(1)"},
      {"nystrom", NULL, KR_DEFAULT, {0}, {0}, "gaussian", "scale=Pm(3)"},
      {"nystrom", NULL, KR_DEFAULT, {"scale"}, {0}, "gaussian", "scale=Pm(3)"},
      {"nystrom", NULL, KR_DEFAULT, {"scale"}, {1}, "gaussian", "scale=Pm(1)"},
      {"nystrom", NULL, 1, {0}, {0}, "gaussian", "scale=Pm(1)"},
      {"nystrom", NULL, 1, {"scale"}, {3}, "gaussian", "scale=Pm(3)"},
      {"nystrom", NULL, KR_DEFAULT, {"variance"}, {0}, "gaussian", "scale=Pm(3), variance=Pm(1)"},
      {"nystrom", "periodic", KR_DEFAULT, {"period"}, {1}, "periodic", "scale=Pm(3), period=Pm(3)"},
      {NULL,
       "periodic",
       KR_DEFAULT,
       {"scale", "period"},
       {1, 3},
       "periodic",
       "scale=Pm(3), period=Pm(3)"},
      {NULL, "gaussian", 1, {"period"}, {3}, "gaussian", "scale=Pm(1)"},
      {NULL, NULL, KR_DEFAULT, {"scale"}, {1}, "matern52", "scale=Pm(1)"},
      {NULL, "linear", KR_DEFAULT, {"variance"}, {1}, "linear", "scale=Pm(1), variance=Pm(1)"},
  };
  const char* chosen = NULL;
  char *formula = NULL, *aliases = NULL;
  for (int at = 0; at < COUNT(kCases); ++at) {
    const char* const* names = kCases[at].parameters;
    assert_ok(kr_kernel_choose(kCases[at].kind, kCases[at].name, 3, kCases[at].scale_dim,
                               KR_DEFAULT, names, kCases[at].lengths,
                               (names[0] != NULL) + (names[1] != NULL), &chosen, &formula, &aliases,
                               &failure));
    new_plan(keep_text(formula), keep_text(aliases), "Sum", 1, 0);
    assert_string_equal(chosen, kCases[at].chosen);
    assert_string_equal(aliases + strlen("x=Vi(3), y=Vj(3), "), kCases[at].declared);
    assert_int_equal(strstr(formula, "variance") != NULL, strstr(aliases, "variance") != NULL);
  }
  assert_refused(
      KR_ERR_ARGUMENT, "parameters is NULL",
      kr_kernel_choose(NULL, NULL, 3, 1, 0, NULL, NULL, 1, &chosen, &formula, &aliases, &failure));
  assert_true(chosen == NULL && formula == NULL && aliases == NULL);
  assert_refused(KR_ERR_ARGUMENT, "did you mean gaussian",
                 kr_kernel_choose(NULL, "gausian", 3, 1, 0, NULL, NULL, 0, NULL, &formula, &aliases,
                                  &failure));
}

TEST(the_likelihood_of_one_point_is_a_normal_density) {
  Array* gradients[] = {new_array(FLOAT64, PACKED, DIMS(1)), new_array(FLOAT64, PACKED, DIMS(1))};
  const kr_buffer outputs[] = {gradients[0]->buffer, gradients[1]->buffer};
  double value = 0;
  assert_ok(kr_gp_likelihood(
      kernel_plan(), &ARRAY(FLOAT64, DIMS(1, 1), 7)->buffer, &ARRAY(FLOAT64, DIMS(1, 1), 4)->buffer,
      &ARRAY(FLOAT64, DIMS(1), 1)->buffer, 1, &ARRAY(FLOAT64, DIMS(1), 3)->buffer, &value, outputs,
      NULL, NULL, &failure));
  assert_true(fabs(value + 2 + 0.5 * log(8 * M_PI)) < 1e-14);
  assert_holds(gradients[0], 0);
  assert_holds(gradients[1], 0.375);
}

TEST(a_fit_chooses_what_is_not_given_and_is_unsure_far_from_its_points) {
  Array *x, *y;
  draw_wave(FLOAT64, COLUMN_MAJOR, &x, &y);
  const kr_buffer open = {0};
  kr_model* model = NULL;
  assert_ok(kr_gp_fit(kernel_plan(), &x->buffer, &y->buffer, &open, 1, NULL, NULL, &model, NULL,
                      &failure));
  Array* mean = new_array(FLOAT64, SLICED, DIMS(2, 1));
  Array* variance = new_array(FLOAT64, REVERSED, DIMS(2, 1));
  assert_ok(kr_model_predict(model, &ARRAY(FLOAT64, DIMS(2, 1), 2.1, 1000)->buffer, &mean->buffer,
                             &variance->buffer, NULL, NULL, &failure));
  kr_model_destroy(model);
  assert_true(fabsl(element(mean, 0) - sinl(2.1L)) < 1e-3 && element(variance, 0) < 1e-5);
  Real average = 0, square = 0;
  for (int i = 0; i < kPoints; ++i) average += element(y, i) / kPoints;
  for (int i = 0; i < kPoints; ++i) square += powl(element(y, i) - average, 2) / kPoints;
  assert_true(fabsl(element(mean, 1) - average) < 1e-14);
  assert_true(fabsl(element(variance, 1) - square) < 1e-14);
}

static double estimate(const kr_model* model, const char* name) {
  kr_buffer values;
  assert_ok(kr_model_estimate(model, name, &values, &failure));
  return *(const double*)values.data;
}

TEST(default_fits_take_raw_units_and_are_read_in_them) {
  Array *x, *y;
  draw_wave(FLOAT64, PACKED, &x, &y);
  for (int i = 0; i < kPoints; ++i) {
    set_element(x, i, 1e6L * element(x, i));
    set_element(y, i, 1e4L + 100 * element(y, i) + (i % 2 == 0 ? 5 : -5));
  }
  const kr_buffer open[2] = {{0}, {0}};
  for (int is_gp = 0; is_gp < 2; ++is_gp) {
    kr_plan* kernel = NULL;
    kr_model* model = NULL;
    assert_ok(kr_model_kernel(is_gp ? "gp" : "nystrom", NULL, 1, KR_DEFAULT, KR_DEFAULT, &kernel,
                              &failure));
    assert_ok(is_gp ? kr_gp_fit(kernel, &x->buffer, &y->buffer, open, 2, NULL, NULL, &model, NULL,
                                &failure)
                    : kr_nystrom_fit(kernel, &x->buffer, &y->buffer, open, 1, NULL, KR_DEFAULT,
                                     (double)KR_DEFAULT, NULL, &model, NULL, &failure));
    Array* mean = new_array(FLOAT64, PACKED, DIMS(1, 1));
    assert_ok(kr_model_predict(model, &ARRAY(FLOAT32, DIMS(1, 1), 2.1e6)->buffer, &mean->buffer,
                               NULL, NULL, NULL, &failure));
    assert_true(fabsl(element(mean, 0) - 1e4L - 100 * sinl(2.1L)) < 3);
    assert_true(estimate(model, "parameter.scale") > 1e6);
    /* None of the alternating 5 can be fitted, and the curve takes some degrees of freedom. */
    if (is_gp) assert_true(estimate(model, "noise") > 25 && estimate(model, "noise") < 50);
    kr_model_destroy(model);
    kr_plan_destroy(kernel);
  }
  kr_plan* none = NULL;
  assert_refused(KR_ERR_ARGUMENT, "gp or nystrom",
                 kr_model_kernel("svm", NULL, 1, 1, 0, &none, &failure));
}

TEST(a_weighted_nystrom_fit_of_one_point_gives_the_weighted_mean_of_its_targets) {
  const kr_buffer* x = &ARRAY(FLOAT64, DIMS(3, 1), 2, 2, 2)->buffer;
  const kr_buffer* y = &ARRAY(FLOAT64, DIMS(3, 1), -4, 8, 1000)->buffer;
  const kr_buffer* scale = &ARRAY(FLOAT64, DIMS(1), 1)->buffer;
  kr_plan* kernel = NULL;
  kr_model* model = NULL;
  assert_ok(kr_model_kernel("nystrom", NULL, 1, KR_DEFAULT, KR_DEFAULT, &kernel, &failure));
  assert_ok(kr_nystrom_fit_weighted(kernel, x, y, &ARRAY(FLOAT32, DIMS(3), 1, 3, 0)->buffer, scale,
                                    1, NULL, KR_DEFAULT, 0.25, NULL, &model, NULL, &failure));
  Array* mean = new_array(FLOAT64, PACKED, DIMS(3, 1));
  assert_ok(kr_model_predict(model, x, &mean->buffer, NULL, NULL, NULL, &failure));
  /* The mean is 5, and the penalty divides it by 1.25. */
  assert_true(fabsl(element(mean, 0) - 4) < 1e-12L);
  kr_model_destroy(model);
  assert_refused(
      KR_ERR_ARGUMENT, "sample_weight holds -3",
      kr_nystrom_fit_weighted(kernel, x, y, &ARRAY(FLOAT64, DIMS(3), 1, -3, 0)->buffer, scale, 1,
                              NULL, KR_DEFAULT, 0.25, NULL, &model, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "sample_weight has shape [1]",
                 kr_nystrom_fit_weighted(kernel, x, y, scale, scale, 1, NULL, KR_DEFAULT, 0.25,
                                         NULL, &model, NULL, &failure));
  kr_plan_destroy(kernel);
}

TEST(a_solve_without_a_report_falls_short_with_an_error) {
  const kr_buffer same = ARRAY(FLOAT64, DIMS(2, 1), 1, 1)->buffer;
  const kr_buffer inputs[] = {same, same, ARRAY(FLOAT64, DIMS(2, 1), 1, 2)->buffer};
  Array* b = new_array(FLOAT64, PACKED, DIMS(2, 1));
  assert_refused(
      KR_ERR_NOT_CONVERGED, "did not converge",
      kr_solve(product_plan(), inputs, 3, 2, NULL, NULL, NULL, &b->buffer, NULL, NULL, &failure));
  assert_int_equal(written(b), 2);
  kr_report* report = NULL;
  assert_ok(kr_solve(product_plan(), inputs, 3, 2, NULL, NULL, NULL, &b->buffer, NULL, &report,
                     &failure));
  assert_true(figure(report, "converged") == 0);
  kr_report_destroy(report);
}

TEST(bad_calls_are_refused_and_give_no_report) {
  Array *x, *y;
  draw_wave(FLOAT64, PACKED, &x, &y);
  const kr_buffer inputs[] = {x->buffer, x->buffer, y->buffer};
  const kr_buffer* one = &ARRAY(FLOAT64, DIMS(1), 1)->buffer;
  const kr_buffer* narrow = &ARRAY(FLOAT32, DIMS(1), 1)->buffer;
  Array* b = new_array(FLOAT64, PACKED, DIMS(kPoints, 1));
  const kr_plan* plan = product_plan();
  kr_report* report = (kr_report*)b;
  assert_refused(
      KR_ERR_ARGUMENT, "no input 3",
      kr_solve(plan, inputs, 3, 3, one, NULL, NULL, &b->buffer, NULL, &report, &failure));
  assert_null(report);
  assert_refused(KR_ERR_NONLINEAR, "unknown y",
                 kr_solve(plan, inputs, 3, 1, one, NULL, NULL, &b->buffer, NULL, NULL, &failure));
  assert_refused(
      KR_ERR_DTYPE, "alpha is float32",
      kr_solve(plan, inputs, 3, 2, narrow, NULL, NULL, &b->buffer, NULL, NULL, &failure));
  assert_refused(KR_ERR_ARGUMENT, "solution is NULL",
                 kr_solve(plan, inputs, 3, 2, one, NULL, NULL, NULL, NULL, NULL, &failure));
  assert_int_equal(written(b), 0);

  double value = 0;
  const kr_buffer gradients[] = {b->buffer, b->buffer};
  assert_refused(KR_ERR_ARGUMENT, "takes 1 parameter",
                 kr_gp_likelihood(kernel_plan(), inputs, &y->buffer, NULL, 0, one, &value, NULL,
                                  NULL, NULL, &failure));
  assert_refused(KR_ERR_SHAPE, "the gradient in g",
                 kr_gp_likelihood(kernel_plan(), inputs, &y->buffer, one, 1, one, &value, gradients,
                                  NULL, NULL, &failure));
  assert_refused(
      KR_ERR_ARGUMENT, "model is NULL",
      kr_gp_fit(kernel_plan(), inputs, &y->buffer, one, 1, one, NULL, NULL, NULL, &failure));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ENTRY(lapack_is_loaded_by_the_first_solver_and_its_absence_is_explained),
      ENTRY(a_solution_in_any_layout_gives_the_right_hand_side_back),
      ENTRY(the_derivative_of_a_solve_of_one_point_is_that_of_a_quotient),
      ENTRY(a_named_kernel_fits_the_parameters_that_are_given),
      ENTRY(the_likelihood_of_one_point_is_a_normal_density),
      ENTRY(a_fit_chooses_what_is_not_given_and_is_unsure_far_from_its_points),
      ENTRY(default_fits_take_raw_units_and_are_read_in_them),
      ENTRY(a_weighted_nystrom_fit_of_one_point_gives_the_weighted_mean_of_its_targets),
      ENTRY(a_solve_without_a_report_falls_short_with_an_error),
      ENTRY(bad_calls_are_refused_and_give_no_report),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
