/* Hands the graph of a lazy tensor to the library's expression builder. */
#include <kreduce/expression.h>

#include "glue.h"

typedef struct {
  int kind;
  int width;
  double number;
  const char* formula;
  int n_operands;
  const int* places; /* of the operands in the graph, from 1 */
  const char** names;
  int64_t* operands;
  int64_t id; /* the library's number for this node */
} graph_node;

/* Reads all that is needed from R, which may jump, before there is an expression to leak. */
static graph_node read_node(SEXP graph, R_xlen_t at) {
  SEXP operands = VECTOR_ELT(VECTOR_ELT(graph, GRAPH_OPERANDS), at);
  SEXP names = Rf_getAttrib(operands, R_NamesSymbol);
  const int count = Rf_length(names);
  const int kind = INTEGER_ELT(VECTOR_ELT(graph, GRAPH_KINDS), at);
  const graph_node node = {
      .kind = kind,
      .width = INTEGER_ELT(VECTOR_ELT(graph, GRAPH_WIDTHS), at),
      .number = kind == NODE_NUMBER ? REAL_ELT(VECTOR_ELT(graph, GRAPH_NUMBERS), at) : 0,
      .formula = Rf_translateCharUTF8(STRING_ELT(VECTOR_ELT(graph, GRAPH_FORMULAS), at)),
      .n_operands = count,
      .places = count > 0 ? INTEGER_RO(operands) : NULL,
      .names = (const char**)R_alloc((size_t)count, sizeof(char*)),
      .operands = (int64_t*)R_alloc((size_t)count, sizeof(int64_t))};
  for (int k = 0; k < count; ++k) node.names[k] = Rf_translateCharUTF8(STRING_ELT(names, k));
  return node;
}

static void add_node(kr_expression* expression, graph_node* nodes, R_xlen_t at, kr_error** error) {
  graph_node* node = &nodes[at];
  if (node->kind == NODE_FORMULA) {
    for (int k = 0; k < node->n_operands; ++k) node->operands[k] = nodes[node->places[k] - 1].id;
    kr_expression_formula(expression, node->formula, node->names, node->operands, node->n_operands,
                          &node->id, error);
  } else if (node->kind == NODE_INDEX_I || node->kind == NODE_INDEX_J) {
    const char* name = node->kind == NODE_INDEX_I ? "IndexI" : "IndexJ";
    kr_expression_apply(expression, name, NULL, 0, &node->id, error);
  } else if (node->kind == NODE_NUMBER) {
    kr_expression_constant(expression, node->number, &node->id, error);
  } else {
    kr_expression_variable(expression, NULL, node->kind, node->width, &node->id, error);
  }
}

SEXP graph_text(SEXP graph) {
  const R_xlen_t count = XLENGTH(VECTOR_ELT(graph, GRAPH_KINDS));
  graph_node* nodes = (graph_node*)R_alloc((size_t)count, sizeof(graph_node));
  for (R_xlen_t at = 0; at < count; ++at) nodes[at] = read_node(graph, at);
  const int* roots = INTEGER_RO(VECTOR_ELT(graph, GRAPH_ROOTS));
  const bool has_weight = XLENGTH(VECTOR_ELT(graph, GRAPH_ROOTS)) > 1;
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"formula", "aliases", "weight", ""}));

  kr_expression* expression = NULL;
  kr_error* error = NULL;
  kr_expression_create(&expression, &error);
  for (R_xlen_t at = 0; at < count && error == NULL; ++at) add_node(expression, nodes, at, &error);
  const int64_t term = nodes[roots[0] - 1].id;
  const int64_t weight = has_weight ? nodes[roots[1] - 1].id : KR_NO_NODE;
  char* texts[3] = {NULL};
  if (error == NULL) {
    kr_expression_text(expression, term, weight, &texts[0], &texts[1], &texts[2], &error);
  }
  kr_expression_destroy(expression);
  raise_error(error);

  for (int k = 0; k < 3; ++k) {
    if (texts[k] != NULL) SET_VECTOR_ELT(result, k, take_string(texts[k]));
  }
  UNPROTECT(1);
  return result;
}
