/* kreduce: reductions over all pairs, out[i] = Reduce_j F(x[i], y[j]), without storing the matrix.
 *
 * Rules that hold for every function:
 * - A call that can fail returns a status. If its last argument `error` is not NULL, *error is set
 *   to NULL on success and otherwise to an object that the caller frees with kr_error_free.
 * - Arguments are borrowed for the call only. Text is UTF-8 and ends in NUL. Text returned through
 *   a `char**` is freed with kr_text_free; text returned as `const char*` is not freed.
 * - Plans and ranges never change, so any number of threads may use one at once. Options may be
 *   shared while nobody sets them. Every destroy and free function accepts NULL, on any thread.
 * - `options` may be NULL, which means the defaults.
 * - The library never prints, aborts or installs signal handlers, and it leaves the caller's
 *   floating-point environment as it was. */
#ifndef KREDUCE_KREDUCE_H
#define KREDUCE_KREDUCE_H

#include <stdint.h>

#if defined(__GNUC__)
#define KR_API __attribute__((visibility("default")))
#else
#define KR_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Versions ---- */

/* Changes only if a program built against an earlier header would break. */
#define KR_ABI_VERSION 1

KR_API int32_t kr_abi_version(void);

/* The release, as "major.minor.patch". */
KR_API const char* kr_version(void);

/* ---- Errors ---- */

/* Later releases may add statuses: treat every value but KR_OK as a failure. */
typedef int32_t kr_status;
enum {
  KR_OK = 0,
  KR_ERR_ARGUMENT = 1,      /* a null pointer, a wrong count, an unknown name */
  KR_ERR_FORMULA = 2,       /* the formula or an alias is malformed, or its dimensions disagree */
  KR_ERR_SHAPE = 3,         /* a buffer has the wrong shape or layout */
  KR_ERR_DTYPE = 4,         /* a buffer has the wrong element type */
  KR_ERR_RANGES = 5,        /* ranges are reversed, out of bounds or overlap in their output */
  KR_ERR_OPTION = 6,        /* an unknown option or setting, or a value it does not take */
  KR_ERR_LIMIT = 7,         /* a documented limit was exceeded */
  KR_ERR_MEMORY = 8,        /* an allocation failed, or the memory budget is too small */
  KR_ERR_CANCELLED = 9,     /* the progress callback asked to stop */
  KR_ERR_DEVICE = 10,       /* a device is missing or has failed */
  KR_ERR_FORMAT = 11,       /* saved text is damaged, or comes from a later release */
  KR_ERR_UNSUPPORTED = 12,  /* a well-formed request that has no meaning for this plan */
  KR_ERR_INTERNAL = 13,     /* a fault in kreduce itself */
  KR_ERR_NONLINEAR = 14,    /* a solver's formula is not linear in the unknown */
  KR_ERR_NOT_FINITE = 15,   /* a solver met NaN or an infinity */
  KR_ERR_INDEFINITE = 16,   /* a matrix is not symmetric, or a model's kernel is indefinite */
  KR_ERR_DEPENDENCY = 17,   /* a library that the call needs, such as LAPACK, cannot be loaded */
  KR_ERR_NOT_CONVERGED = 18 /* a solver fell short, and had no report to say so in */
};

typedef struct kr_error kr_error;

KR_API kr_status kr_error_status(const kr_error* error);

/* Lives until kr_error_free. It may span several lines. */
KR_API const char* kr_error_message(const kr_error* error);

enum { KR_LANGUAGE_C = 0, KR_LANGUAGE_R = 1, KR_LANGUAGE_JULIA = 2, KR_LANGUAGE_FORTRAN = 3 };

/* The message in a binding's own terms. Shapes and positions follow the language's order of
 * dimensions, index base and notation. `names` is NULL, or gives the caller's own names for
 * arguments, variables and options: "x=newdata,solve_tolerance=tolerance".
 * The text lives until the error is reworded again, or freed. */
KR_API const char* kr_error_reword(kr_error* error, int32_t language, const char* names);

