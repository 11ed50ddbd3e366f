/* Making, describing and running plans. */
#include <math.h>

#include "glue.h"

static void own_plan(SEXP handle, kr_plan* plan, kr_error* error) {
  R_SetExternalPtrAddr(handle, plan);
  raise_error(error);
  char* text = NULL;
  kr_plan_to_text(plan, &text, &error);
  raise_error(error);
  R_SetExternalPtrProtected(handle, take_string(text));
}

/* A plan with bound inputs has no text. */
static void own_bound_plan(SEXP handle, kr_plan* plan, kr_error* error) {
  R_SetExternalPtrAddr(handle, plan);
  raise_error(error);
  int64_t size = 0;
  kr_plan_to_bytes(plan, NULL, &size, &error);
  raise_error(error);
  R_SetExternalPtrProtected(handle, Rf_allocVector(RAWSXP, size));
  kr_plan_to_bytes(plan, RAW(R_ExternalPtrProtected(handle)), &size, &error);
  raise_error(error);
}

static void own_derived_plan(SEXP handle, SEXP origin, kr_plan* plan, kr_error* error) {
  const bool is_bound = TYPEOF(R_ExternalPtrProtected(origin)) == RAWSXP;
  (is_bound ? own_bound_plan : own_plan)(handle, plan, error);
}

SEXP plan_create(SEXP formula, SEXP aliases, SEXP reduction, SEXP axis, SEXP k, SEXP formula2) {
  SEXP handle = PROTECT(new_handle(PLAN));
  kr_plan* plan = NULL;
  kr_error* error = NULL;
  kr_plan_create(text_of(formula), text_of(aliases), text_of(reduction), Rf_asInteger(axis),
                 whole(k), text_of(formula2), &plan, &error);
  own_plan(handle, plan, error);
  UNPROTECT(1);
  return handle;
}

SEXP plan_derive(SEXP plan, SEXP inputs, SEXP forward) {
  SEXP handle = PROTECT(new_handle(PLAN));
  kr_plan* derivative = NULL;
  kr_error* error = NULL;
  const R_xlen_t count = XLENGTH(inputs);
  int64_t* numbers = (int64_t*)R_alloc((size_t)count, sizeof(int64_t));
  for (R_xlen_t at = 0; at < count; ++at) numbers[at] = INTEGER_RO(inputs)[at] - 1;
  if (Rf_asLogical(forward)) {
    kr_plan_jvp(plan_of(plan), numbers[0], &derivative, &error);
  } else {
    kr_plan_gradients(plan_of(plan), numbers, count, &derivative, &error);
  }
  own_derived_plan(handle, plan, derivative, error);
  UNPROTECT(1);
  return handle;
}

SEXP plan_saving(SEXP plan) {
  SEXP handle = PROTECT(new_handle(PLAN));
  kr_plan* saving = NULL;
  kr_error* error = NULL;
  kr_plan_saving(plan_of(plan), &saving, &error);
  own_derived_plan(handle, plan, saving, error);
  UNPROTECT(1);
  return handle;
}

static int64_t count_of(kr_status (*count)(const kr_plan*, int64_t*, kr_error**),
                        const kr_plan* plan) {
  int64_t value = 0;
  kr_error* error = NULL;
  count(plan, &value, &error);
  raise_error(error);
  return value;
}

typedef struct {
  const char* name;
  int32_t category;
  int64_t dim;
} variable;

static variable variable_of(const kr_plan* plan, int64_t input) {
  variable found = {0};
  kr_error* error = NULL;
  kr_plan_input(plan, input, &found.name, &found.category, &found.dim, &error);
  raise_error(error);
  return found;
}

SEXP plan_variables(SEXP plan) {
  const int64_t count = count_of(kr_plan_input_count, plan_of(plan));
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"name", "category", "dim", ""}));
  SEXP names = SET_VECTOR_ELT(result, 0, Rf_allocVector(STRSXP, count));
  SEXP categories = SET_VECTOR_ELT(result, 1, Rf_allocVector(INTSXP, count));
  SEXP dims = SET_VECTOR_ELT(result, 2, Rf_allocVector(INTSXP, count));
  for (int64_t at = 0; at < count; ++at) {
    const variable input = variable_of(plan_of(plan), at);
    SET_STRING_ELT(names, at, Rf_mkCharCE(input.name, CE_UTF8));
    INTEGER(categories)[at] = input.category;
    INTEGER(dims)[at] = (int)input.dim;
  }
  UNPROTECT(1);
  return result;
}

/* The library takes 64 bits, and 0 for NA. */
static kr_buffer saved_indices(SEXP indices) {
  kr_buffer buffer = exact_buffer(indices, AS_COLUMN);
  const int* narrow = INTEGER_RO(indices);
  int64_t* wide = (int64_t*)R_alloc((size_t)XLENGTH(indices), sizeof(int64_t));
  for (R_xlen_t at = 0; at < XLENGTH(indices); ++at) {
    wide[at] = narrow[at] == NA_INTEGER ? 0 : narrow[at];
  }
  buffer.data = wide;
  buffer.dtype_bits = 64;
  return buffer;
}

