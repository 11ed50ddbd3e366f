/* The call that every binding is compared with: a Gaussian product on n x n points in 3-D.
 * Usage: large_call [n [float32|float64]]. Prints the best of 5 warm times, in seconds. */
#include <kreduce/kreduce.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kRepeats = 5 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Component d of point i, both counted from 1, is the fractional part of i sqrt(seed + d). */
static kr_buffer points(const int64_t* shape, int seed, int bits) {
  void* data = malloc((size_t)(shape[0] * shape[1] * bits / 8));
  for (int64_t i = 0; data != NULL && i < shape[0]; ++i) {
    for (int64_t d = 0; d < shape[1]; ++d) {
      const double value = fmod((double)(i + 1) * sqrt((double)(seed + d + 1)), 1);
      if (bits == 32) ((float*)data)[i * shape[1] + d] = (float)value;
      if (bits == 64) ((double*)data)[i * shape[1] + d] = value;
    }
  }
  return (kr_buffer){.data = data,
                     .device_type = KR_DEVICE_CPU,
                     .ndim = 2,
                     .dtype_code = KR_DTYPE_FLOAT,
                     .dtype_bits = (uint8_t)bits,
                     .dtype_lanes = 1,
                     .shape = shape};
}

int main(int argc, char** argv) {
  const int64_t n = argc > 1 ? strtoll(argv[1], NULL, 10) : 30000;
  const char* dtype = argc > 2 ? argv[2] : "float32";
  const int bits = strcmp(dtype, "float64") == 0 ? 64 : 32;
  if (n < 1 || n > INT32_MAX || (bits == 32 && strcmp(dtype, "float32") != 0)) {
    fputs("usage: large_call [n [float32|float64]]\n", stderr);
    return 2;
  }
  const int64_t wide[] = {n, 3}, narrow[] = {n, 1};
  const kr_buffer inputs[] = {points(wide, 4, bits), points(wide, 9, bits),
                              points(narrow, 1, bits)};
  const kr_buffer output = points(narrow, 0, bits);

  kr_plan* plan = NULL;
  kr_options* options = NULL;
  kr_error* error = NULL;
  kr_status status = kr_plan_create("Exp(-SqDist(x, y)) * b", "x=Vi(3), y=Vj(3), b=Vj(1)", "Sum", 1,
                                    0, NULL, &plan, &error);
  if (status == KR_OK) status = kr_options_create(&options, &error);
  if (status == KR_OK) status = kr_options_set(options, "prune", "false", &error);
  double best = INFINITY;
  for (int repeat = 0; status == KR_OK && repeat <= kRepeats; ++repeat) {
    const double start = now();
    status = kr_plan_run(plan, inputs, 3, NULL, &output, 1, options, &error);
    if (repeat > 0) best = fmin(best, now() - start);
  }
  if (status == KR_OK) {
    printf("%.6f\n", best);
  } else {
    fprintf(stderr, "%s\n", kr_error_message(error));
  }
  kr_error_free(error);
  kr_options_destroy(options);
  kr_plan_destroy(plan);
  for (int input = 0; input < 3; ++input) free(inputs[input].data);
  free(output.data);
  return status == KR_OK ? 0 : 1;
}
