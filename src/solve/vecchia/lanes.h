#pragma once

// Arithmetic on the small blocks of a Vecchia factor, in the vectors of an instruction set.

#include <cstdint>

#include "base/isa.h"
#include "solve/algebra/matrix.h"

namespace kr::solve {

// A block is a point's neighbours, and then the point itself.
constexpr int64_t kBlockSide = 32;
constexpr int64_t kBlockEntries = kBlockSide * kBlockSide;
// So many blocks are factorised together, one in each lane. Ranks are multiples of this too.
constexpr int64_t kGroupBlocks = 8;
constexpr int64_t kGroupFactorSize = kGroupBlocks * kBlockSide * (kBlockSide + 1) / 2;

// Writes the LDL' factors of a group of squares, from their lower triangles. Gives false unless all
// of them are positive definite.
[[nodiscard]] bool factorise_group(Isa isa, const double* squares, double* factors);
// Multiplies a vector for each block of a group by the inverse of that block.
void solve_group(Isa isa, const double* factors, double* vectors);

// In these, F is the rows of `features` that a block's members name.

// The lower triangle of the square loses F F'.
void subtract_gram(Isa isa, Columns features, const int32_t* members, double* square);
// out = F' weights
void combine_rows(Isa isa, Columns features, const int32_t* members, const double* weights,
                  double* out);
// out = F vector
void project_rows(Isa isa, Columns features, const int32_t* members, const double* vector,
                  double* out);
// F gains a p' + b q'.
void add_outer_products(Isa isa, Columns features, const int32_t* members, const double* a,
                        const double* p, const double* b, const double* q);

}  // namespace kr::solve
