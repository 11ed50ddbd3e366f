/* Composite kernels for regression: sums, products and powers of named kernels, each on its own
 * columns and with its own parameters. The result is the text of a plan, which kr_gp_fit,
 * kr_gp_likelihood and kr_nystrom_fit take.
 *
 * A kr_covariance never changes, and does not refer to those that it was made from. The rules at
 * the top of kreduce.h hold here too. */
#ifndef KREDUCE_COVARIANCE_H
#define KREDUCE_COVARIANCE_H

#include <kreduce/kreduce.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kr_covariance kr_covariance;

/* Makes a kernel of one part.
 * - `name` is in the list "kernels", or is "matern" or "constant".
 * - `label` names the part's parameters: see kr_covariance_prefix. It may be NULL.
 * - `columns` are those of the points that it acts on, counted from 0. With none it acts on all.
 * - scale_dim is 1 for one length scale, 0 for one per column, or KR_DEFAULT.
 * - `order` is the nu of "matern", the degree of another kernel, or KR_DEFAULT. */
KR_API kr_status kr_covariance_create(const char* name, const char* label, const int64_t* columns,
                                      int64_t n_columns, int64_t scale_dim, double order,
                                      kr_covariance** covariance, kr_error** error);

/* Each operand keeps parameters of its own, even if both are the same handle. */
KR_API kr_status kr_covariance_add(const kr_covariance* left, const kr_covariance* right,
                                   kr_covariance** sum, kr_error** error);
KR_API kr_status kr_covariance_multiply(const kr_covariance* left, const kr_covariance* right,
                                        kr_covariance** product, kr_error** error);
KR_API kr_status kr_covariance_power(const kr_covariance* base, int64_t exponent,
                                     kr_covariance** power, kr_error** error);

/* What the names of the parameters of one part begin with. Parts count from 0, from left to right.
 * It is the part's label and "_". Without a label it is "" for a kernel of one part, and otherwise
 * "gaussian_", "gaussian2_" and so on. The text lives as long as the covariance. */
KR_API kr_status kr_covariance_prefix(const kr_covariance* covariance, int64_t part,
                                      const char** prefix, kr_error** error);

/* The formula and aliases on points of dimension `dim`. The other arguments, and the number of each
 * part's scales, are as for kr_kernel_choose, with prefixes on the names.
 * A part is multiplied by a `variance` if that is named, and "constant" is nothing else. Where
 * `kind` is not NULL, each term of a sum but the first gains one too, and for "gp" so does the
 * whole. */
KR_API kr_status kr_covariance_text(const kr_covariance* covariance, const char* kind, int64_t dim,
                                    const char* const* parameters, const int64_t* lengths,
                                    int64_t n_parameters, char** formula, char** aliases,
                                    kr_error** error);

/* Refuses values that a parameter of a named kernel cannot take in a fit. `parameter` is its name,
 * with or without a prefix. A variance or an offset is at least 0, and any other is above 0. */
KR_API kr_status kr_covariance_check(const char* parameter, const double* values, int64_t n_values,
                                     kr_error** error);

/* How many length scales suit the points x [N, D], whose columns may each have their own unit. It
 * is D if one column spreads over 3 times as far as another, or if one has just two values, as the
 * indicator of a group does. Otherwise it is 1. Constant columns do not count. */
KR_API kr_status kr_covariance_scales(const kr_buffer* x, const kr_options* options, int64_t* count,
                                      kr_error** error);

KR_API void kr_covariance_destroy(kr_covariance* covariance);

#ifdef __cplusplus
}
#endif

#endif