/* `numbers` says which inputs of the plan these are, unless it is NULL. */
static kr_buffer* input_buffers(const kr_plan* plan, SEXP inputs, const int64_t* numbers,
                                bool points_in_columns) {
  kr_buffer* buffers = (kr_buffer*)R_alloc((size_t)XLENGTH(inputs) + 1, sizeof(kr_buffer));
  for (R_xlen_t at = 0; at < XLENGTH(inputs); ++at) {
    SEXP input = VECTOR_ELT(inputs, at);
    const variable declared = variable_of(plan, numbers == NULL ? at : numbers[at]);
    const int32_t category = declared.category & ~KR_CATEGORY_INTEGER;
    if (category == KR_CATEGORY_INDICES) {
      buffers[at] = saved_indices(input);
      continue;
    }
    const vector_rank rank = category == KR_CATEGORY_PARAMETER ? AS_VECTOR : AS_COLUMN;
    const int ndim = Rf_length(Rf_getAttrib(input, R_DimSymbol));
    buffers[at] =
        category == declared.category ? float_buffer(input, rank) : exact_buffer(input, rank);
    if (category == KR_CATEGORY_IJ) {
      if (ndim == 2 && declared.dim == 1) add_last_axis(&buffers[at]);
    } else if (rank == AS_COLUMN && category != KR_CATEGORY_TABLE && points_in_columns &&
               ndim > 1) {
      swap_last_axes(&buffers[at]);
    }
  }
  return buffers;
}

kr_buffer* plan_inputs(const kr_plan* plan, SEXP inputs, int bits, bool points_in_columns) {
  kr_buffer* buffers = input_buffers(plan, inputs, NULL, points_in_columns);
  const int held = bits_that_hold(buffers, XLENGTH(inputs), bits);
  for (R_xlen_t at = 0; at < XLENGTH(inputs); ++at) round_to(&buffers[at], held);
  return buffers;
}

SEXP plan_bind(SEXP plan, SEXP positions, SEXP values, SEXP points_in_columns, SEXP settings) {
  const kr_plan* program = plan_of(plan);
  const R_xlen_t count = XLENGTH(values);
  int64_t* numbers = (int64_t*)R_alloc((size_t)count, sizeof(int64_t));
  for (R_xlen_t at = 0; at < count; ++at) numbers[at] = INTEGER_RO(positions)[at] - 1;
  kr_buffer* buffers =
      input_buffers(program, values, numbers, Rf_asLogical(points_in_columns) != 0);
  const int bits = bits_that_hold(buffers, count, precision_of(settings));
  for (R_xlen_t at = 0; at < count; ++at) round_to(&buffers[at], bits);
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"handle", "bits", ""}));
  SEXP handle = SET_VECTOR_ELT(result, 0, new_handle(PLAN));
  SET_VECTOR_ELT(result, 1, Rf_ScalarInteger(bits));
  kr_plan* bound = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_plan_bind(program, numbers, buffers, count, call.options, &bound, &call.error);
  R_SetExternalPtrAddr(handle, bound);
  end_call(&call);
  own_bound_plan(handle, bound, NULL);
  UNPROTECT(1);
  return result;
}

SEXP plan_bound_memory(SEXP plan) {
  int64_t host = 0, gpu = 0;
  kr_error* error = NULL;
  kr_plan_bound_memory(plan_of(plan), &host, &gpu, &error);
  raise_error(error);
  SEXP bytes = Rf_allocVector(REALSXP, 2);
  REAL(bytes)[0] = (double)host;
  REAL(bytes)[1] = (double)gpu;
  return bytes;
}

typedef struct {
  int64_t count;
  kr_buffer* buffers;
} outputs;

static outputs describe_outputs(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                                const char* names) {
  const int64_t count = count_of(kr_plan_output_count, plan);
  kr_buffer* buffers = (kr_buffer*)R_alloc((size_t)count, sizeof(kr_buffer));
  for (int64_t at = 0; at < count; ++at) {
    int32_t code = 0, bits = 0, ndim = 0;
    int64_t shape[KR_MAX_NDIM];
    kr_error* error = NULL;
    kr_plan_output(plan, inputs, n_inputs, at, &code, &bits, &ndim, shape, &error);
    raise_reworded(error, names);
    buffers[at] = describe(code, bits, ndim, shape);
  }
  return (outputs){count, buffers};
}

/* Whether a plan that is no derivative gives a row for each i. A formula may name its own axis, so
 * this asks for the shape of the result on 4 x 7 pairs. Where has one offset more than its rows. */
