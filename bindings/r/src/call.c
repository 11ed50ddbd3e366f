/* Options, progress, interrupts and errors of one call into the library. */
#include <R_ext/Utils.h>
#include <setjmp.h>

#include "glue.h"

/* The places in the list that call_settings() makes. */
enum { SETTINGS_OPTIONS, SETTINGS_BITS, SETTINGS_PROGRESS };

const char* text_of(SEXP string) {
  return Rf_isNull(string) ? NULL : Rf_translateCharUTF8(STRING_ELT(string, 0));
}

int64_t whole(SEXP number) { return Rf_isNull(number) ? KR_DEFAULT : (int64_t)Rf_asReal(number); }

SEXP new_string(const char* text) { return Rf_ScalarString(Rf_mkCharCE(text, CE_UTF8)); }

SEXP take_string(char* text) {
  SEXP string = new_string(text);
  kr_text_free(text);
  return string;
}

void raise_reworded(kr_error* error, const char* names) {
  if (error == NULL) return;
  const kr_status code = kr_error_status(error);
  SEXP message = PROTECT(new_string(kr_error_reword(error, KR_LANGUAGE_R, names)));
  kr_error_free(error);
  SEXP status = PROTECT(Rf_ScalarInteger(code));
  SEXP package = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("kreduce"))));
  Rf_eval(PROTECT(Rf_lang3(Rf_install("raise_status"), status, message)), package);
  UNPROTECT(5);
}

void raise_error(kr_error* error) { raise_reworded(error, NULL); }

const char* names_of(SEXP settings) {
  return text_of(Rf_getAttrib(settings, Rf_install("renamed")));
}

int precision_of(SEXP settings) { return Rf_asInteger(VECTOR_ELT(settings, SETTINGS_BITS)); }

typedef struct {
  SEXP progress;
  double done;
} progress_step;

static SEXP let_r_run(void* data) {
  const progress_step* step = data;
  R_CheckUserInterrupt();
  if (!Rf_isNull(step->progress)) {
    SEXP done = PROTECT(Rf_ScalarReal(step->done));
    Rf_eval(PROTECT(Rf_lang2(step->progress, done)), R_GlobalEnv);
    UNPROTECT(2);
  }
  return R_NilValue;
}

static void hold_jump(void* target, Rboolean jumping) {
  if (jumping) longjmp(*(jmp_buf*)target, 1);
}

/* R must not jump over the library's frames. So a jump is held here, the call is cancelled, and
 * end_call lets the jump go on: handlers see the very interrupt or error that began it. */
int32_t run_holding_jumps(library_call* call, SEXP (*body)(void*), void* data) {
  if (call->jumped) return 1;
  jmp_buf target;
  if (setjmp(target) != 0) {
    call->jumped = true;
    return 1;
  }
  R_UnwindProtect(body, data, hold_jump, &target, call->jump);
  return 0;
}

static int32_t on_progress(double done, void* data) {
  library_call* call = data;
  progress_step step = {call->progress, done};
  return run_holding_jumps(call, let_r_run, &step);
}

void begin_call(library_call* call, SEXP settings) {
  SEXP options = VECTOR_ELT(settings, SETTINGS_OPTIONS);
  SEXP names = Rf_getAttrib(options, R_NamesSymbol);
  const R_xlen_t count = XLENGTH(options);
  const char** text = (const char**)R_alloc((size_t)(2 * count), sizeof(char*));
  for (R_xlen_t at = 0; at < count; ++at) {
    text[2 * at] = Rf_translateCharUTF8(STRING_ELT(names, at));
    text[2 * at + 1] = Rf_translateCharUTF8(STRING_ELT(options, at));
  }
  *call = (library_call){.names = names_of(settings),
                         .progress = VECTOR_ELT(settings, SETTINGS_PROGRESS),
                         .jump = PROTECT(R_MakeUnwindCont())};
  kr_options_create(&call->options, &call->error);
  for (R_xlen_t at = 0; at < count && call->error == NULL; ++at) {
    kr_options_set(call->options, text[2 * at], text[2 * at + 1], &call->error);
  }
  if (call->error == NULL) kr_options_set_progress(call->options, on_progress, call, &call->error);
  if (call->error != NULL) end_call(call);
}

void end_call(library_call* call) {
  kr_options_destroy(call->options);
  if (call->jumped) {
    kr_error_free(call->error);
    R_ContinueUnwind(call->jump);
  }
  UNPROTECT(1);
  raise_reworded(call->error, call->names);
}