KR_API void kr_error_free(kr_error* error);

KR_API void kr_text_free(char* text);

/* ---- Buffers ---- */

enum { KR_DEVICE_CPU = 1, KR_DEVICE_CUDA = 2 };
enum {
  KR_DTYPE_INT = 0,
  KR_DTYPE_UINT = 1,
  KR_DTYPE_FLOAT = 2,
  KR_DTYPE_BFLOAT = 4,
  KR_DTYPE_BOOL = 6
};

/* The most dimensions that a buffer can have, batch dimensions included. */
#define KR_MAX_NDIM 16

/* A view of the caller's array. The layout and the numbers are those of DLPack's DLTensor. */
typedef struct kr_buffer {
  void* data;          /* may be NULL when there are no elements */
  int32_t device_type; /* KR_DEVICE_* */
  int32_t device_id;   /* 0 for the CPU */
  int32_t ndim;
  uint8_t dtype_code;     /* KR_DTYPE_* */
  uint8_t dtype_bits;     /* 8, 16, 32 or 64 */
  uint16_t dtype_lanes;   /* 1 */
  const int64_t* shape;   /* ndim extents */
  const int64_t* strides; /* in elements, zero and negative too; NULL means packed row-major */
  uint64_t byte_offset;   /* the first element is at data + byte_offset, aligned to its size */
} kr_buffer;

/* ---- Options: how one call runs ---- */

typedef struct kr_options kr_options;

KR_API kr_status kr_options_create(kr_options** options, kr_error** error);
KR_API void kr_options_destroy(kr_options* options);

/* Values are text: kr_options_set(options, "threads", "4", NULL). A refused value changes nothing.
 */
KR_API kr_status kr_options_set(kr_options* options, const char* name, const char* value,
                                kr_error** error);
KR_API kr_status kr_options_get(const kr_options* options, const char* name, char** value,
                                kr_error** error);

/* Called about every 30 ms during a long call, on the calling thread only, with the share of the
 * work that is done. Returning nonzero cancels the call. It must not unwind or jump. */
typedef int32_t (*kr_progress_fn)(double done, void* user_data);

/* A NULL callback removes it. */
KR_API kr_status kr_options_set_progress(kr_options* options, kr_progress_fn callback,
                                         void* user_data, kr_error** error);

/* ---- Devices and their memory ---- */

/* How many devices of a KR_DEVICE_* type can be used. Where there is no CUDA driver that is 0, and
 * kr_diagnostics says why. */
KR_API kr_status kr_device_count(int32_t device_type, int64_t* count, kr_error** error);

/* Uninitialised memory, aligned to 256 bytes, for bindings that have no arrays of their own on that
 * device. For 0 bytes, *data is NULL. */
KR_API kr_status kr_device_allocate(int32_t device_type, int32_t device_id, int64_t bytes,
                                    void** data, kr_error** error);

/* Takes the device that `data` was allocated on. It may wait for that device's work. */
KR_API void kr_device_free(int32_t device_type, int32_t device_id, void* data);

/* Copies between buffers of one shape and dtype, on any devices and with any strides. They must not
 * overlap. The copy follows the work in the option stream, and is complete on return. */
KR_API kr_status kr_buffer_copy(const kr_buffer* from, const kr_buffer* to,
                                const kr_options* options, kr_error** error);

/* ---- Ranges: which pairs take part ---- */

typedef struct kr_ranges kr_ranges;

/* Copies 3 or 6 arrays of int32 or int64: ranges_i [B,2], slices_i [B], redranges_j [S,2] and,
 * optionally, ranges_j, slices_j, redranges_i. Block b of i meets the intervals of j numbered from
 * slices_i[b-1] (0 for the first block) up to slices_i[b]. Three arrays serve both axes; given six,
 * a plan of axis 0 reads the last three. Intervals are [begin, end), or [first, last] counted from
 * 1 when the option index_base is 1. Bounds are checked when the ranges are used. */
