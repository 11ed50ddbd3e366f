/* C's part of the suite. check.py describes it. What it makes lasts until the program ends. */
#include <kreduce/covariance.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS = 80, NEW_POINTS = 10, DIM = 2, MOST_PARAMETERS = 8, MOST_BYTES = 1 << 16 };

static double x[POINTS][DIM], y[POINTS], new_x[NEW_POINTS][DIM];
static const int64_t x_shape[] = {POINTS, DIM}, y_shape[] = {POINTS, 1}, one[] = {1};
static const int64_t new_shape[] = {NEW_POINTS, DIM}, result_shape[] = {NEW_POINTS, 1};
static char bytes[MOST_BYTES];
static kr_error* error;

static void require(int holds, const char* fault) {
  if (holds) return;
  fprintf(stderr, "%s\n", fault);
  exit(1);
}

static void check(kr_status status) { require(status == KR_OK, kr_error_message(error)); }

static kr_buffer array(void* data, int32_t ndim, const int64_t* shape) {
  return (kr_buffer){data, KR_DEVICE_CPU, 0, ndim, KR_DTYPE_FLOAT, 64, 1, shape, NULL, 0};
}

/* Reads or writes at most `size` bytes, and gives their number. */
static int64_t transfer(const char* mode, const char* stem, const char* ending, void* data,
                        int64_t size) {
  char path[64];
  snprintf(path, sizeof path, "%s.%s", stem, ending);
  FILE* file = fopen(path, mode);
  require(file != NULL, path);
  const size_t count =
      mode[0] == 'r' ? fread(data, 1, (size_t)size, file) : fwrite(data, 1, (size_t)size, file);
  require(fclose(file) == 0 && count > 0, path);
  return (int64_t)count;
}

static kr_covariance* part(const char* name, int64_t column, double order) {
  kr_covariance* made = NULL;
  check(kr_covariance_create(name, NULL, &column, 1, KR_DEFAULT, order, &made, &error));
  return made;
}

static kr_plan* composite_kernel(void) {
  const char* given = "periodic_period";
  kr_covariance *product = NULL, *sum = NULL;
  char *formula = NULL, *aliases = NULL;
  kr_plan* kernel = NULL;
  check(kr_covariance_multiply(part("gaussian", 1, (double)KR_DEFAULT),
                               part("periodic", 1, (double)KR_DEFAULT), &product, &error));
  check(kr_covariance_add(part("matern", 0, 1.5), product, &sum, &error));
  check(kr_covariance_text(sum, "gp", DIM, &given, one, 1, &formula, &aliases, &error));
  check(kr_plan_create(formula, aliases, NULL, 1, 0, NULL, &kernel, &error));
  return kernel;
}

/* Without a kernel, it takes the default of its kind. Only a period has a start. */
static void fit(const char* ending, const char* kind, kr_plan* kernel, const char* trend) {
  const kr_buffer points = array(x, 2, x_shape), targets = array(y, 2, y_shape);
  kr_buffer parameters[MOST_PARAMETERS];
  int64_t dims[MOST_PARAMETERS], count = 0, size = MOST_BYTES;
  double period = 3;
  kr_options* options = NULL;
  kr_model* model = NULL;

  if (kernel == NULL)
    check(kr_model_kernel(kind, NULL, DIM, KR_DEFAULT, KR_DEFAULT, &kernel, &error));
  check(kr_plan_input_count(kernel, &count, &error));
  count -= 2;
  require(count <= MOST_PARAMETERS, "the kernel has too many parameters");
  for (int64_t k = 0; k < count; ++k) {
    const char* name = NULL;
    check(kr_plan_input(kernel, 2 + k, &name, NULL, &dims[k], &error));
    parameters[k] = array(strcmp(name, "periodic_period") == 0 ? &period : NULL, 1, &dims[k]);
  }
  check(kr_options_create(&options, &error));
  check(kr_options_set(options, "seed", "1", &error));
  if (trend != NULL) check(kr_options_set(options, "trend", trend, &error));
  if (strcmp(kind, "gp") == 0) {
    check(kr_gp_fit(kernel, &points, &targets, parameters, count, NULL, options, &model, NULL,
                    &error));
  } else {
    check(kr_nystrom_fit(kernel, &points, &targets, parameters, count, NULL, 40, (double)KR_DEFAULT,
                         options, &model, NULL, &error));
  }
  check(kr_model_to_bytes(model, bytes, &size, &error));
  transfer("wb", "c", ending, bytes, size);
}

static void write_all(void) {
  kr_plan* plan = NULL;
  int64_t size = MOST_BYTES;
  fit("composite", "gp", composite_kernel(), "linear");
  fit("default", "gp", NULL, NULL);
  fit("ridge", "nystrom", NULL, NULL);
  check(kr_plan_create("Exp(-g * SqDist(x, y)) * b", "x=Vi(2), y=Vj(2), b=Vj(1), g=Pm(1)", NULL, 1,
                       0, NULL, &plan, &error));
  check(kr_plan_to_bytes(plan, bytes, &size, &error));
  transfer("wb", "c", "plan", bytes, size);
}

static void predict(const char* writer, const char* ending, double* means, double* deviations) {
  const kr_buffer points = array(new_x, 2, new_shape), mean = array(means, 2, result_shape);
  const kr_buffer variance = array(deviations, 2, result_shape);
  kr_model* model = NULL;
  check(kr_model_from_bytes(bytes, transfer("rb", writer, ending, bytes, MOST_BYTES), &model,
                            &error));
  check(kr_model_predict(model, &points, &mean, deviations ? &variance : NULL, NULL, NULL, &error));
  for (int k = 0; deviations != NULL && k < NEW_POINTS; ++k) deviations[k] = sqrt(deviations[k]);
}

static void read_all(const char* writer) {
  double results[6][NEW_POINTS], g = 0.5;
  const kr_buffer inputs[] = {array(new_x, 2, new_shape), array(x, 2, x_shape),
                              array(y, 2, y_shape), array(&g, 1, one)};
  const kr_buffer sums = array(results[5], 2, result_shape);
  kr_plan* plan = NULL;
  char stem[32];
  predict(writer, "composite", results[0], results[1]);
  predict(writer, "default", results[2], results[3]);
  predict(writer, "ridge", results[4], NULL);
  check(
      kr_plan_from_bytes(bytes, transfer("rb", writer, "plan", bytes, MOST_BYTES), &plan, &error));
  check(kr_plan_run(plan, inputs, 4, NULL, &sums, 1, NULL, &error));
  snprintf(stem, sizeof stem, "c-%s", writer);
  transfer("wb", stem, "bin", results, sizeof results);
}

int main(int count, char** jobs) {
  transfer("rb", "x", "bin", x, sizeof x);
  transfer("rb", "y", "bin", y, sizeof y);
  transfer("rb", "new", "bin", new_x, sizeof new_x);
  for (int k = 1; k < count; ++k) {
    if (strcmp(jobs[k], "write") == 0) {
      write_all();
    } else {
      read_all(jobs[k]);
    }
  }
  return 0;
}
