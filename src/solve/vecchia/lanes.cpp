#include "solve/vecchia/lanes.h"

#include <algorithm>
#include <cstring>

// Each body is compiled once for each instruction set, inside the function that names that set.
#define KR_INLINE __attribute__((always_inline))

namespace kr::solve {
namespace {

// These may lie anywhere in an array of doubles. GCC drops the attributes if the width is a
// template's argument.
template <int kWidth>
struct Doubles;
template <>
struct Doubles<2> {
  using Vector __attribute__((vector_size(16), aligned(8), may_alias)) = double;
};
template <>
struct Doubles<4> {
  using Vector __attribute__((vector_size(32), aligned(8), may_alias)) = double;
};
template <>
struct Doubles<8> {
  using Vector __attribute__((vector_size(64), aligned(8), may_alias)) = double;
};

template <int kWidth>
struct Lanes {
  using Vector = typename Doubles<kWidth>::Vector;
  static constexpr int64_t kCount = kWidth;

  KR_INLINE static Vector& at(double* data) { return *reinterpret_cast<Vector*>(data); }
  KR_INLINE static const Vector& at(const double* data) {
    return *reinterpret_cast<const Vector*>(data);
  }

  KR_INLINE static double total(const Vector& vector) {
    if constexpr (kWidth == 2) {
      return vector[0] + vector[1];
    } else {
      using Half = Lanes<kWidth / 2>;
      typename Half::Vector halves[2];
      std::memcpy(halves, &vector, sizeof vector);
      return Half::total(halves[0] + halves[1]);
    }
  }
};

#if defined(__x86_64__)
template <class Body>
[[gnu::target("avx512f")]] void in_avx512(const Body& body) {
  body(Lanes<8>());
}
template <class Body>
[[gnu::target("avx2,fma")]] void in_avx2(const Body& body) {
  body(Lanes<4>());
}
#endif

template <class Body>
void in_lanes([[maybe_unused]] Isa isa, const Body& body) {
#if defined(__x86_64__)
  if (isa == Isa::Avx512) return in_avx512(body);
  if (isa == Isa::Avx2) return in_avx2(body);
#endif
  body(Lanes<2>());
}

// A triangle is packed by rows, and each entry has a lane for every block of the group.
constexpr int64_t place(int64_t row, int64_t column) {
  return (row * (row + 1) / 2 + column) * kGroupBlocks;
}

// So many independent sums hide the latency of an addition.
constexpr int64_t kSums = 4;

}  // namespace

// The diagonal holds the inverses of the pivots.
bool factorise_group(Isa isa, const double* squares, double* factors) {
  for (int64_t i = 0; i < kBlockSide; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      for (int64_t lane = 0; lane < kGroupBlocks; ++lane) {
        factors[place(i, j) + lane] = squares[lane * kBlockEntries + i * kBlockSide + j];
      }
    }
  }
  in_lanes(isa, [&]<class L>(L) KR_INLINE {
    for (double* lanes = factors; lanes < factors + kGroupBlocks; lanes += L::kCount) {
      typename L::Vector pivots[kBlockSide];
      typename L::Vector scaled[kBlockSide];
      for (int64_t j = 0; j < kBlockSide; ++j) {
        typename L::Vector pivot = L::at(lanes + place(j, j));
        for (int64_t k = 0; k < j; ++k) {
          scaled[k] = L::at(lanes + place(j, k)) * pivots[k];
          pivot -= scaled[k] * L::at(lanes + place(j, k));
        }
        pivots[j] = pivot;
        const typename L::Vector inverse = L::at(lanes + place(j, j)) = 1 / pivot;
        for (int64_t i = j + 1; i < kBlockSide; i += kSums) {
          double* rows[kSums];
          typename L::Vector sums[kSums];
          for (int64_t s = 0; s < kSums; ++s) {
            rows[s] = lanes + place(std::min(i + s, kBlockSide - 1), 0);
            sums[s] = L::at(rows[s] + j * kGroupBlocks);
          }
          for (int64_t k = 0; k < j; ++k) {
            for (int64_t s = 0; s < kSums; ++s)
              sums[s] -= L::at(rows[s] + k * kGroupBlocks) * scaled[k];
          }
          for (int64_t s = 0; s < kSums; ++s) L::at(rows[s] + j * kGroupBlocks) = sums[s] * inverse;
        }
      }
    }
  });
  const auto is_usable = [](double inverse) { return inverse > 0 && inverse < __builtin_inf(); };
  for (int64_t j = 0; j < kBlockSide; ++j) {
    const double* inverses = factors + place(j, j);
    if (!std::all_of(inverses, inverses + kGroupBlocks, is_usable)) return false;
  }
  return true;
}