KR_API kr_status kr_ranges_create(const kr_buffer* arrays, int64_t n_arrays,
                                  const kr_options* options, kr_ranges** ranges, kr_error** error);

/* Pairs each i with the j of equal label. Labels are integers in ascending order, [M] and [N].
 * A NULL labels_j means the same labels as for i. */
KR_API kr_status kr_ranges_from_groups(const kr_buffer* labels_i, const kr_buffer* labels_j,
                                       const kr_options* options, kr_ranges** ranges,
                                       kr_error** error);

/* Pairs interval a of blocks_i [A,2] with interval b of blocks_j [B,2] where mask [A,B] is nonzero.
 * The mask holds integers or DLPack booleans, of 8, 32 or 64 bits. */
KR_API kr_status kr_ranges_from_mask(const kr_buffer* blocks_i, const kr_buffer* blocks_j,
                                     const kr_buffer* mask, const kr_options* options,
                                     kr_ranges** ranges, kr_error** error);

/* Sorts the points x [M,D] and y [N,D] into cubic cells of side cell_size, and pairs the cells
 * whose points may lie within `radius` of each other. It fills the int64 permutations order_x [M]
 * and order_y [N]; the ranges apply to x[order_x] and y[order_y]. */
KR_API kr_status kr_ranges_from_grid(const kr_buffer* x, const kr_buffer* y, double cell_size,
                                     double radius, const kr_buffer* order_x,
                                     const kr_buffer* order_y, const kr_options* options,
                                     kr_ranges** ranges, kr_error** error);

/* Points *array at int64 array `which` (0 to 5) of the six, in the index base that the ranges were
 * made with. The view is read-only and lives as long as the ranges. */
KR_API kr_status kr_ranges_array(const kr_ranges* ranges, int64_t which, kr_buffer* array,
                                 kr_error** error);

KR_API void kr_ranges_destroy(kr_ranges* ranges);

/* ---- Plans: what to compute, for any sizes, dtype and device ---- */

typedef struct kr_plan kr_plan;

/* aliases    declares the inputs in order, between commas: "x=Vi(3), y=Vj(3), s=Pm(1)". Or NULL.
 * reduction  a name such as "Sum", "LogSumExp" or "ArgKMin". NULL means "Sum".
 * axis       1 reduces over j and gives one row per i; 0 reduces over i.
 * k          how many terms the KMin and KMax families keep; 0 for the others.
 * formula2   the weight of an exponential reduction, or NULL.
 * A formula such as "KMin_Reduction(f,5,1)" names its own reduction: pass NULL, 1, 0, NULL. */
KR_API kr_status kr_plan_create(const char* formula, const char* aliases, const char* reduction,
                                int32_t axis, int64_t k, const char* formula2, kr_plan** plan,
                                kr_error** error);
KR_API void kr_plan_destroy(kr_plan* plan);

/* Reverse derivative. The new plan takes the inputs of `plan`, then a cotangent shaped like its
 * values, and gives the gradient in input number `input`, shaped like that input. Run it with the
 * same ranges as `plan`. It can be differentiated again, and it outlives `plan`. */
KR_API kr_status kr_plan_vjp(const kr_plan* plan, int64_t input, kr_plan** derivative,
                             kr_error** error);

/* The same in several distinct inputs. The new plan gives one gradient for each, in this order, and
 * those over one index share a pass. Its own reverse derivative takes a cotangent for each
 * gradient, and its forward derivative gives the change in each. */
KR_API kr_status kr_plan_gradients(const kr_plan* plan, const int64_t* inputs, int64_t n_inputs,
                                   kr_plan** derivative, kr_error** error);

/* Of a plan of several gradients, the one that gives only these outputs. It takes the same inputs.
 * Differentiate it where the other gradients have no cotangent. */
KR_API kr_status kr_plan_keep_gradients(const kr_plan* plan, const int64_t* outputs,
                                        int64_t n_outputs, kr_plan** kept, kr_error** error);

/* Forward derivative. The new plan takes the inputs of `plan`, then a tangent shaped like input
 * number `input`, and gives the change in the values. */
