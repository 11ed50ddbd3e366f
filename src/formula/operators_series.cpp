// Recurrences along a vector. Each step is a few vector nodes, whatever its length.
#include <algorithm>
#include <array>
#include <utility>

#include "formula/call.h"
#include "formula/operators.h"

namespace kr {
namespace {

// The Cox-de Boor recurrence, one degree at a time.
Expr b_spline(const OperatorCall& call) {
  const Expr knots = call.formula(0);
  const Expr x = call.scalar(1);
  const int64_t degree = call.integer(2);
  if (degree < 0) call.reject_argument(2, "the degree must be at least 0, not ", degree);
  if (knots.dim() < degree + 2) {
    call.reject(call.describe(0), " but degree ", degree, " needs at least ", degree + 2, " knots");
  }
  int64_t n = knots.dim() - 1;
  const Expr started = knots.extract(0, n) <= x;
  Expr basis = started * (x < knots.extract(1, n));
  for (int64_t p = 1; p <= degree; ++p) {
    const Expr starts = knots.extract(0, n);
    const Expr width = knots.extract(p, n) - starts;
    const Expr ratio = basis / width;
    const Expr share = select(width, ratio, call.constant(0));  // an empty span counts 0
    --n;
    const Expr rising = (x - knots.extract(0, n)) * share.extract(0, n);
    basis = rising + (knots.extract(p + 1, n) - x) * share.extract(1, n);
  }
  return basis;
}

// The cells (a, b) of the table with one value of a + b, in order of a.
struct AntiDiagonal {
  Expr cells;
  int64_t first_row = 0;

  Expr rows(int64_t from, int64_t count) const { return cells.extract(from - first_row, count); }
};

Expr soft_minimum(const std::array<Expr, 3>& terms, Expr softness) {
  const Expr least = apply(Op::Minimum, apply(Op::Minimum, terms[0], terms[1]), terms[2]);
  Expr total = softness.constant(0);
  for (const Expr term : terms) total = total + apply(Op::Exp, (least - term) / softness);
  return least - softness * apply(Op::Log, total);
}

// Cells on the edges of the table have one predecessor and are handled apart. Padding with
// infinities instead would put NaN into the derivatives.
Expr soft_dtw(const OperatorCall& call) {
  const Expr f = call.formula(0);
  const Expr g = call.formula(1);
  const Expr softness = call.scalar(2);
  AntiDiagonal previous;
  AntiDiagonal before;
  for (int64_t k = 0; k <= f.dim() + g.dim() - 2; ++k) {
    const int64_t first = std::max<int64_t>(0, k - g.dim() + 1);
    const int64_t last = std::min(k, f.dim() - 1);
    Expr reached;
    const auto append = [&](Expr part) {
      reached = reached.id == kNoNode ? part : concat(reached, part);
    };
    if (first == 0) append(k == 0 ? call.constant(0) : previous.rows(0, 1));
    const int64_t from = std::max<int64_t>(first, 1);
    if (const int64_t inner = std::min(last, k - 1) - from + 1; inner > 0) {
      append(soft_minimum({before.rows(from - 1, inner), previous.rows(from - 1, inner),
                           previous.rows(from, inner)},
                          softness));
    }
    if (last == k && k > 0) append(previous.rows(k - 1, 1));
    const int64_t count = last - first + 1;
    const Expr reversed = g.gather({count}, {k - first, {-1}});
    before = std::exchange(previous, {square(f.extract(first, count) - reversed) + reached, first});
  }
  return previous.cells;
}

constexpr auto kSeriesOperators = std::to_array<Operator>({
    {"BSpline", "BSpline(t,f,n): the B-spline basis of degree n on the knots t, at the scalar f",
     b_spline},
    {"SoftDTW_SqDist",
     "SoftDTW_SqDist(f,g,s): soft dynamic time warping between two series, with softness s",
     soft_dtw},
});

}  // namespace

std::span<const Operator> series_operators() { return kSeriesOperators; }

}  // namespace kr
