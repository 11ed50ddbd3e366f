/* Linear solves and fitted models. Each entry point gives a list whose first item is the report. */
#include <string.h>

#include "glue.h"

/* The list of results. Its first item holds the library's report until that is read. */
static SEXP new_results(const char** names) {
  SEXP results = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(results, 0, new_handle(REPORT));
  UNPROTECT(1);
  return results;
}

static void end_solver_call(library_call* call, SEXP results, kr_report* report) {
  R_SetExternalPtrAddr(VECTOR_ELT(results, 0), report);
  end_call(call);
  SEXP read = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"values", "message", ""}));
  SEXP names = PROTECT(
      Rf_getAttrib(PROTECT(list_names(PROTECT(Rf_mkString("report_values")))), R_NamesSymbol));
  SEXP values = SET_VECTOR_ELT(read, 0, Rf_allocVector(REALSXP, XLENGTH(names)));
  Rf_setAttrib(values, R_NamesSymbol, names);
  for (R_xlen_t at = 0; at < XLENGTH(names); ++at) {
    kr_error* error = NULL;
    kr_report_value(report, CHAR(STRING_ELT(names, at)), &REAL(values)[at], &error);
    raise_error(error);
  }
  SET_VECTOR_ELT(read, 1, new_string(kr_report_message(report)));
  SET_VECTOR_ELT(results, 0, read);
  UNPROTECT(4);
}

static kr_buffer shaped_like(const kr_buffer* model) {
  return describe(model->dtype_code, model->dtype_bits, model->ndim, model->shape);
}

/* What a solve and its derivative share. Every buffer has the precision of the inputs. */
typedef struct {
  const kr_plan* plan;
  const kr_ranges* ranges;
  const kr_buffer* inputs;
  const kr_buffer* alpha;
  int64_t n_inputs, unknown;
  int bits;
} linear_system;

static linear_system read_system(SEXP plan, SEXP inputs, SEXP unknown, SEXP alpha, SEXP ranges,
                                 SEXP settings) {
  linear_system given = {.plan = plan_of(plan),
                         .ranges = ranges_of(ranges),
                         .n_inputs = XLENGTH(inputs),
                         .unknown = Rf_asInteger(unknown) - 1};
  given.inputs = plan_inputs(given.plan, inputs, precision_of(settings), false);
  given.bits = given.inputs[given.unknown].dtype_bits;
  given.alpha = optional_floats(alpha, given.bits, AS_VECTOR);
  return given;
}

SEXP solve_system(SEXP plan, SEXP inputs, SEXP unknown, SEXP alpha, SEXP start, SEXP ranges,
                  SEXP settings) {
  const linear_system given = read_system(plan, inputs, unknown, alpha, ranges, settings);
  const kr_buffer* guess = optional_floats(start, given.bits, AS_COLUMN);
  SEXP results = PROTECT(new_results((const char*[]){"report", "solution", ""}));
  kr_buffer solution = shaped_like(&given.inputs[given.unknown]);
  SET_VECTOR_ELT(results, 1, new_result(&solution));
  kr_report* report = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_solve(given.plan, given.inputs, given.n_inputs, given.unknown, given.alpha, guess,
           given.ranges, &solution, call.options, &report, &call.error);
  end_solver_call(&call, results, report);
  finish_result(VECTOR_ELT(results, 1), &solution);
  UNPROTECT(1);
  return results;
}

/* Gives the gradient in alpha, and then those in the inputs at `positions`, counted from 1. */
SEXP solve_gradients(SEXP plan, SEXP inputs, SEXP unknown, SEXP alpha, SEXP solution,
                     SEXP cotangent, SEXP positions, SEXP ranges, SEXP settings) {
  const linear_system given = read_system(plan, inputs, unknown, alpha, ranges, settings);
  const kr_buffer* solved = optional_floats(solution, given.bits, AS_COLUMN);
  const kr_buffer* weights = optional_floats(cotangent, given.bits, AS_COLUMN);
  const int64_t count = 1 + XLENGTH(positions);
  SEXP results = PROTECT(new_results((const char*[]){"report", "gradients", ""}));
  SEXP gradients = SET_VECTOR_ELT(results, 1, Rf_allocVector(VECSXP, count));
  int64_t* wanted = (int64_t*)R_alloc((size_t)count, sizeof(int64_t));
  kr_buffer* out = (kr_buffer*)R_alloc((size_t)count, sizeof(kr_buffer));
  for (int64_t at = 0; at < count; ++at) {
    wanted[at] = at == 0 ? KR_INPUT_ALPHA : INTEGER_ELT(positions, at - 1) - 1;
    out[at] = shaped_like(at == 0 ? given.alpha : &given.inputs[wanted[at]]);
    SET_VECTOR_ELT(gradients, at, new_result(&out[at]));
  }
  kr_report* report = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_solve_vjp(given.plan, given.inputs, given.n_inputs, given.unknown, given.alpha, given.ranges,
               solved, weights, wanted, out, count, call.options, &report, &call.error);
  end_solver_call(&call, results, report);
  for (int64_t at = 0; at < count; ++at) finish_result(VECTOR_ELT(gradients, at), &out[at]);
  UNPROTECT(1);
  return results;
}

