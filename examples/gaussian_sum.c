/* out[i] = sum over j of exp(-g |x[i] - y[j]|^2) b[j], for 20,000 x 30,000 pairs of points. */
#include <kreduce/kreduce.h>
#include <math.h>
#include <stdio.h>

enum { M = 20000, N = 30000, D = 3 };

static float x[M][D], y[N][D], b[N], g = 50, out[M];

/* Describes a packed row-major array of floats. */
static kr_buffer floats(void* data, int32_t ndim, const int64_t* shape) {
  return (kr_buffer){.data = data,
                     .device_type = KR_DEVICE_CPU,
                     .ndim = ndim,
                     .dtype_code = KR_DTYPE_FLOAT,
                     .dtype_bits = 32,
                     .dtype_lanes = 1,
                     .shape = shape};
}

/* Spreads the points over the unit cube. */
static void fill_inputs(void) {
  for (int d = 0; d < D; ++d) {
    for (int i = 0; i < M; ++i) x[i][d] = (float)fmod(i * sqrt(5 + d), 1);
    for (int j = 0; j < N; ++j) y[j][d] = (float)fmod(j * sqrt(13 + d), 1);
  }
  for (int j = 0; j < N; ++j) b[j] = (float)(1 + j % 3);
}

static double row_by_plain_loop(int i) {
  double sum = 0;
  for (int j = 0; j < N; ++j) {
    double squared_distance = 0;
    for (int d = 0; d < D; ++d) squared_distance += pow(x[i][d] - y[j][d], 2);
    sum += exp(-g * squared_distance) * b[j];
  }
  return sum;
}

int main(void) {
  fill_inputs();
  const kr_buffer inputs[] = {floats(x, 2, (int64_t[]){M, D}), floats(y, 2, (int64_t[]){N, D}),
                              floats(b, 2, (int64_t[]){N, 1}), floats(&g, 1, (int64_t[]){1})};
  const kr_buffer output = floats(out, 2, (int64_t[]){M, 1});

  /* A plan serves any sizes and either dtype: make it once, and run it often. */
  kr_plan* plan = NULL;
  kr_error* error = NULL;
  kr_status status =
      kr_plan_create("Exp(-g * SqDist(x,y)) * b", "x=Vi(3), y=Vj(3), b=Vj(1), g=Pm(1)", "Sum", 1, 0,
                     NULL, &plan, &error);
  if (status == KR_OK) status = kr_plan_run(plan, inputs, 4, NULL, &output, 1, NULL, &error);
  kr_plan_destroy(plan);
  if (status != KR_OK) {
    fprintf(stderr, "%s\n", kr_error_message(error));
    kr_error_free(error);
    return 1;
  }

  const double expected = row_by_plain_loop(M - 1);
  printf("Gaussian sum over %d x %d pairs: the last row is %.3f, and a plain loop gives %.3f\n", M,
         N, out[M - 1], expected);
  return fabs(out[M - 1] - expected) < 1e-5 * expected ? 0 : 1;
}
