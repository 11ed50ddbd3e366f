/* Plans and models as the bytes that every language reads. */
#include "glue.h"

SEXP plan_bytes(SEXP plan) {
  int64_t size = 0;
  kr_error* error = NULL;
  kr_plan_to_bytes(plan_of(plan), NULL, &size, &error);
  raise_error(error);
  SEXP bytes = PROTECT(Rf_allocVector(RAWSXP, size));
  kr_plan_to_bytes(plan_of(plan), RAW(bytes), &size, &error);
  raise_error(error);
  UNPROTECT(1);
  return bytes;
}

SEXP model_bytes(SEXP model) {
  model_of(model);
  return R_ExternalPtrProtected(model);
}

/* `saved` is a string, or bytes. */
SEXP plan_read(SEXP saved) {
  SEXP handle = PROTECT(new_handle(PLAN));
  R_SetExternalPtrProtected(handle, saved);
  plan_of(handle);
  UNPROTECT(1);
  return handle;
}

SEXP model_read(SEXP bytes) {
  SEXP handle = PROTECT(new_handle(MODEL));
  R_SetExternalPtrProtected(handle, bytes);
  model_of(handle);
  UNPROTECT(1);
  return handle;
}

SEXP model_describe(SEXP model) {
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"kind", "text", ""}));
  const char* kind = NULL;
  const kr_plan* kernel = NULL;
  char* text = NULL;
  kr_error* error = NULL;
  kr_model_describe(model_of(model), &kind, &kernel, NULL, &error);
  raise_error(error);
  kr_plan_to_text(kernel, &text, &error);
  raise_error(error);
  SET_VECTOR_ELT(result, 1, take_string(text));
  SET_VECTOR_ELT(result, 0, new_string(kind));
  UNPROTECT(1);
  return result;
}

/* Gives the bits of each input at `positions` that is bound as floats, and 0 for an integer. */
SEXP plan_bound_bits(SEXP bound, SEXP positions) {
  SEXP bits = PROTECT(Rf_allocVector(INTSXP, XLENGTH(positions)));
  for (R_xlen_t at = 0; at < XLENGTH(positions); ++at) {
    kr_buffer value;
    kr_error* error = NULL;
    kr_plan_bound_input(plan_of(bound), INTEGER_ELT(positions, at) - 1, &value, &error);
    raise_error(error);
    const bool is_float = value.dtype_code == KR_DTYPE_FLOAT || value.dtype_code == KR_DTYPE_BFLOAT;
    INTEGER(bits)[at] = is_float ? value.dtype_bits : 0;
  }
  UNPROTECT(1);
  return bits;
}

/* Binds to `plan` what `bound` has at `positions`. */
SEXP plan_bind_like(SEXP plan, SEXP bound, SEXP positions) {
  const R_xlen_t count = XLENGTH(positions);
  int64_t* numbers = (int64_t*)R_alloc((size_t)count, sizeof(int64_t));
  kr_buffer* values = (kr_buffer*)R_alloc((size_t)count, sizeof(kr_buffer));
  kr_error* error = NULL;
  for (R_xlen_t at = 0; at < count; ++at) {
    numbers[at] = INTEGER_ELT(positions, at) - 1;
    kr_plan_bound_input(plan_of(bound), numbers[at], &values[at], &error);
    raise_error(error);
  }
  SEXP handle = PROTECT(new_handle(PLAN));
  kr_plan* twin = NULL;
  kr_plan_bind(plan_of(plan), numbers, values, count, NULL, &twin, &error);
  R_SetExternalPtrAddr(handle, twin);
  raise_error(error);
  R_SetExternalPtrProtected(handle, plan_bytes(handle));
  UNPROTECT(1);
  return handle;
}
