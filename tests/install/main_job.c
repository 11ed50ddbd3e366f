/* What every installation must do: a reduction, and a fit of a Gaussian process. */
#include <gnu/libc-version.h>
#include <kreduce/kreduce.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 200 };

static double x[N], y[N], out[N];
static kr_error* error;

static void check(kr_status status) {
  if (status == KR_OK) return;
  fprintf(stderr, "%s\n", kr_error_message(error));
  exit(1);
}

static void expect(const char* what, double value, double expected, double tolerance) {
  if (fabs(value - expected) <= tolerance) return;
  fprintf(stderr, "%s is %.17g, and should be %.17g\n", what, value, expected);
  exit(1);
}

static kr_buffer column(void* data) {
  static const int64_t shape[] = {N, 1};
  return (kr_buffer){.data = data,
                     .device_type = KR_DEVICE_CPU,
                     .ndim = 2,
                     .dtype_code = KR_DTYPE_FLOAT,
                     .dtype_bits = 64,
                     .dtype_lanes = 1,
                     .shape = shape};
}

static void reduce(void) {
  const kr_buffer inputs[] = {column(x), column(x), column(y)};
  const kr_buffer output = column(out);
  kr_plan* plan = NULL;
  check(kr_plan_create("Exp(-SqDist(x,y)) * b", "x=Vi(1), y=Vj(1), b=Vj(1)", "Sum", 1, 0, NULL,
                       &plan, &error));
  check(kr_plan_run(plan, inputs, 3, NULL, &output, 1, NULL, &error));
  kr_plan_destroy(plan);
  for (int i = 0; i < N; ++i) {
    double sum = 0;
    for (int j = 0; j < N; ++j) sum += exp(-pow(x[i] - x[j], 2)) * y[j];
    expect("a sum", out[i], sum, 1e-10);
  }
}

static void fit(void) {
  const kr_buffer points = column(x);
  const kr_buffer targets = column(y);
  const kr_buffer mean = column(out);
  const kr_buffer left_to_the_fit[2] = {{0}, {0}};
  kr_plan* kernel = NULL;
  kr_model* model = NULL;
  check(kr_model_kernel("gp", NULL, 1, KR_DEFAULT, KR_DEFAULT, &kernel, &error));
  check(kr_gp_fit(kernel, &points, &targets, left_to_the_fit, 2, NULL, NULL, &model, NULL, &error));
  check(kr_model_predict(model, &points, &mean, NULL, NULL, NULL, &error));
  kr_model_destroy(model);
  kr_plan_destroy(kernel);
  for (int i = 10; i < N - 10; ++i) expect("a prediction", out[i], sin(x[i]), 0.03);
}

int main(void) {
  for (int i = 0; i < N; ++i) {
    x[i] = 6.0 * i / N;
    y[i] = sin(x[i]) + (i % 2 == 0 ? 0.1 : -0.1);
  }
  reduce();
  fit();
  char* text = NULL;
  check(kr_diagnostics(&text, &error));
  const char* lapack = strstr(text, "LAPACK: ");
  printf("kreduce %s works on glibc %s\n%.*s\n", kr_version(), gnu_get_libc_version(),
         (int)strcspn(lapack, "\n"), lapack);
  kr_text_free(text);
  return 0;
}
