/* A family of small problems with known answers, one kernel each. Any thread may use these. */
#pragma once

#include <kreduce/kreduce.h>

#include "support.h"

enum { MOST_POINTS = 1 << 20, WRONG_VALUES = 100 };

/* out[i] = Sum_j |x[i] - y[j]| + variant, on small integers, so that every sum is exact. */
kr_status create_problem(int variant, kr_plan** plan);

/* Runs it on m rows and n columns, in groups of `group` points (0 for no ranges). Gives the call's
 * status, or WRONG_VALUES. */
kr_status run_problem(const kr_plan* plan, int variant, int64_t m, int64_t n, int64_t group,
                      const kr_options* options);

/* Creates, runs and destroys. */
kr_status solve_problem(int variant, int64_t size, const kr_options* options);

/* A plan in x and y, like the problems, that takes LLVM a good part of a second. */
kr_plan* slow_to_compile(int variant);

/* A packed array of doubles, or of int64_t. */
kr_buffer doubles(const double* data, int32_t ndim, const int64_t* shape);
kr_buffer integers(const int64_t* data, int32_t ndim, const int64_t* shape);

kr_options* options_with_threads(int threads);
void set_setting(const char* name, const char* value);
int64_t statistic(const char* name);

/* A set-up for CMocka: no cache folder, no loaded kernels and no threads. */
int start_cold(void** state);
