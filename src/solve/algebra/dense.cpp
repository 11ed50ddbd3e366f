#include "solve/algebra/dense.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "solve/algebra/dense_tile.h"
#include "solve/algebra/lapack.h"

namespace kr::solve {
namespace {

// One call of LAPACK makes this many multiplications, which take a few milliseconds.
constexpr int64_t kTileWork = int64_t{1} << 27;
// A product with fewer tiles than this is cut along its sum too.
constexpr int64_t kEnoughTiles = 16;

template <class T>
const LapackFunctions<T>& routines_for() {
  if constexpr (std::is_same_v<T, float>) {
    return Lapack::get().float32;
  } else {
    return Lapack::get().float64;
  }
}

// Describes a view as Fortran sees it: by columns, or else as the transpose of what is stored.
struct FortranLayout {
  template <class T>
  explicit FortranLayout(MatrixView<T> a)
      : by_columns(a.row_stride == 1 && (a.columns == 1 || a.column_stride >= a.rows)),
        leading(by_columns ? std::max(a.column_stride, a.rows)
                           : std::max(a.row_stride, a.columns)) {}
  bool by_columns;
  int64_t leading;
};

template <class T>
void check_strides(MatrixView<T> a) {
  if (std::max(a.row_stride, a.column_stride) > std::numeric_limits<int32_t>::max()) {
    fail(KR_ERR_LIMIT, "a matrix of ", a.rows, " x ", a.columns, " is beyond LAPACK's integers");
  }
}

// These three make one call each, on views that are not empty.
template <class T>
void multiply_tile(MatrixView<T> c, MatrixView<T> a, MatrixView<T> b, T alpha, T beta) {
  if (!FortranLayout(c).by_columns) {
    c = c.transposed();
    a = std::exchange(b, a.transposed()).transposed();
  }
  const FortranLayout in_a(a);
  const FortranLayout in_b(b);
  const FortranLayout in_c(c);
  Lapack::get().run_tile([&] {
    routines_for<T>().gemm(in_a.by_columns ? "N" : "T", in_b.by_columns ? "N" : "T", &c.rows,
                           &c.columns, &a.columns, &alpha, a.data, &in_a.leading, b.data,
                           &in_b.leading, &beta, c.data, &in_c.leading, 1, 1);
  });
}

template <class T>
void solve_tile(MatrixView<T> l, bool transposed, MatrixView<T> b) {
  const bool left = FortranLayout(b).by_columns;
  if (!left) b = b.transposed();
  const FortranLayout in_l(l);
  const FortranLayout in_b(b);
  const bool flipped = transposed != (left != in_l.by_columns);
  const T one = 1;
  Lapack::get().run_tile([&] {
    routines_for<T>().trsm(left ? "L" : "R", in_l.by_columns ? "L" : "U", flipped ? "T" : "N", "N",
                           &b.rows, &b.columns, &one, l.data, &in_l.leading, b.data, &in_b.leading,
                           1, 1, 1, 1);
  });
}

template <class T>
bool factor_tile(MatrixView<T> a) {
  const FortranLayout in_a(a);
  int64_t failed_at = 0;
  Lapack::get().run_tile([&] {
    routines_for<T>().potrf(in_a.by_columns ? "L" : "U", &a.rows, a.data, &in_a.leading, &failed_at,
                            1);
  });
  for (int64_t k = 0; k < a.rows; ++k) {
    if (!std::isfinite(a(k, k))) return false;
  }
  return failed_at == 0;
}

template <class T>
void scale_matrix(MatrixView<T> c, T factor) {
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) c(i, j) = factor == 0 ? 0 : factor * c(i, j);
  }
}

// Computes the product in tiles of c, leaving out those above the diagonal if `lower`.
template <class T>
void multiply_tiles(SolverCall& call, MatrixView<T> c, MatrixView<T> a, MatrixView<T> b, T alpha,
                    T beta, bool lower) {
  for (const MatrixView<T>& matrix : {c, a, b}) check_strides(matrix);
  if (c.rows == 0 || c.columns == 0) return;
  const int64_t depth = a.columns;
  if (depth == 0) return scale_matrix(c, beta);
  const int64_t across = ceil_div(c.columns, kDenseTile);
  const int64_t tiles = ceil_div(c.rows, kDenseTile) * across;
  // A thin product is bound by memory, where an element costs as much as many multiplications.
  const auto side = [](int64_t extent) { return std::clamp<int64_t>(extent, 64, kDenseTile); };
  const int64_t step = kTileWork / (side(c.rows) * side(c.columns));
  const int64_t most_parts = std::clamp<int64_t>(kEnoughTiles / tiles, 1, ceil_div(depth, step));
  const int64_t part_depth = ceil_div(depth, most_parts);
  const int64_t parts = ceil_div(depth, part_depth);
  const Matrix<T> others(call.memory, (parts - 1) * c.rows, c.columns);

  // Long sums go in rounds, between which the call can be cancelled.
  for (int64_t offset = 0; offset < part_depth; offset += step) {
    on_tiles(call, tiles * parts, [&](int64_t index) {
      const int64_t part = index / tiles;
      const int64_t row = index % tiles / across * kDenseTile;
      const int64_t column = index % across * kDenseTile;
      const int64_t begin = part * part_depth + offset;
      const int64_t count = std::min({step, part_depth - offset, depth - begin});
      if (count <= 0 || (lower && column > row)) return;
      const int64_t rows = std::min(kDenseTile, c.rows - row);
      const int64_t columns = std::min(kDenseTile, c.columns - column);
      const MatrixView<T> target = part == 0 ? c : others.row_range((part - 1) * c.rows, c.rows);
      multiply_tile(target.block(row, column, rows, columns), a.block(row, begin, rows, count),
                    b.block(begin, column, count, columns), alpha,
                    part == 0 && offset == 0 ? beta : 1);
    });
  }
  for (int64_t i = 0; i < others.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) c(i % c.rows, j) += others(i, j);
  }
}