KR_API kr_status kr_plan_jvp(const kr_plan* plan, int64_t input, kr_plan** derivative,
                             kr_error** error);

/* The new plan gives the values of `plan`, then the results that its derivatives would recompute:
 * a selection's indices, or the shifts and the sums of an exponential reduction. Its derivatives
 * take those between its inputs and the first cotangent or tangent, and must run on the same
 * inputs, ranges and options. If there is nothing to save, it is a copy of `plan`. */
KR_API kr_status kr_plan_saving(const kr_plan* plan, kr_plan** saving, kr_error** error);

/* Versioned text that every later release reads back. */
KR_API kr_status kr_plan_to_text(const kr_plan* plan, char** text, kr_error** error);
KR_API kr_status kr_plan_from_text(const char* text, kr_plan** plan, kr_error** error);

/* What an input is indexed by. */
enum {
  KR_CATEGORY_I = 0,         /* Vi: [batch..., M, dim] */
  KR_CATEGORY_J = 1,         /* Vj: [batch..., N, dim] */
  KR_CATEGORY_PARAMETER = 2, /* Pm: [batch..., dim] */
  KR_CATEGORY_PAIR = 3,      /* a cotangent shaped like the values of a selection or of Dense */
  KR_CATEGORY_UNUSED = 4,    /* a position that nothing declares: its buffer is not read */
  KR_CATEGORY_INDICES = 5,   /* the int64 indices that a selection saved: see kr_plan_saving */
  KR_CATEGORY_TABLE = 6,     /* Table: [batch..., K, dim], in the dtype that the call computes in */
  KR_CATEGORY_IJ = 7,        /* Vij: [batch..., M, N, dim] */
  KR_CATEGORY_INTEGER = 16   /* added to the category of an input that is declared :int */
};

KR_API kr_status kr_plan_input_count(const kr_plan* plan, int64_t* count, kr_error** error);

/* Each result pointer may be NULL. *name lives as long as the plan. */
KR_API kr_status kr_plan_input(const kr_plan* plan, int64_t input, const char** name,
                               int32_t* category, int64_t* dim, kr_error** error);

/* One output, or two for a reduction that gives values and then indices. The plans of
 * kr_plan_gradients and kr_plan_saving may have more. */
KR_API kr_status kr_plan_output_count(const kr_plan* plan, int64_t* count, kr_error** error);

/* Describes an output for these inputs, whose data is not read. `shape` has room for KR_MAX_NDIM
 * extents. Indices are int64. Values are float16 or bfloat16 if all the float inputs are, and else
 * have the dtype that the call computes in. A gradient has the dtype of its float input. */
KR_API kr_status kr_plan_output(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                                int64_t output, int32_t* dtype_code, int32_t* dtype_bits,
                                int32_t* ndim, int64_t* shape, kr_error** error);

/* Evaluates the plan. Pass one input per variable; `ranges` is NULL for all pairs.
 * The float inputs are all float64, or any mix of float32, float16 and bfloat16, which is computed
 * in float32. Booleans and integers of 8 or 16 bits go with either, and alone are computed in
 * float64. An output of values may also have the dtype that is computed in, or that of a half
 * input. Outputs may be strided, but must not overlap an input or each other. Buffers may be on any
 * devices. The call follows the work in the option stream, and by default the outputs are complete
 * on return. Bad input leaves them untouched. After KR_ERR_CANCELLED or KR_ERR_MEMORY their
 * contents are unspecified. With the option blocking false or auto, a call on the data of one GPU
 * is left in that stream: keep its buffers alive until the stream has passed it. The plan, ranges
 * and options may be destroyed at once. Such a call can be captured in a CUDA graph, which then
 * holds its kernels and working memory for as long as it can be launched. */
KR_API kr_status kr_plan_run(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                             const kr_ranges* ranges, const kr_buffer* outputs, int64_t n_outputs,
                             const kr_options* options, kr_error** error);

