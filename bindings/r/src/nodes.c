/* Makes the nodes of lazy tensors, which R/tensor.R describes. A small expression would spend most
 * of its time on this in R. */
#include <ctype.h>
#include <kreduce/expression.h>
#include <string.h>

#include "glue.h"

SEXP node_field(SEXP node, const char* name) { return Rf_eval(Rf_install(name), node); }

static SEXP optional_field(SEXP node, const char* name) {
  SEXP symbol = Rf_install(name);
  return R_existsVarInFrame(node, symbol) ? Rf_eval(symbol, node) : R_NilValue;
}

bool node_flag(SEXP node, const char* name) {
  return Rf_asLogical(optional_field(node, name)) == TRUE;
}

bool node_is(SEXP node, const char* kind) {
  return strcmp(CHAR(STRING_ELT(node_field(node, "kind"), 0)), kind) == 0;
}

static void set_field(SEXP node, const char* name, SEXP value) {
  PROTECT(value);
  Rf_defineVar(Rf_install(name), value, node);
  UNPROTECT(1);
}

static SEXP slot_of(SEXP tensor, const char* name) {
  return Rf_getAttrib(tensor, Rf_install(name));
}

/* A copy of the tensor `blank`, whose node has these fields. */
SEXP tensor_create(SEXP blank, SEXP fields) {
  SEXP tensor = PROTECT(Rf_shallow_duplicate(blank));
  SEXP node = PROTECT(R_NewEnv(R_EmptyEnv, FALSE, 0));
  SEXP names = PROTECT(Rf_getAttrib(fields, R_NamesSymbol));
  for (R_xlen_t at = 0; at < XLENGTH(fields); ++at) {
    Rf_defineVar(Rf_installChar(STRING_ELT(names, at)), VECTOR_ELT(fields, at), node);
  }
  Rf_setAttrib(tensor, Rf_install("node"), node);
  UNPROTECT(3);
  return tensor;
}

/* Takes the node's rows or columns as *size, and says whether they agree with it. */
static bool take_size(SEXP node, const char* name, int* size) {
  const int own = Rf_asInteger(node_field(node, name));
  if (*size == NA_INTEGER) *size = own;
  return own == NA_INTEGER || own == *size;
}

/* Whether these are real tensors like `blank`, with nothing that R must check or reconcile. */
SEXP tensors_are_plain(SEXP blank, SEXP operands) {
  const int format = Rf_asInteger(slot_of(blank, "format"));
  int rows = NA_INTEGER, columns = NA_INTEGER;
  for (R_xlen_t at = 0; at < XLENGTH(operands); ++at) {
    SEXP tensor = VECTOR_ELT(operands, at);
    if (!Rf_isS4(tensor) || !Rf_inherits(tensor, "kreduce_tensor") ||
        Rf_asInteger(slot_of(tensor, "format")) != format ||
        Rf_length(slot_of(tensor, "options")) > 0) {
      return Rf_ScalarLogical(FALSE);
    }
    SEXP node = slot_of(tensor, "node");
    if (Rf_length(node_field(node, "batch")) > 0 || Rf_length(optional_field(node, "labels")) > 0 ||
        node_flag(node, "complex") || !take_size(node, "rows", &rows) ||
        !take_size(node, "columns", &columns)) {
      return Rf_ScalarLogical(FALSE);
    }
  }
  return Rf_ScalarLogical(TRUE);
}

/* Whether the call at `text`, whose name has `length` letters, makes no NaN from finite numbers. */
static bool is_total(const char* text, size_t length) {
  static const char* const total[] = {"Abs",     "Ceil",    "Concat",  "Extract", "Floor", "Max",
                                      "Maximum", "Min",     "Minimum", "Norm2",   "ReLU",  "Select",
                                      "SqDist",  "SqNorm2", "Square",  "Sum"};
  for (size_t at = 0; at < sizeof total / sizeof *total; ++at) {
    if (strlen(total[at]) == length && strncmp(text, total[at], length) == 0) return true;
  }
  static const char power[] = "Powf(a, ";
  if (strncmp(text, power, sizeof power - 1) != 0) return false;
  const char* exponent = text + sizeof power - 1;
  const size_t digits = strspn(exponent, "0123456789");
  return digits > 0 && exponent[digits] == ')';
}

