/* What concerns the whole process: versions, lists, settings, caches and diagnostics. */
#include "glue.h"

SEXP abi_versions(void) {
  SEXP versions = Rf_mkNamed(INTSXP, (const char*[]){"package", "library", ""});
  INTEGER(versions)[0] = KR_ABI_VERSION;
  INTEGER(versions)[1] = kr_abi_version();
  return versions;
}

SEXP list_names(SEXP kind) {
  int64_t count = 0;
  kr_error* error = NULL;
  kr_list_count(text_of(kind), &count, &error);
  raise_error(error);
  SEXP descriptions = PROTECT(Rf_allocVector(STRSXP, count));
  SEXP names = PROTECT(Rf_allocVector(STRSXP, count));
  for (int64_t at = 0; at < count; ++at) {
    const char* name = NULL;
    const char* description = NULL;
    kr_list_entry(text_of(kind), at, &name, &description, &error);
    raise_error(error);
    SET_STRING_ELT(names, at, Rf_mkCharCE(name, CE_UTF8));
    SET_STRING_ELT(descriptions, at, Rf_mkCharCE(description, CE_UTF8));
  }
  Rf_setAttrib(descriptions, R_NamesSymbol, names);
  UNPROTECT(2);
  return descriptions;
}

/* Settings hold paths, which the system takes in the native encoding. */
SEXP setting_get(SEXP name) {
  char* value = NULL;
  kr_error* error = NULL;
  kr_setting_get(text_of(name), &value, &error);
  raise_error(error);
  SEXP string = Rf_mkString(value);
  kr_text_free(value);
  return string;
}

SEXP setting_set(SEXP name, SEXP value) {
  kr_error* error = NULL;
  kr_setting_set(text_of(name), Rf_isNull(value) ? NULL : Rf_translateChar(STRING_ELT(value, 0)),
                 &error);
  raise_error(error);
  return R_NilValue;
}

SEXP statistic(SEXP name) {
  int64_t value = 0;
  kr_error* error = NULL;
  kr_statistic(text_of(name), &value, &error);
  raise_error(error);
  return Rf_ScalarReal((double)value);
}

SEXP gpu_count(void) {
  int64_t count = 0;
  kr_error* error = NULL;
  kr_device_count(KR_DEVICE_CUDA, &count, &error);
  raise_error(error);
  return Rf_ScalarInteger((int)count);
}

static SEXP perform(kr_status (*action)(kr_error**)) {
  kr_error* error = NULL;
  action(&error);
  raise_error(error);
  return R_NilValue;
}

SEXP cache_clear(void) { return perform(kr_cache_clear); }

SEXP release_memory(void) { return perform(kr_release_memory); }

SEXP diagnostics(void) {
  char* text = NULL;
  kr_error* error = NULL;
  kr_diagnostics(&text, &error);
  raise_error(error);
  return take_string(text);
}