/* The most working memory, in bytes, that kr_plan_run takes on any one device with these arguments,
 * whose data is not read and may be NULL. Under a memory_budget it is at most that, or the answer
 * is KR_ERR_MEMORY. It may compile kernels. */
KR_API kr_status kr_plan_memory(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                                const kr_ranges* ranges, const kr_buffer* outputs,
                                int64_t n_outputs, const kr_options* options, int64_t* bytes,
                                kr_error** error);

/* Compiles ahead of time the kernels that runs on floats of 32 or 64 bits need. */
KR_API kr_status kr_plan_compile(const kr_plan* plan, int32_t dtype_bits, const kr_options* options,
                                 kr_error** error);

/* Text for people, whose form may change. `part` is "formula" (simplified), "far_field",
 * "schedule", "source", or NULL for all. The source is for the option instruction_set, present here
 * or not. */
KR_API kr_status kr_plan_explain(const kr_plan* plan, const char* part, int32_t dtype_bits,
                                 const kr_options* options, char** text, kr_error** error);

/* kr_plan_create, kr_plan_run and kr_plan_destroy in one call. */
KR_API kr_status kr_reduce(const char* formula, const char* aliases, const char* reduction,
                           int32_t axis, int64_t k, const char* formula2, const kr_buffer* inputs,
                           int64_t n_inputs, const kr_ranges* ranges, const kr_buffer* outputs,
                           int64_t n_outputs, const kr_options* options, kr_error** error);

/* ---- Bound inputs: those that stay the same from call to call ---- */

/* A plan whose input number inputs[k] is a copy of values[k]. It takes the other inputs, in order
 * and numbered from 0, and gives what `plan` would. It keeps what depends only on the copies, such
 * as a tree of the points, from the first call that needs that. It outlives `plan`.
 * Its derivatives share all that it keeps. It has no text and no partial results, and it cannot be
 * solved or bound again. The options are those of the copying: each call takes its own. */
KR_API kr_status kr_plan_bind(const kr_plan* plan, const int64_t* inputs, const kr_buffer* values,
                              int64_t n_values, const kr_options* options, kr_plan** bound,
                              kr_error** error);

/* A read-only packed view, on the host, of the copy that was bound as number `input`. It lives as
 * long as the plan. */
KR_API kr_status kr_plan_bound_input(const kr_plan* plan, int64_t input, kr_buffer* value,
                                     kr_error** error);

/* What the copies and all that is kept take now, on the host and on all GPUs. Each result pointer
 * may be NULL. */
KR_API kr_status kr_plan_bound_memory(const kr_plan* plan, int64_t* host_bytes, int64_t* gpu_bytes,
                                      kr_error** error);

/* Versioned bytes that hold a plan with its bound inputs, and that every later release reads back.
 * Without any, they are its text. With a NULL `data` it only sets *size; otherwise *size is the
 * room in `data` on entry. */
KR_API kr_status kr_plan_to_bytes(const kr_plan* plan, void* data, int64_t* size, kr_error** error);
KR_API kr_status kr_plan_from_bytes(const void* data, int64_t size, kr_plan** plan,
                                    kr_error** error);

/* ---- Partial results: a reduction over some of its terms ---- */

/* A partial state is an int64 host buffer [batch..., rows, width] of opaque words. Rows are
 * independent, so a state may be sliced, copied, and sent to another process of the same release.
 * This gives the width. Dense, Diagonal and derivatives that take several passes have no state. */
KR_API kr_status kr_partial_width(const kr_plan* plan, int64_t* width, kr_error** error);

/* Like kr_plan_run, but overwrites `state`. The inputs hold a slice of the reduced index that
 * begins at `offset`, counted from 0, and `ranges` refer to that slice. */
KR_API kr_status kr_partial_run(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                                const kr_ranges* ranges, int64_t offset, const kr_buffer* state,
                                const kr_options* options, kr_error** error);

/* Adds the terms of `from` to `into`. Indices and ties do not depend on the order of merges. */
KR_API kr_status kr_partial_merge(const kr_plan* plan, const kr_buffer* into, const kr_buffer* from,
                                  const kr_options* options, kr_error** error);