static bool may_make_nan(const char* formula) {
  if (strchr(formula, '/') != NULL || strstr(formula, "**") != NULL) return true;
  for (const char* at = formula; *at != '\0';) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_') ++length;
    const bool is_call = length > 0 && at[length + strspn(at + length, " \t\r\n")] == '(';
    if (is_call && !is_total(at, length)) return true;
    at += length > 0 ? length : 1;
  }
  return false;
}

/* The library checks each operation as it is written, and gives its width. Whether the rows of a
 * table are whole shows only in the whole graph, so here they are taken to be. */
static int formula_width(const char* formula, SEXP nodes) {
  const int count = Rf_length(nodes);
  SEXP labels = Rf_getAttrib(nodes, R_NamesSymbol);
  const char** names = (const char**)R_alloc((size_t)count, sizeof(char*));
  int64_t* widths = (int64_t*)R_alloc(2 * (size_t)count + 1, sizeof(int64_t));
  int64_t* operands = widths + count;
  bool* is_table = (bool*)R_alloc((size_t)count, sizeof(bool));
  int32_t other = KR_CATEGORY_PARAMETER;
  for (int at = 0; at < count; ++at) {
    names[at] = Rf_translateCharUTF8(STRING_ELT(labels, at));
    widths[at] = Rf_asInteger(node_field(VECTOR_ELT(nodes, at), "width"));
    is_table[at] = node_is(VECTOR_ELT(nodes, at), "Table");
    if (is_table[at]) other = KR_CATEGORY_PARAMETER + KR_CATEGORY_INTEGER;
  }
  kr_expression* expression = NULL;
  kr_error* error = NULL;
  kr_expression_create(&expression, &error);
  for (int at = 0; at < count && error == NULL; ++at) {
    kr_expression_variable(expression, NULL, is_table[at] ? KR_CATEGORY_TABLE : other, widths[at],
                           &operands[at], &error);
  }
  int64_t node = KR_NO_NODE, width = 0;
  if (error == NULL &&
      kr_expression_formula(expression, formula, names, operands, count, &node, &error) == KR_OK) {
    kr_expression_dim(expression, node, &width, &error);
  }
  kr_expression_destroy(expression);
  raise_error(error);
  return (int)width;
}

/* Applies a formula to tensors whose sizes agree. The node also gets `fields`. */
SEXP tensor_combine(SEXP blank, SEXP formula, SEXP operands, SEXP fields) {
  SEXP tensor = PROTECT(tensor_create(blank, fields));
  SEXP result = PROTECT(slot_of(tensor, "node"));
  SEXP nodes = PROTECT(Rf_shallow_duplicate(operands));
  int rows = NA_INTEGER, columns = NA_INTEGER;
  bool has_na = may_make_nan(text_of(formula)), integer = false, indexed = false;
  for (R_xlen_t at = 0; at < XLENGTH(operands); ++at) {
    SEXP node = SET_VECTOR_ELT(nodes, at, slot_of(VECTOR_ELT(operands, at), "node"));
    take_size(node, "rows", &rows);
    take_size(node, "columns", &columns);
    has_na = has_na || node_flag(node, "has_na");
    integer = integer || node_flag(node, "integer");
    indexed = indexed || node_flag(node, "indexed");
  }
  set_field(result, "formula", formula);
  set_field(result, "operands", nodes);
  set_field(result, "width", Rf_ScalarInteger(formula_width(text_of(formula), nodes)));
  set_field(result, "rows", Rf_ScalarInteger(rows));
  set_field(result, "columns", Rf_ScalarInteger(columns));
  set_field(result, "has_na", Rf_ScalarLogical(has_na));
  if (integer) set_field(result, "integer", Rf_ScalarLogical(TRUE));
  if (indexed) set_field(result, "indexed", Rf_ScalarLogical(TRUE));
  UNPROTECT(3);
  return tensor;
}
