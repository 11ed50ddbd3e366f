/* Kernels that add and multiply. Their handles last only until the formula has been written. */
#include "glue.h"

static void own_covariance(SEXP handle, kr_covariance* covariance, kr_error* error) {
  R_SetExternalPtrAddr(handle, covariance);
  raise_error(error);
}

/* `columns` count from 1. */
SEXP covariance_create(SEXP name, SEXP label, SEXP columns, SEXP scale_dim, SEXP order) {
  SEXP handle = PROTECT(new_handle(COVARIANCE));
  const int64_t count = Rf_xlength(columns);
  int64_t* numbers = (int64_t*)R_alloc((size_t)count, sizeof(int64_t));
  for (int64_t at = 0; at < count; ++at) numbers[at] = INTEGER_ELT(columns, at) - 1;
  kr_covariance* part = NULL;
  kr_error* error = NULL;
  kr_covariance_create(text_of(name), text_of(label), numbers, count, whole(scale_dim),
                       Rf_isNull(order) ? (double)KR_DEFAULT : Rf_asReal(order), &part, &error);
  own_covariance(handle, part, error);
  UNPROTECT(1);
  return handle;
}

/* For "^", `right` is the power. */
SEXP covariance_combine(SEXP symbol, SEXP left, SEXP right) {
  SEXP handle = PROTECT(new_handle(COVARIANCE));
  const char operation = text_of(symbol)[0];
  kr_covariance* result = NULL;
  kr_error* error = NULL;
  if (operation == '^') {
    kr_covariance_power(covariance_of(left), whole(right), &result, &error);
  } else if (operation == '+') {
    kr_covariance_add(covariance_of(left), covariance_of(right), &result, &error);
  } else {
    kr_covariance_multiply(covariance_of(left), covariance_of(right), &result, &error);
  }
  own_covariance(handle, result, error);
  UNPROTECT(1);
  return handle;
}

SEXP covariance_prefixes(SEXP covariance, SEXP n_parts) {
  SEXP prefixes = PROTECT(Rf_allocVector(STRSXP, whole(n_parts)));
  for (R_xlen_t at = 0; at < XLENGTH(prefixes); ++at) {
    const char* prefix = NULL;
    kr_error* error = NULL;
    kr_covariance_prefix(covariance_of(covariance), at, &prefix, &error);
    raise_error(error);
    SET_STRING_ELT(prefixes, at, Rf_mkCharCE(prefix, CE_UTF8));
  }
  UNPROTECT(1);
  return prefixes;
}

SEXP covariance_check(SEXP name, SEXP values) {
  kr_error* error = NULL;
  kr_covariance_check(text_of(name), REAL_RO(values), XLENGTH(values), &error);
  raise_error(error);
  return R_NilValue;
}

SEXP covariance_scales(SEXP x) {
  const kr_buffer points = float_buffer(x, AS_COLUMN);
  int64_t count = 0;
  kr_error* error = NULL;
  kr_covariance_scales(&points, NULL, &count, &error);
  raise_error(error);
  return Rf_ScalarInteger((int)count);
}