/* Writes what kr_plan_run would for all the terms in `state`, to host buffers. */
KR_API kr_status kr_partial_finish(const kr_plan* plan, const kr_buffer* state,
                                   const kr_buffer* outputs, int64_t n_outputs,
                                   const kr_options* options, kr_error** error);

/* ---- Named kernels ---- */

/* Leaves a number to the library, where a function says that it takes this. */
#define KR_DEFAULT INT64_MIN

/* The formula and aliases of a kernel such as "gaussian", on points x and y of dimension `dim`.
 * scale_dim is 1 for one length scale, or `dim` for one per coordinate. `degree` is that of
 * "polynomial", the q of "piecewise_polynomial", and 0 for the others. Both take KR_DEFAULT. */
KR_API kr_status kr_kernel_formula(const char* name, int64_t dim, int64_t scale_dim, int64_t degree,
                                   char** formula, char** aliases, kr_error** error);

/* The plan of such a kernel for a model of `kind` "gp", which multiplies it by the parameter
 * `variance`, or "nystrom". A NULL name, and KR_DEFAULT, give the defaults of that kind. */
KR_API kr_status kr_model_kernel(const char* kind, const char* name, int64_t dim, int64_t scale_dim,
                                 int64_t degree, kr_plan** kernel, kr_error** error);

/* The text of such a kernel, fitted to the parameters that the caller names. lengths[k] is how many
 * values the caller has for parameters[k], or 0 for one that is left to a fit.
 * - A parameter from the list "coordinate_parameters" that has several values gives each coordinate
 *   its own scale. Otherwise scale_dim decides. Under KR_DEFAULT, one value for `scale` means one
 *   scale, and with none the default of `kind` holds.
 * - The kernel is multiplied by a last parameter `variance` if that is named, or if `kind` is "gp".
 * `kind` is that of kr_model_kernel, or NULL for a kernel that is evaluated and not fitted. Names
 * that the kernel lacks have no effect. *chosen, if wanted, is `name` or the default for a NULL. */
KR_API kr_status kr_kernel_choose(const char* kind, const char* name, int64_t dim,
                                  int64_t scale_dim, int64_t degree, const char* const* parameters,
                                  const int64_t* lengths, int64_t n_parameters, const char** chosen,
                                  char** formula, char** aliases, kr_error** error);

/* ---- Solvers ---- */

/* How a solver's call went. One that stops short of its tolerance gives KR_OK, its best result, and
 * a report whose "converged" is 0. Every `report` argument may be NULL. Stopping short then gives
 * KR_ERR_NOT_CONVERGED, unless the options set max_iterations or fit_iterations: output buffers
 * still hold the best result, but no model is made. */
typedef struct kr_report kr_report;

/* Reads a figure such as "converged", "iterations" or "residual". One that this kind of call does
 * not give is NaN. */
KR_API kr_status kr_report_value(const kr_report* report, const char* name, double* value,
                                 kr_error** error);

/* Why the solver stopped, for people. Lives until kr_report_destroy. */
KR_API const char* kr_report_message(const kr_report* report);

KR_API void kr_report_destroy(kr_report* report);

/* Solves (K + alpha I) b = y, where K b is a Sum plan that is linear in its input number `unknown`.
 * That input's buffer holds y, [batch..., N, d], and `solution` has the same shape. `alpha` holds
 * one value or N, and NULL means 0. `start` is a first guess, or NULL. K must be symmetric. */
KR_API kr_status kr_solve(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                          int64_t unknown, const kr_buffer* alpha, const kr_buffer* start,
                          const kr_ranges* ranges, const kr_buffer* solution,
                          const kr_options* options, kr_report** report, kr_error** error);

/* Stands for alpha where kr_solve_vjp takes the number of an input. */
enum { KR_INPUT_ALPHA = -1 };

