/* Registers the entry points with R. */
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "glue.h"

/* The cast through void (*)(void) tells the compiler that the change of type is meant. */
#define ENTRY(name, arity) {#name, (DL_FUNC)(void (*)(void))(name), arity}

static const R_CallMethodDef entries[] = {
    ENTRY(plan_create, 6),
    ENTRY(plan_derive, 3),
    ENTRY(plan_bind, 5),
    ENTRY(plan_bound_memory, 1),
    ENTRY(plan_variables, 1),
    ENTRY(plan_saving, 1),
    ENTRY(plan_keeps_i, 1),
    ENTRY(tensor_create, 2),
    ENTRY(tensors_are_plain, 2),
    ENTRY(tensor_combine, 4),
    ENTRY(graph_sort, 1),
    ENTRY(graph_text, 1),
    ENTRY(plan_run, 5),
    ENTRY(plan_memory, 4),
    ENTRY(plan_compile, 2),
    ENTRY(plan_explain, 3),
    ENTRY(kernel_formula, 4),
    ENTRY(kernel_choose, 6),
    ENTRY(ranges_create, 1),
    ENTRY(ranges_from_groups, 3),
    ENTRY(ranges_from_mask, 4),
    ENTRY(ranges_from_grid, 5),
    ENTRY(ranges_arrays, 2),
    ENTRY(solve_system, 7),
    ENTRY(plan_bytes, 1),
    ENTRY(plan_read, 1),
    ENTRY(plan_bound_bits, 2),
    ENTRY(plan_bind_like, 3),
    ENTRY(model_bytes, 1),
    ENTRY(model_read, 1),
    ENTRY(model_describe, 1),
    ENTRY(gp_likelihood, 7),
    ENTRY(gp_fit, 6),
    ENTRY(nystrom_fit, 9),
    ENTRY(model_sample, 4),
    ENTRY(covariance_create, 5),
    ENTRY(covariance_combine, 3),
    ENTRY(covariance_prefixes, 2),
    ENTRY(covariance_text, 4),
    ENTRY(covariance_check, 2),
    ENTRY(covariance_scales, 1),
    ENTRY(model_predict, 4),
    ENTRY(model_arrays, 1),
    ENTRY(model_estimate, 2),
    ENTRY(integer64_values, 1),
    ENTRY(abi_versions, 0),
    ENTRY(list_names, 1),
    ENTRY(setting_get, 1),
    ENTRY(setting_set, 2),
    ENTRY(statistic, 1),
    ENTRY(gpu_count, 0),
    ENTRY(cache_clear, 0),
    ENTRY(release_memory, 0),
    ENTRY(diagnostics, 0),
    ENTRY(solve_gradients, 9),
    {NULL, NULL, 0},
};

attribute_visible void R_init_kreduce(DllInfo* dll);

void R_init_kreduce(DllInfo* dll) {
  R_registerRoutines(dll, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(dll, FALSE);
  R_forceSymbols(dll, TRUE);
}