template <class T>
void solve_triangle(SolverCall& call, MatrixView<T> l, bool transposed, MatrixView<T> b) {
  check_strides(b);
  const int64_t n = l.rows;
  for (int64_t passed = 0; passed < n; passed += kDenseTile) {
    const int64_t size = std::min(kDenseTile, n - passed);
    const int64_t rest = n - passed - size;
    const int64_t at = transposed ? rest : passed;
    const MatrixView<T> solved = b.row_range(at, size);
    on_tiles(call, ceil_div(b.columns, kDenseTile), [&](int64_t tile) {
      const int64_t begin = tile * kDenseTile;
      solve_tile(l.block(at, at, size, size), transposed,
                 solved.column_range(begin, std::min(kDenseTile, b.columns - begin)));
    });
    if (rest == 0) break;
    const MatrixView<T> panel =
        transposed ? l.block(at, 0, size, rest).transposed() : l.block(at + size, at, rest, size);
    multiply(call, b.row_range(transposed ? 0 : at + size, rest), panel, solved, -1, 1);
  }
}

}  // namespace

void on_tiles(SolverCall& call, int64_t count, FunctionRef<void(int64_t)> task) {
  const Lapack& lapack = Lapack::get();
  lapack.without_threads([&] { call.parallel(count, lapack.most_callers(), task); });
}

bool cholesky_in_task(Columns a) { return factor_tile(a); }

void solve_lower_in_task(Columns l, bool transposed, Columns b) { solve_tile(l, transposed, b); }

template <class T>
void multiply(SolverCall& call, MatrixView<T> c, MatrixView<T> a, MatrixView<T> b, double alpha,
              double beta) {
  multiply_tiles(call, c, a, b, static_cast<T>(alpha), static_cast<T>(beta), false);
}

template <class T>
void gram(SolverCall& call, MatrixView<T> c, MatrixView<T> a, double alpha, double beta) {
  multiply_tiles(call, c, a, a.transposed(), static_cast<T>(alpha), static_cast<T>(beta), true);
}

template <class T>
bool cholesky(SolverCall& call, MatrixView<T> a) {
  check_strides(a);
  for (int64_t at = 0; at < a.rows; at += kDenseTile) {
    const int64_t size = std::min(kDenseTile, a.rows - at);
    const int64_t rest = a.rows - at - size;
    const MatrixView<T> corner = a.block(at, at, size, size);
    bool factored = false;
    on_tiles(call, 1, [&](int64_t) { factored = factor_tile(corner); });
    if (!factored || rest == 0) return factored;
    const MatrixView<T> panel = a.block(at + size, at, rest, size);
    solve_lower(call, corner, panel.transposed());
    gram(call, a.block(at + size, at + size, rest, rest), panel, -1, 1);
  }
  return true;
}

template <class T>
void solve_lower(SolverCall& call, MatrixView<T> l, MatrixView<T> b) {
  solve_triangle(call, l, false, b);
}

template <class T>
void solve_lower_transposed(SolverCall& call, MatrixView<T> l, MatrixView<T> b) {
  solve_triangle(call, l, true, b);
}

double factored_log_determinant(MatrixView<double> l) {
  double total = 0;
  for (int64_t k = 0; k < l.rows; ++k) total += 2 * std::log(l(k, k));
  return total;
}

// The lower triangle's columns from `at` on depend only on the trailing block of l. Using that
// saves two thirds of the work.
Matrix<double> invert_factored(SolverCall& call, MatrixView<double> l) {
  const int64_t n = l.rows;
  Matrix<double> inverse(call.memory, n, n);
  for (int64_t at = 0; at < n; at += kDenseTile) {
    const MatrixView<double> panel = inverse.block(at, at, n - at, std::min(kDenseTile, n - at));
    for (int64_t k = 0; k < panel.columns; ++k) panel(k, k) = 1;
    solve_factored(call, l.block(at, at, n - at, n - at), panel);
    for (int64_t i = 0; i < panel.rows; ++i) {
      for (int64_t j = 0; j < std::min(i, panel.columns); ++j)
        inverse(at + j, at + i) = panel(i, j);
    }
  }
  return inverse;
}

#define KR_INSTANTIATE_DENSE(T)                                                            \
  template void multiply(SolverCall&, MatrixView<T>, MatrixView<T>, MatrixView<T>, double, \
                         double);                                                          \
  template void gram(SolverCall&, MatrixView<T>, MatrixView<T>, double, double);           \
  template bool cholesky(SolverCall&, MatrixView<T>);                                      \
  template void solve_lower(SolverCall&, MatrixView<T>, MatrixView<T>);                    \
  template void solve_lower_transposed(SolverCall&, MatrixView<T>, MatrixView<T>);
KR_INSTANTIATE_DENSE(float)
KR_INSTANTIATE_DENSE(double)
#undef KR_INSTANTIATE_DENSE

}  // namespace kr::solve
