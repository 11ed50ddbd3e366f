/* Named kernels. Each entry point gives a list that begins with the formula and its aliases. */
#include "glue.h"

static void take_kernel_text(SEXP result, char* formula, char* aliases, kr_error* error) {
  raise_error(error);
  SET_VECTOR_ELT(result, 0, take_string(formula));
  SET_VECTOR_ELT(result, 1, take_string(aliases));
}

SEXP kernel_formula(SEXP name, SEXP dim, SEXP scale_dim, SEXP degree) {
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"formula", "args", ""}));
  char* formula = NULL;
  char* aliases = NULL;
  kr_error* error = NULL;
  kr_kernel_formula(text_of(name), whole(dim), whole(scale_dim), whole(degree), &formula, &aliases,
                    &error);
  take_kernel_text(result, formula, aliases, error);
  UNPROTECT(1);
  return result;
}

typedef struct {
  const char** names;
  int64_t* lengths;
  int64_t count;
} named_parameters;

/* `lengths` is an integer vector with the names of the parameters. */
static named_parameters read_lengths(SEXP lengths) {
  SEXP labels = PROTECT(Rf_getAttrib(lengths, R_NamesSymbol));
  const int64_t count = XLENGTH(lengths);
  const named_parameters given = {(const char**)R_alloc((size_t)count, sizeof(char*)),
                                  (int64_t*)R_alloc((size_t)count, sizeof(int64_t)), count};
  for (int64_t at = 0; at < count; ++at) {
    given.names[at] = Rf_translateCharUTF8(STRING_ELT(labels, at));
    given.lengths[at] = INTEGER_ELT(lengths, at);
  }
  UNPROTECT(1);
  return given;
}

SEXP kernel_choose(SEXP kind, SEXP name, SEXP dim, SEXP scale_dim, SEXP degree, SEXP lengths) {
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"formula", "args", "name", ""}));
  const named_parameters given = read_lengths(lengths);
  const char* chosen = NULL;
  char* formula = NULL;
  char* aliases = NULL;
  kr_error* error = NULL;
  kr_kernel_choose(text_of(kind), text_of(name), whole(dim), whole(scale_dim), whole(degree),
                   given.names, given.lengths, given.count, &chosen, &formula, &aliases, &error);
  take_kernel_text(result, formula, aliases, error);
  SET_VECTOR_ELT(result, 2, new_string(chosen));
  UNPROTECT(1);
  return result;
}

SEXP covariance_text(SEXP covariance, SEXP kind, SEXP dim, SEXP lengths) {
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"formula", "args", ""}));
  const named_parameters given = read_lengths(lengths);
  char* formula = NULL;
  char* aliases = NULL;
  kr_error* error = NULL;
  kr_covariance_text(covariance_of(covariance), text_of(kind), whole(dim), given.names,
                     given.lengths, given.count, &formula, &aliases, &error);
  take_kernel_text(result, formula, aliases, error);
  UNPROTECT(1);
  return result;
}