/* Reverse derivative of kr_solve, given its arguments, its solution, and a cotangent of the same
 * shape. gradients[k] gets the gradient in input number wanted[k], and is shaped like that input.
 * `unknown` stands for the right-hand side there. The gradient in a NULL alpha holds one value.
 * All of them share one solve with the transposed matrix, which the report describes. */
KR_API kr_status kr_solve_vjp(const kr_plan* plan, const kr_buffer* inputs, int64_t n_inputs,
                              int64_t unknown, const kr_buffer* alpha, const kr_ranges* ranges,
                              const kr_buffer* solution, const kr_buffer* cotangent,
                              const int64_t* wanted, const kr_buffer* gradients,
                              int64_t n_gradients, const kr_options* options, kr_report** report,
                              kr_error** error);

/* Below, `kernel` is a Sum plan of a scalar formula k(x, y). Its inputs are one Vi and one Vj of
 * the same dimension, then any number of Pm, whose values are `parameters`. One value may stand for
 * every component of a parameter. The points x are [N, D] and the targets y are [N, T]. Each buffer
 * is float32 or float64, whatever the others are. A model is float32 if the points are and float32
 * resolves the targets, and otherwise float64. */

/* The log marginal likelihood of a Gaussian process with zero mean and covariance K + noise I,
 * summed over the T targets. Under the option trend it is the restricted likelihood. `noise` holds
 * one variance or N. `gradients` is NULL, or has a buffer shaped like each parameter and then one
 * like the noise. The report has "standard_error". */
KR_API kr_status kr_gp_likelihood(const kr_plan* kernel, const kr_buffer* x, const kr_buffer* y,
                                  const kr_buffer* parameters, int64_t n_parameters,
                                  const kr_buffer* noise, double* log_likelihood,
                                  const kr_buffer* gradients, const kr_options* options,
                                  kr_report** report, kr_error** error);

/* A fitted model: a kernel plan and named host arrays. It never changes. */
typedef struct kr_model kr_model;

/* Fits a Gaussian process. It maximises the likelihood over the parameters and the noise, except
 * those that the option `fixed` names, starting from the given values and from the data's own
 * scales. `noise`, or a parameter's data, may be NULL. All values are in the data's units. */
KR_API kr_status kr_gp_fit(const kr_plan* kernel, const kr_buffer* x, const kr_buffer* y,
                           const kr_buffer* parameters, int64_t n_parameters,
                           const kr_buffer* noise, const kr_options* options, kr_model** model,
                           kr_report** report, kr_error** error);

/* Nystrom kernel ridge regression: minimises |Knm a - y|^2 / N + penalty a'Kmm a. `centers` is
 * [m, D], or NULL to draw n_centers of the points with the option seed. n_centers and `penalty`
 * take KR_DEFAULT. A parameter whose data is NULL is chosen by cross-validation. */
KR_API kr_status kr_nystrom_fit(const kr_plan* kernel, const kr_buffer* x, const kr_buffer* y,
                                const kr_buffer* parameters, int64_t n_parameters,
                                const kr_buffer* centers, int64_t n_centers, double penalty,
                                const kr_options* options, kr_model** model, kr_report** report,
                                kr_error** error);

/* The same, where point i counts weights[i] times: its squared error is multiplied by that, and N
 * becomes the sum of the weights. `weights` is [N], none of them negative. NULL means all 1. */
KR_API kr_status kr_nystrom_fit_weighted(const kr_plan* kernel, const kr_buffer* x,
                                         const kr_buffer* y, const kr_buffer* weights,
                                         const kr_buffer* parameters, int64_t n_parameters,
                                         const kr_buffer* centers, int64_t n_centers,
                                         double penalty, const kr_options* options,
                                         kr_model** model, kr_report** report, kr_error** error);

/* Predicts at x [M, D] into `mean` [M, T]. For a Gaussian process `variance` may be [M, T], and
 * gets the variance of the function, to which the option include_noise adds the noise. Otherwise it
 * is NULL. The outputs have the model's dtype, and x may have either.
 * The first variance makes a factor of the training points' matrix, if the memory budget allows.
 * The model keeps that until it is destroyed, and threads may share it. */