SEXP plan_keeps_i(SEXP plan) {
  const kr_plan* program = plan_of(plan);
  const int64_t count = count_of(kr_plan_input_count, program);
  kr_buffer* inputs = (kr_buffer*)R_alloc((size_t)count + 1, sizeof(kr_buffer));
  bool has_i = false;
  for (int64_t at = 0; at < count; ++at) {
    const variable input = variable_of(program, at);
    const int32_t category = input.category & ~KR_CATEGORY_INTEGER;
    const int64_t shape[] = {4, category == KR_CATEGORY_I ? 4 : 7, input.dim};
    has_i = has_i || category == KR_CATEGORY_I || category == KR_CATEGORY_IJ;
    const int ndim = category == KR_CATEGORY_IJ ? 3 : 2 - (category == KR_CATEGORY_PARAMETER);
    const int code = category == input.category ? KR_DTYPE_FLOAT : KR_DTYPE_INT;
    inputs[at] = describe(code, 64, ndim, shape + 3 - ndim);
  }
  const int64_t rows = describe_outputs(program, inputs, count, NULL).buffers[0].shape[0];
  return Rf_ScalarLogical(rows < 7 && (rows >= 4 || !has_i));
}

/* An index is NA where there is no term, or where the term's value is itself unknown. */
static void mark_missing(SEXP values, SEXP indices) {
  const double* value = REAL_RO(values);
  int* index = INTEGER(indices);
  for (R_xlen_t at = 0, count = XLENGTH(indices); at < count; ++at) {
    if (index[at] == 0 || isnan(value[at])) index[at] = NA_INTEGER;
  }
}

SEXP plan_run(SEXP plan, SEXP inputs, SEXP points_in_columns, SEXP ranges, SEXP settings) {
  const kr_plan* program = plan_of(plan);
  const kr_ranges* pairs = ranges_of(ranges);
  const int64_t n_inputs = XLENGTH(inputs);
  const kr_buffer* in =
      plan_inputs(program, inputs, precision_of(settings), Rf_asLogical(points_in_columns) != 0);
  if (count_of(kr_where_output_count, program) > 0) {
    return plan_list(program, in, n_inputs, pairs, settings);
  }
  const outputs out = describe_outputs(program, in, n_inputs, names_of(settings));
  SEXP results = PROTECT(Rf_allocVector(VECSXP, out.count));
  for (int64_t at = 0; at < out.count; ++at) {
    SET_VECTOR_ELT(results, at, new_result(&out.buffers[at]));
  }
  library_call call;
  begin_call(&call, settings);
  kr_plan_run(program, in, n_inputs, pairs, out.buffers, out.count, call.options, &call.error);
  end_call(&call);
  for (int64_t at = 0; at < out.count; ++at) {
    finish_result(VECTOR_ELT(results, at), &out.buffers[at]);
  }
  if (out.count == 2 && TYPEOF(VECTOR_ELT(results, 1)) == INTSXP) {
    mark_missing(VECTOR_ELT(results, 0), VECTOR_ELT(results, 1));
  }
  UNPROTECT(1);
  return out.count == 1 ? VECTOR_ELT(results, 0) : results;
}

SEXP plan_memory(SEXP plan, SEXP inputs, SEXP ranges, SEXP settings) {
  const kr_plan* program = plan_of(plan);
  const kr_ranges* pairs = ranges_of(ranges);
  const int64_t n_inputs = XLENGTH(inputs);
  kr_buffer* in = input_buffers(program, inputs, NULL, false);
  const int bits = bits_that_hold(in, n_inputs, precision_of(settings));
  for (int64_t at = 0; at < n_inputs; ++at) {
    if (in[at].dtype_code == KR_DTYPE_FLOAT) in[at].dtype_bits = (uint8_t)bits; /* none is read */
  }
  const outputs out = describe_outputs(program, in, n_inputs, NULL);
  int64_t bytes = 0;
  library_call call;
  begin_call(&call, settings);
  kr_plan_memory(program, in, n_inputs, pairs, out.buffers, out.count, call.options, &bytes,
                 &call.error);
  end_call(&call);
  return Rf_ScalarReal((double)bytes);
}

SEXP plan_compile(SEXP plan, SEXP settings) {
  const kr_plan* program = plan_of(plan);
  const int bits = precision_of(settings);
  library_call call;
  begin_call(&call, settings);
  kr_plan_compile(program, bits, call.options, &call.error);
  end_call(&call);
  return R_NilValue;
}

SEXP plan_explain(SEXP plan, SEXP part, SEXP settings) {
  const kr_plan* program = plan_of(plan);
  const char* which = text_of(part);
  const int bits = precision_of(settings);
  char* text = NULL;
  library_call call;
  begin_call(&call, settings);
  kr_plan_explain(program, which, bits, call.options, &text, &call.error);
  if (call.jumped) kr_text_free(text);
  end_call(&call);
  return take_string(text);
}