void solve_group(Isa isa, const double* factors, double* vectors) {
  in_lanes(isa, [&]<class L>(L) KR_INLINE {
    for (int64_t first = 0; first < kGroupBlocks; first += L::kCount) {
      const double* lanes = factors + first;
      double* own = vectors + first * kBlockSide;
      typename L::Vector x[kBlockSide] = {};
      for (int64_t i = 0; i < kBlockSide; ++i) {
        for (int64_t lane = 0; lane < L::kCount; ++lane) x[i][lane] = own[lane * kBlockSide + i];
      }
      for (int64_t k = 0; k < kBlockSide; ++k) {
        const typename L::Vector solved = x[k];
        for (int64_t i = k + 1; i < kBlockSide; ++i) x[i] -= L::at(lanes + place(i, k)) * solved;
        x[k] *= L::at(lanes + place(k, k));
      }
      for (int64_t i = kBlockSide - 1; i >= 0; --i) {
        const typename L::Vector solved = x[i];
        for (int64_t k = 0; k < i; ++k) x[k] -= L::at(lanes + place(i, k)) * solved;
        for (int64_t lane = 0; lane < L::kCount; ++lane) own[lane * kBlockSide + i] = solved[lane];
      }
    }
  });
}

void subtract_gram(Isa isa, Columns features, const int32_t* members, double* square) {
  in_lanes(isa, [&]<class L>(L) KR_INLINE {
    // The tile of sums must leave registers for its operands.
    constexpr int64_t kTall = L::kCount == 8 ? kSums : kSums / 2;
    const double* rows[kBlockSide];
    for (int64_t k = 0; k < kBlockSide; ++k) rows[k] = &features(members[k], 0);
    for (int64_t i = 0; i < kBlockSide; i += kTall) {
      for (int64_t j = 0; j < i + kTall; j += kSums) {
        typename L::Vector sums[kTall][kSums] = {};
        for (int64_t k = 0; k < features.columns; k += L::kCount) {
#pragma GCC unroll 4
          for (int64_t a = 0; a < kTall; ++a) {
#pragma GCC unroll 4
            for (int64_t b = 0; b < kSums; ++b)
              sums[a][b] += L::at(rows[i + a] + k) * L::at(rows[j + b] + k);
          }
        }
#pragma GCC unroll 4
        for (int64_t a = 0; a < kTall; ++a) {
#pragma GCC unroll 4
          for (int64_t b = 0; b < kSums; ++b)
            square[(i + a) * kBlockSide + j + b] -= L::total(sums[a][b]);
        }
      }
    }
  });
}

void combine_rows(Isa isa, Columns features, const int32_t* members, const double* weights,
                  double* out) {
  std::fill_n(out, features.columns, 0);
  in_lanes(isa, [=]<class L>(L) KR_INLINE {
    for (int64_t i = 0; i < kBlockSide; i += kSums) {
      const double* rows[kSums];
      double factors[kSums];
      for (int64_t s = 0; s < kSums; ++s) {
        rows[s] = &features(members[i + s], 0);
        factors[s] = weights[i + s];
      }
      for (int64_t k = 0; k < features.columns; k += L::kCount) {
        typename L::Vector sum = L::at(out + k);
        for (int64_t s = 0; s < kSums; ++s) sum += factors[s] * L::at(rows[s] + k);
        L::at(out + k) = sum;
      }
    }
  });
}

void project_rows(Isa isa, Columns features, const int32_t* members, const double* vector,
                  double* out) {
  in_lanes(isa, [=]<class L>(L) KR_INLINE {
    for (int64_t i = 0; i < kBlockSide; i += kSums) {
      const double* rows[kSums];
      for (int64_t s = 0; s < kSums; ++s) rows[s] = &features(members[i + s], 0);
      typename L::Vector sums[kSums] = {};
      for (int64_t k = 0; k < features.columns; k += L::kCount) {
        for (int64_t s = 0; s < kSums; ++s) sums[s] += L::at(rows[s] + k) * L::at(vector + k);
      }
      for (int64_t s = 0; s < kSums; ++s) out[i + s] = L::total(sums[s]);
    }
  });
}

void add_outer_products(Isa isa, Columns features, const int32_t* members, const double* a,
                        const double* p, const double* b, const double* q) {
  in_lanes(isa, [=]<class L>(L) KR_INLINE {
    const int64_t columns = features.columns;
    for (int64_t i = 0; i < kBlockSide; ++i) {
      double* row = &features(members[i], 0);
      const double of_p = a[i];
      const double of_q = b[i];
      for (int64_t k = 0; k < columns; k += L::kCount) {
        L::at(row + k) += of_p * L::at(p + k) + of_q * L::at(q + k);
      }
    }
  });
}

}  // namespace kr::solve
