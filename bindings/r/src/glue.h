/* What the glue's files share. Any R function may longjmp, so whatever the library hands over is
 * given to a handle, or freed, before R is called again. The R code checks the types of arguments.
 */
#ifndef KREDUCE_R_GLUE_H
#define KREDUCE_R_GLUE_H

#define R_NO_REMAP
#include <Rinternals.h>
#include <kreduce/covariance.h>
#include <kreduce/kreduce.h>
#include <kreduce/where.h>
#include <stdbool.h>

/* ---- call.c: one call into the library ---- */

/* Signals `error` as an R condition and frees it, unless it is NULL. */
void raise_error(kr_error* error);
/* The same, with the caller's names for the library's. */
void raise_reworded(kr_error* error, const char* names);

/* The text of a string, or NULL for R's NULL. */
const char* text_of(SEXP string);
/* A whole number, or KR_DEFAULT for R's NULL. */
int64_t whole(SEXP number);
SEXP new_string(const char* text);
/* Like new_string, and frees `text`. */
SEXP take_string(char* text);

typedef struct {
  kr_options* options;
  kr_error* error;
  const char* names; /* what R calls the arguments, from renamed() */
  SEXP progress;
  SEXP jump; /* where R was going, if an interrupt or a condition stopped the call */
  bool jumped;
} library_call;

/* `settings` comes from call_settings() in R. Call no R function between these two. */
void begin_call(library_call* call, SEXP settings);
void end_call(library_call* call);

/* Lets R run in a callback of the library. Gives nonzero if R would have jumped out. */
int32_t run_holding_jumps(library_call* call, SEXP (*body)(void*), void* data);

const char* names_of(SEXP settings);
int precision_of(SEXP settings);

/* ---- arrays.c: R's arrays as buffers. What these allocate lasts until .Call returns. ---- */

/* How a plain vector of n numbers is seen: as [n], or as [n, 1]. */
typedef enum { AS_VECTOR = 1, AS_COLUMN = 2 } vector_rank;

/* Borrows a double array. */
kr_buffer float_buffer(SEXP array, vector_rank rank);
/* Borrows an integer or logical array. */
kr_buffer integer_buffer(SEXP array);
kr_buffer describe(int code, int bits, int ndim, const int64_t* shape);
int64_t element_count(const kr_buffer* buffer);
/* An array of integers, or the bits of an integer64. */
kr_buffer exact_buffer(SEXP array, vector_rank rank);
void add_last_axis(kr_buffer* matrix);
void swap_last_axes(kr_buffer* buffer);

/* NULL for R's NULL. For 32 bits it rounds a copy. */
const kr_buffer* optional_floats(SEXP array, int bits, vector_rank rank);

/* Allocates an R array shaped like `buffer`, and points `buffer` at where the library writes it. */
SEXP new_result(kr_buffer* buffer);
/* Widens float32, or narrows int64, from the buffer into its R array. */
void finish_result(SEXP result, const kr_buffer* buffer);
SEXP copy_array(const kr_buffer* array);

/* ---- precision.c: both take results of float_buffer ---- */

/* `bits`, or 64 where float32 would merge ids, or blur points that lie far from the origin. */
int bits_that_hold(const kr_buffer* buffers, int64_t count, int bits);
/* For 32 bits, points `buffer` at a rounded copy. */
void round_to(kr_buffer* buffer, int bits);

/* ---- handles.c: external pointers that free their object, and rebuild it after readRDS ---- */

typedef enum { PLAN, RANGES, MODEL, REPORT, COVARIANCE } handle_kind;

/* An empty handle: set its address, and keep the saved form as its protected value. */
SEXP new_handle(handle_kind kind);

const kr_plan* plan_of(SEXP handle);
/* NULL for R's NULL. */
const kr_ranges* ranges_of(SEXP handle);
const kr_model* model_of(SEXP handle);
/* A covariance has no saved form. */
const kr_covariance* covariance_of(SEXP handle);

/* ---- plans.c ---- */

/* One buffer for each input of the plan: all of `bits`, or all of 64 if the data needs that. */
kr_buffer* plan_inputs(const kr_plan* plan, SEXP inputs, int bits, bool points_in_columns);

/* ---- nodes.c: the nodes of lazy tensors ---- */

SEXP node_field(SEXP node, const char* name);
/* False if the node lacks the field. */
bool node_flag(SEXP node, const char* name);
bool node_is(SEXP node, const char* kind);

/* ---- graph.c and expressions.c ---- */

/* The places in the list that describes a graph. R fills in the numbers, if it has any. */
enum { GRAPH_KINDS, GRAPH_WIDTHS, GRAPH_FORMULAS, GRAPH_OPERANDS, GRAPH_ROOTS, GRAPH_NUMBERS };