typedef struct {
  const kr_plan* kernel;
  kr_buffer x, y;
  kr_buffer* parameters;
  int64_t n_parameters;
} regression;

/* A parameter that is NULL has no data, so that the library chooses it. Only the points are ever
 * rounded to float32. */
static regression read_regression(SEXP plan, SEXP x, SEXP y, SEXP parameters, SEXP settings) {
  const int64_t count = XLENGTH(parameters);
  regression problem = {.kernel = plan_of(plan),
                        .x = float_buffer(x, AS_COLUMN),
                        .y = float_buffer(y, AS_COLUMN),
                        .parameters = (kr_buffer*)R_alloc((size_t)count, sizeof(kr_buffer)),
                        .n_parameters = count};
  round_to(&problem.x, bits_that_hold(&problem.x, 1, precision_of(settings)));
  for (int64_t at = 0; at < count; ++at) {
    SEXP value = VECTOR_ELT(parameters, at);
    int64_t dim = 0;
    kr_error* error = NULL;
    kr_plan_input(problem.kernel, 2 + at, NULL, NULL, &dim, &error);
    raise_error(error);
    problem.parameters[at] =
        Rf_isNull(value) ? describe(KR_DTYPE_FLOAT, 64, 1, &dim) : float_buffer(value, AS_VECTOR);
  }
  return problem;
}

SEXP gp_likelihood(SEXP plan, SEXP x, SEXP y, SEXP parameters, SEXP noise, SEXP with_gradient,
                   SEXP settings) {
  const regression problem = read_regression(plan, x, y, parameters, settings);
  const kr_buffer variance = float_buffer(noise, AS_VECTOR);
  const int64_t count = Rf_asLogical(with_gradient) ? problem.n_parameters + 1 : 0;
  SEXP results = PROTECT(new_results((const char*[]){"report", "value", "gradient", ""}));
  double* value = REAL(SET_VECTOR_ELT(results, 1, Rf_allocVector(REALSXP, 1)));
  SEXP gradient = SET_VECTOR_ELT(results, 2, Rf_allocVector(VECSXP, count));
  kr_buffer* gradients = count == 0 ? NULL : (kr_buffer*)R_alloc((size_t)count, sizeof(kr_buffer));
  for (int64_t at = 0; at < count; ++at) {
    gradients[at] = shaped_like(at < problem.n_parameters ? &problem.parameters[at] : &variance);
    SET_VECTOR_ELT(gradient, at, new_result(&gradients[at]));
  }
  kr_report* report = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_gp_likelihood(problem.kernel, &problem.x, &problem.y, problem.parameters, problem.n_parameters,
                   &variance, value, gradients, call.options, &report, &call.error);
  end_solver_call(&call, results, report);
  UNPROTECT(1);
  return results;
}

static SEXP new_fit_results(void) {
  SEXP results = PROTECT(new_results((const char*[]){"report", "handle", ""}));
  SET_VECTOR_ELT(results, 1, new_handle(MODEL));
  UNPROTECT(1);
  return results;
}

static void end_fit_call(library_call* call, SEXP results, kr_model* model, kr_report* report) {
  SEXP handle = VECTOR_ELT(results, 1);
  R_SetExternalPtrAddr(handle, model);
  end_solver_call(call, results, report);
  int64_t size = 0;
  kr_error* error = NULL;
  kr_model_to_bytes(model, NULL, &size, &error);
  raise_error(error);
  R_SetExternalPtrProtected(handle, Rf_allocVector(RAWSXP, size));
  kr_model_to_bytes(model, RAW(R_ExternalPtrProtected(handle)), &size, &error);
  raise_error(error);
}

SEXP gp_fit(SEXP plan, SEXP x, SEXP y, SEXP parameters, SEXP noise, SEXP settings) {
  const regression problem = read_regression(plan, x, y, parameters, settings);
  const kr_buffer* variance = optional_floats(noise, 64, AS_VECTOR);
  SEXP results = PROTECT(new_fit_results());
  kr_model* model = NULL;
  kr_report* report = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_gp_fit(problem.kernel, &problem.x, &problem.y, problem.parameters, problem.n_parameters,
            variance, call.options, &model, &report, &call.error);
  end_fit_call(&call, results, model, report);
  UNPROTECT(1);
  return results;
}

