/* Serialising an external pointer drops its address but keeps its protected value. That value is
 * the object's saved form, from which it is rebuilt on first use. */
#include "glue.h"

static SEXP tag_of(handle_kind kind) {
  static const char* const names[] = {"kreduce_plan", "kreduce_ranges", "kreduce_model",
                                      "kreduce_report", "kreduce_covariance"};
  return Rf_install(names[kind]);
}

static void destroy(SEXP handle) {
  SEXP tag = R_ExternalPtrTag(handle);
  void* object = R_ExternalPtrAddr(handle);
  R_ClearExternalPtr(handle);
  if (tag == tag_of(PLAN)) kr_plan_destroy(object);
  if (tag == tag_of(RANGES)) kr_ranges_destroy(object);
  if (tag == tag_of(MODEL)) kr_model_destroy(object);
  if (tag == tag_of(REPORT)) kr_report_destroy(object);
  if (tag == tag_of(COVARIANCE)) kr_covariance_destroy(object);
}

SEXP new_handle(handle_kind kind) {
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, tag_of(kind), R_NilValue));
  R_RegisterCFinalizerEx(handle, destroy, FALSE);
  UNPROTECT(1);
  return handle;
}

static void* read_plan(SEXP saved, kr_error** error) {
  kr_plan* plan = NULL;
  if (TYPEOF(saved) == RAWSXP) {
    kr_plan_from_bytes(RAW_RO(saved), XLENGTH(saved), &plan, error);
  } else {
    kr_plan_from_text(text_of(saved), &plan, error);
  }
  return plan;
}

static void* read_ranges(SEXP arrays, kr_error** error) {
  const R_xlen_t count = XLENGTH(arrays);
  kr_buffer* buffers = (kr_buffer*)R_alloc((size_t)count, sizeof(kr_buffer));
  for (R_xlen_t at = 0; at < count; ++at) buffers[at] = integer_buffer(VECTOR_ELT(arrays, at));
  kr_options* options = NULL;
  kr_ranges* ranges = NULL;
  if (kr_options_create(&options, error) == KR_OK &&
      kr_options_set(options, "index_base", "1", error) == KR_OK) {
    kr_ranges_create(buffers, count, options, &ranges, error);
  }
  kr_options_destroy(options);
  return ranges;
}

static void* read_model(SEXP bytes, kr_error** error) {
  kr_model* model = NULL;
  kr_model_from_bytes(RAW_RO(bytes), XLENGTH(bytes), &model, error);
  return model;
}

static void* object_of(SEXP handle, handle_kind kind, void* (*read)(SEXP, kr_error**)) {
  if (TYPEOF(handle) != EXTPTRSXP || R_ExternalPtrTag(handle) != tag_of(kind)) {
    Rf_error("this %s object is damaged", CHAR(PRINTNAME(tag_of(kind))));
  }
  if (R_ExternalPtrAddr(handle) == NULL) {
    R_RegisterCFinalizerEx(handle, destroy, FALSE);
    kr_error* error = NULL;
    R_SetExternalPtrAddr(handle, read(R_ExternalPtrProtected(handle), &error));
    raise_error(error);
  }
  return R_ExternalPtrAddr(handle);
}

const kr_plan* plan_of(SEXP handle) { return object_of(handle, PLAN, read_plan); }

const kr_ranges* ranges_of(SEXP handle) {
  return Rf_isNull(handle) ? NULL : object_of(handle, RANGES, read_ranges);
}

const kr_model* model_of(SEXP handle) { return object_of(handle, MODEL, read_model); }

const kr_covariance* covariance_of(SEXP handle) { return R_ExternalPtrAddr(handle); }