KR_API kr_status kr_model_predict(const kr_model* model, const kr_buffer* x, const kr_buffer* mean,
                                  const kr_buffer* variance, const kr_options* options,
                                  kr_report** report, kr_error** error);

/* The same with a Gaussian process's joint covariance of the points, [M, M, T]. */
KR_API kr_status kr_model_covariance(const kr_model* model, const kr_buffer* x,
                                     const kr_buffer* mean, const kr_buffer* covariance,
                                     const kr_options* options, kr_report** report,
                                     kr_error** error);

/* Fills `samples` [M, T, S] with S draws from that distribution, which the option seed decides. */
KR_API kr_status kr_model_sample(const kr_model* model, const kr_buffer* x,
                                 const kr_buffer* samples, const kr_options* options,
                                 kr_report** report, kr_error** error);

/* *kind is "gp" or "nystrom". Each result pointer may be NULL; results live as long as the model.
 */
KR_API kr_status kr_model_describe(const kr_model* model, const char** kind, const kr_plan** kernel,
                                   int64_t* n_arrays, kr_error** error);

/* A read-only view of array number `index`, such as "points" [m, D], "weights" [m, T], "noise", or
 * "parameter.scale" for the kernel's input `scale`. Results live as long as the model. */
KR_API kr_status kr_model_array(const kr_model* model, int64_t index, const char** name,
                                kr_buffer* array, kr_error** error);

/* A read-only float64 view of what was fitted, in the data's units. It lives as long as the model.
 * "coefficients" [m, T] and "intercept" [T] give a prediction as intercept + K coefficients, where
 * K sees the points less the array "point_mean", if the model has one.
 * "noise" and "parameter.NAME" are [count], or [T, count] where targets differ in them.
 * Under the option trend, "trend" [1 + D, T] has its level at the array "trend_origin" and then its
 * slopes, and x times those is added to a prediction. "trend_error" has their standard errors. A
 * constant trend has only the first row. */
KR_API kr_status kr_model_estimate(const kr_model* model, const char* name, kr_buffer* estimate,
                                   kr_error** error);

/* Versioned bytes that every later release reads back, on any machine. With a NULL `data` it only
 * sets *size; otherwise *size is the room in `data` on entry. */
KR_API kr_status kr_model_to_bytes(const kr_model* model, void* data, int64_t* size,
                                   kr_error** error);
KR_API kr_status kr_model_from_bytes(const void* data, int64_t size, kr_model** model,
                                     kr_error** error);

KR_API void kr_model_destroy(kr_model* model);

/* ---- The process: settings, caches, diagnostics ---- */

/* Settings hold for the whole process, and override the environment. A NULL value restores the
 * default. */
KR_API kr_status kr_setting_set(const char* name, const char* value, kr_error** error);
KR_API kr_status kr_setting_get(const char* name, char** value, kr_error** error);

/* Reads a counter such as "compilations". */
KR_API kr_status kr_statistic(const char* name, int64_t* value, kr_error** error);

/* Removes every compiled kernel, from memory and from the cache folder. */
KR_API kr_status kr_cache_clear(kr_error** error);

/* Frees the loaded kernels, working memory and idle threads. Plans stay valid, and calls that are
 * running carry on. It waits for calls that did not block, and leaves what a CUDA graph holds. */
KR_API kr_status kr_release_memory(kr_error** error);

/* A report for people: what was found on this machine, and why anything is off. */
KR_API kr_status kr_diagnostics(char** text, kr_error** error);

/* Lists names. `kind` is "options", "settings", "statistics", "operators", "reductions", "kernels",
 * "coordinate_parameters", "instruction_sets" or "report_values". Result pointers of kr_list_entry
 * may be NULL; the text lives for ever. */
KR_API kr_status kr_list_count(const char* kind, int64_t* count, kr_error** error);
KR_API kr_status kr_list_entry(const char* kind, int64_t index, const char** name,
                               const char** description, kr_error** error);

#ifdef __cplusplus
}
#endif

#endif