SEXP nystrom_fit(SEXP plan, SEXP x, SEXP y, SEXP weights, SEXP parameters, SEXP centers,
                 SEXP n_centers, SEXP penalty, SEXP settings) {
  const regression problem = read_regression(plan, x, y, parameters, settings);
  const kr_buffer* given = optional_floats(centers, 64, AS_COLUMN);
  const kr_buffer* shares = optional_floats(weights, 64, AS_VECTOR);
  const int64_t count = whole(n_centers);
  const double ridge = Rf_isNull(penalty) ? (double)KR_DEFAULT : Rf_asReal(penalty);
  SEXP results = PROTECT(new_fit_results());
  kr_model* model = NULL;
  kr_report* report = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_nystrom_fit_weighted(problem.kernel, &problem.x, &problem.y, shares, problem.parameters,
                          problem.n_parameters, given, count, ridge, call.options, &model, &report,
                          &call.error);
  end_fit_call(&call, results, model, report);
  UNPROTECT(1);
  return results;
}

static kr_buffer weights_of(const kr_model* model) {
  for (int64_t at = 0;; ++at) {
    const char* name = NULL;
    kr_buffer array;
    kr_error* error = NULL;
    kr_model_array(model, at, &name, &array, &error);
    raise_error(error);
    if (strcmp(name, "weights") == 0) return array;
  }
}

/* `spread` is "none", "variance" or "covariance". */
SEXP model_predict(SEXP model, SEXP x, SEXP spread, SEXP settings) {
  const kr_model* fitted = model_of(model);
  const kr_buffer weights = weights_of(fitted), points = float_buffer(x, AS_COLUMN);
  const int64_t shape[] = {points.shape[0], points.shape[0], weights.shape[1]};
  const bool is_joint = strcmp(text_of(spread), "covariance") == 0;
  const int count = strcmp(text_of(spread), "none") == 0 ? 1 : 2;
  SEXP results = PROTECT(new_results((const char*[]){"report", "mean", "spread", ""}));
  kr_buffer out[2];
  for (int at = 0; at < count; ++at) {
    const int ndim = at == 1 && is_joint ? 3 : 2;
    out[at] = describe(KR_DTYPE_FLOAT, weights.dtype_bits, ndim, shape + 3 - ndim);
    SET_VECTOR_ELT(results, 1 + at, new_result(&out[at]));
  }
  kr_report* report = NULL;
  library_call call;
  begin_call(&call, settings);
  (is_joint ? kr_model_covariance : kr_model_predict)(
      fitted, &points, &out[0], count == 2 ? &out[1] : NULL, call.options, &report, &call.error);
  end_solver_call(&call, results, report);
  for (int at = 0; at < count; ++at) finish_result(VECTOR_ELT(results, 1 + at), &out[at]);
  UNPROTECT(1);
  return results;
}

SEXP model_sample(SEXP model, SEXP x, SEXP count, SEXP settings) {
  const kr_model* fitted = model_of(model);
  const kr_buffer weights = weights_of(fitted), points = float_buffer(x, AS_COLUMN);
  const int64_t shape[] = {points.shape[0], weights.shape[1], whole(count)};
  SEXP results = PROTECT(new_results((const char*[]){"report", "samples", ""}));
  kr_buffer samples = describe(KR_DTYPE_FLOAT, weights.dtype_bits, 3, shape);
  SET_VECTOR_ELT(results, 1, new_result(&samples));
  kr_report* report = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_model_sample(fitted, &points, &samples, call.options, &report, &call.error);
  end_solver_call(&call, results, report);
  finish_result(VECTOR_ELT(results, 1), &samples);
  UNPROTECT(1);
  return results;
}

SEXP model_arrays(SEXP model) {
  int64_t count = 0;
  kr_error* error = NULL;
  kr_model_describe(model_of(model), NULL, NULL, &count, &error);
  raise_error(error);
  SEXP arrays = PROTECT(Rf_allocVector(VECSXP, count));
  SEXP names = PROTECT(Rf_allocVector(STRSXP, count));
  for (int64_t at = 0; at < count; ++at) {
    const char* name = NULL;
    kr_buffer array;
    kr_model_array(model_of(model), at, &name, &array, &error);
    raise_error(error);
    SET_STRING_ELT(names, at, Rf_mkCharCE(name, CE_UTF8));
    SET_VECTOR_ELT(arrays, at, copy_array(&array));
  }
  Rf_setAttrib(arrays, R_NamesSymbol, names);
  UNPROTECT(2);
  return arrays;
}

SEXP model_estimate(SEXP model, SEXP name) {
  kr_buffer estimate;
  kr_error* error = NULL;
  kr_model_estimate(model_of(model), text_of(name), &estimate, &error);
  raise_error(error);
  return copy_array(&estimate);
}
