/* Lists the nodes of a lazy tensor's graph, which R/tensor.R describes. It does not recurse, as a
 * loop in R can build a deep graph. */
#include "glue.h"

/* A node, and whether it is seen with i and j exchanged. */
typedef struct {
  SEXP node;
  bool flipped;
} step;

typedef struct {
  step* steps;
  int count;
  int room;
} step_list;

/* The steps so far, and a hash table of their places from 1. It has twice their room. */
typedef struct {
  step_list sorted;
  int* places;
} sorted_graph;

static SEXP operands_of(SEXP node) {
  return node_is(node, "formula") ? node_field(node, "operands") : R_NilValue;
}

/* What follows neither index is the same either way, and so stays one node. */
static step visit(SEXP node, bool flipped) {
  while (node_is(node, "transpose")) {
    node = VECTOR_ELT(node_field(node, "operands"), 0);
    flipped = !flipped;
  }
  return (step){node, flipped && (Rf_asInteger(node_field(node, "rows")) != NA_INTEGER ||
                                  Rf_asInteger(node_field(node, "columns")) != NA_INTEGER ||
                                  node_flag(node, "indexed"))};
}

static int* place_of(const sorted_graph* graph, step wanted) {
  const size_t mask = 2 * (size_t)graph->sorted.room - 1;
  size_t at = (size_t)((uint64_t)(uintptr_t)wanted.node * UINT64_C(0x9E3779B97F4A7C15) >> 32U);
  for (;; ++at) {
    int* place = &graph->places[at & mask];
    if (*place == 0) return place;
    const step found = graph->sorted.steps[*place - 1];
    if (found.node == wanted.node && found.flipped == wanted.flipped) return place;
  }
}

static void grow(step_list* list) {
  list->room = list->room == 0 ? 32 : 2 * list->room;
  step* steps = (step*)R_alloc((size_t)list->room, sizeof(step));
  for (int at = 0; at < list->count; ++at) steps[at] = list->steps[at];
  list->steps = steps;
}

static void push(step_list* list, step next) {
  if (list->count == list->room) grow(list);
  list->steps[list->count++] = next;
}

static void grow_graph(sorted_graph* graph) {
  grow(&graph->sorted);
  graph->places = (int*)S_alloc(2 * (long)graph->sorted.room, sizeof(int));
  for (int at = 0; at < graph->sorted.count; ++at) {
    *place_of(graph, graph->sorted.steps[at]) = at + 1;
  }
}

/* Pushes those of `nodes` that have no place yet, with the first on top. */
static void push_waiting(step_list* stack, const sorted_graph* graph, SEXP nodes, bool flipped) {
  for (int at = Rf_length(nodes) - 1; at >= 0; --at) {
    const step next = visit(VECTOR_ELT(nodes, at), flipped);
    if (*place_of(graph, next) == 0) push(stack, next);
  }
}

static sorted_graph sort_below(SEXP roots) {
  sorted_graph graph = {0};
  step_list stack = {0};
  grow_graph(&graph);
  push_waiting(&stack, &graph, roots, false);
  while (stack.count > 0) {
    const int height = stack.count;
    const step top = stack.steps[height - 1];
    push_waiting(&stack, &graph, operands_of(top.node), top.flipped);
    if (stack.count > height) continue;
    --stack.count;
    if (*place_of(&graph, top) != 0) continue;
    if (graph.sorted.count == graph.sorted.room) grow_graph(&graph);
    push(&graph.sorted, top);
    *place_of(&graph, top) = graph.sorted.count;
  }
  return graph;
}

static int kind_of(step at) {
  if (node_is(at.node, "formula")) return NODE_FORMULA;
  if (node_is(at.node, "IndexI")) return at.flipped ? NODE_INDEX_J : NODE_INDEX_I;
  if (node_is(at.node, "IndexJ")) return at.flipped ? NODE_INDEX_I : NODE_INDEX_J;
  if (node_is(at.node, "Table")) return KR_CATEGORY_TABLE;
  const int integer = node_flag(at.node, "integer") ? KR_CATEGORY_INTEGER : 0;
  if (node_is(at.node, "Pm")) return KR_CATEGORY_PARAMETER + integer;
  if (node_is(at.node, "Vij")) return KR_CATEGORY_IJ + integer;
  return (node_is(at.node, "Vi") != at.flipped ? KR_CATEGORY_I : KR_CATEGORY_J) + integer;
}

static SEXP places_of(const sorted_graph* graph, SEXP nodes, bool flipped) {
  SEXP places = PROTECT(Rf_allocVector(INTSXP, Rf_length(nodes)));
  for (int at = 0; at < Rf_length(nodes); ++at) {
    INTEGER(places)[at] = *place_of(graph, visit(VECTOR_ELT(nodes, at), flipped));
  }
  Rf_setAttrib(places, R_NamesSymbol, Rf_getAttrib(nodes, R_NamesSymbol));
  UNPROTECT(1);
  return places;
}

/* Operands come before what uses them. `described` is what graph_text reads. */
SEXP graph_sort(SEXP roots) {
  const sorted_graph graph = sort_below(roots);
  const int count = graph.sorted.count;
  SEXP result =
      PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"nodes", "values", "flipped", "described", ""}));
  SEXP nodes = SET_VECTOR_ELT(result, 0, Rf_allocVector(VECSXP, count));
  SEXP values = SET_VECTOR_ELT(result, 1, Rf_allocVector(VECSXP, count));
  SEXP flipped = SET_VECTOR_ELT(result, 2, Rf_allocVector(LGLSXP, count));
  const char* parts[] = {"kinds", "widths", "formulas", "operands", "roots", "numbers", ""};
  SEXP described = SET_VECTOR_ELT(result, 3, Rf_mkNamed(VECSXP, parts));
  SEXP kinds = SET_VECTOR_ELT(described, GRAPH_KINDS, Rf_allocVector(INTSXP, count));
  SEXP widths = SET_VECTOR_ELT(described, GRAPH_WIDTHS, Rf_allocVector(INTSXP, count));
  SEXP formulas = SET_VECTOR_ELT(described, GRAPH_FORMULAS, Rf_allocVector(STRSXP, count));
  SEXP operands = SET_VECTOR_ELT(described, GRAPH_OPERANDS, Rf_allocVector(VECSXP, count));
  SET_VECTOR_ELT(described, GRAPH_ROOTS, places_of(&graph, roots, false));
  for (int at = 0; at < count; ++at) {
    const step next = graph.sorted.steps[at];
    const int kind = kind_of(next);
    SET_VECTOR_ELT(nodes, at, next.node);
    LOGICAL(flipped)[at] = next.flipped;
    INTEGER(kinds)[at] = kind;
    INTEGER(widths)[at] = Rf_asInteger(node_field(next.node, "width"));
    if (kind >= 0) SET_VECTOR_ELT(values, at, node_field(next.node, "value"));
    if (kind == NODE_FORMULA) {
      SET_STRING_ELT(formulas, at, STRING_ELT(node_field(next.node, "formula"), 0));
      SET_VECTOR_ELT(operands, at, places_of(&graph, operands_of(next.node), next.flipped));
    }
  }
  UNPROTECT(1);
  return result;
}
