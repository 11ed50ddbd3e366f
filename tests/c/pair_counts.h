/* Ranges, and the matrices [M, N] that say how many times they make each pair take part. */
#ifndef KREDUCE_TESTS_PAIR_COUNTS_H
#define KREDUCE_TESTS_PAIR_COUNTS_H

#include "arrays.h"

/* Three int64 or int32 arrays, with blocks of `rows` and intervals of `columns`. Blocks are in
 * random order and leave rows out; intervals are unsorted and overlap; either may be empty. */
void random_range_arrays(int64_t rows, int64_t columns, int index_base, Type type, Layout layout,
                         Array** arrays);

kr_ranges* new_ranges(Array* const* arrays, int n_arrays, int index_base);

/* A copy of what kr_ranges_array gives. */
Array* range_array(const kr_ranges* ranges, int64_t which);

/* by_j says whether the blocks are blocks of j. */
int* counts_of_arrays(Array* const* arrays, int by_j, int64_t m, int64_t n, int index_base);
int* counts_of_ranges(const kr_ranges* ranges, int by_j, int64_t m, int64_t n, int index_base);

/* Both halves of the six arrays give these counts. */
void assert_counts(const kr_ranges* ranges, const int* counts, int64_t m, int64_t n,
                   int index_base);

#endif