/* The kind of a variable is its category. R/tensor_graph.R has some of these others too. */
enum { NODE_FORMULA = -1, NODE_NUMBER = -2, NODE_INDEX_I = -3, NODE_INDEX_J = -4 };

/* ---- where.c ---- */

/* Runs a plan of Where. The list of its arrays has the attribute "columns". */
SEXP plan_list(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
               const kr_ranges* ranges, SEXP settings);

/* ---- Entry points ---- */

SEXP tensor_create(SEXP blank, SEXP fields);
SEXP tensors_are_plain(SEXP blank, SEXP operands);
SEXP tensor_combine(SEXP blank, SEXP formula, SEXP operands, SEXP fields);
SEXP graph_sort(SEXP roots);
SEXP graph_text(SEXP graph);

SEXP plan_create(SEXP formula, SEXP aliases, SEXP reduction, SEXP axis, SEXP k, SEXP formula2);
SEXP plan_derive(SEXP plan, SEXP inputs, SEXP forward);
SEXP plan_saving(SEXP plan);
SEXP plan_keeps_i(SEXP plan);
SEXP plan_bind(SEXP plan, SEXP positions, SEXP values, SEXP points_in_columns, SEXP settings);
SEXP plan_bound_memory(SEXP plan);
SEXP plan_variables(SEXP plan);
SEXP plan_run(SEXP plan, SEXP inputs, SEXP points_in_columns, SEXP ranges, SEXP settings);
SEXP plan_memory(SEXP plan, SEXP inputs, SEXP ranges, SEXP settings);
SEXP plan_compile(SEXP plan, SEXP settings);
SEXP plan_explain(SEXP plan, SEXP part, SEXP settings);

SEXP kernel_formula(SEXP name, SEXP dim, SEXP scale_dim, SEXP degree);
SEXP kernel_choose(SEXP kind, SEXP name, SEXP dim, SEXP scale_dim, SEXP degree, SEXP lengths);

SEXP covariance_create(SEXP name, SEXP label, SEXP columns, SEXP scale_dim, SEXP order);
SEXP covariance_combine(SEXP symbol, SEXP left, SEXP right);
SEXP covariance_prefixes(SEXP covariance, SEXP n_parts);
SEXP covariance_text(SEXP covariance, SEXP kind, SEXP dim, SEXP lengths);
SEXP covariance_check(SEXP name, SEXP values);
SEXP covariance_scales(SEXP x);

SEXP ranges_create(SEXP arrays);
SEXP ranges_from_groups(SEXP labels_i, SEXP labels_j, SEXP settings);
SEXP ranges_from_mask(SEXP blocks_i, SEXP blocks_j, SEXP mask, SEXP settings);
SEXP ranges_from_grid(SEXP x, SEXP y, SEXP cell_size, SEXP radius, SEXP settings);
SEXP ranges_arrays(SEXP ranges, SEXP count);

SEXP solve_system(SEXP plan, SEXP inputs, SEXP unknown, SEXP alpha, SEXP start, SEXP ranges,
                  SEXP settings);
SEXP solve_gradients(SEXP plan, SEXP inputs, SEXP unknown, SEXP alpha, SEXP solution,
                     SEXP cotangent, SEXP positions, SEXP ranges, SEXP settings);
SEXP gp_likelihood(SEXP plan, SEXP x, SEXP y, SEXP parameters, SEXP noise, SEXP with_gradient,
                   SEXP settings);
SEXP gp_fit(SEXP plan, SEXP x, SEXP y, SEXP parameters, SEXP noise, SEXP settings);
SEXP nystrom_fit(SEXP plan, SEXP x, SEXP y, SEXP weights, SEXP parameters, SEXP centers,
                 SEXP n_centers, SEXP penalty, SEXP settings);
SEXP model_predict(SEXP model, SEXP x, SEXP spread, SEXP settings);
SEXP model_sample(SEXP model, SEXP x, SEXP count, SEXP settings);
SEXP model_arrays(SEXP model);
SEXP model_estimate(SEXP model, SEXP name);

SEXP plan_bytes(SEXP plan);
SEXP plan_read(SEXP saved);
SEXP plan_bound_bits(SEXP bound, SEXP positions);
SEXP plan_bind_like(SEXP plan, SEXP bound, SEXP positions);
SEXP model_bytes(SEXP model);
SEXP model_read(SEXP bytes);
SEXP model_describe(SEXP model);

SEXP integer64_values(SEXP integers);

SEXP abi_versions(void);
SEXP list_names(SEXP kind);
SEXP setting_get(SEXP name);
SEXP setting_set(SEXP name, SEXP value);
SEXP statistic(SEXP name);
SEXP gpu_count(void);
SEXP cache_clear(void);
SEXP release_memory(void);
SEXP diagnostics(void);

#endif
