// The local derivative of each primitive, which forward and reverse mode share.
#include <numbers>

#include "base/error.h"
#include "formula/differential.h"
#include "formula/expr.h"

namespace kr {
namespace {

Partial scaled(double coefficient, Expr factor) {
  return {.coefficient = coefficient, .factors = {factor.id, kNoNode, kNoNode}};
}

Partial ratio(double coefficient, Expr numerator, Expr divisor) {
  Partial partial = scaled(coefficient, numerator);
  partial.divisor = divisor.id;
  return partial;
}

Partial where(Expr condition, bool holds) { return {.mask = {condition.id, !holds}}; }

Partial unary_partial(Op op, Expr self, Expr a) {
  const Expr one = a.constant(1);
  switch (op) {
    case Op::Repeat:
    case Op::Pin:
    case Op::Sum: return {};
    case Op::Neg: return {.coefficient = -1};
    case Op::Abs: return scaled(1, sign(a));
    case Op::Sqrt: return scaled(0.5, apply(Op::Rsqrt, a));
    case Op::Rsqrt: return {.coefficient = -0.5, .factors = {self.id, self.id, self.id}};
    case Op::Exp: return scaled(1, self);
    case Op::Exp2: return scaled(std::numbers::ln2, self);
    case Op::Expm1: return scaled(1, apply(Op::Exp, a));
    case Op::Log: return ratio(1, one, a);
    case Op::Log1p: return ratio(1, one, one + a);
    case Op::XLogX: return scaled(1, apply(Op::Log, a) + one);
    case Op::Sin: return scaled(1, apply(Op::Cos, a));
    case Op::Cos: return scaled(-1, apply(Op::Sin, a));
    case Op::Asin:
    case Op::Acos:
      return ratio(op == Op::Asin ? 1 : -1, one, apply(Op::Sqrt, (one - a) * (one + a)));
    case Op::Atan: return ratio(1, one, one + square(a));
    case Op::Tanh: return scaled(1, one - square(self));
    case Op::Erf: return scaled(2 * std::numbers::inv_sqrtpi, apply(Op::Exp, -square(a)));
    case Op::Sigmoid: return scaled(1, self * (one - self));
    case Op::Min: {
      const Expr winner = apply(Op::ArgMin, a);
      return where(apply(Op::Equal, a.with(a.graph->iota(a.dim())), winner), true);
    }
    default: fail(KR_ERR_INTERNAL, "primitive ", static_cast<int>(op), " has no derivative");
  }
}

// The masks remove 0 * infinity at a base of 0, where the power is constant.
Partial power_partial(Expr self, Expr base, Expr exponent, bool in_base) {
  if (!in_base) return {.factors = {self.id, apply(Op::Log, base).id, kNoNode}, .mask = {self.id}};
  const Expr one = base.constant(1);
  const Expr lowered = apply(Op::Pow, base, exponent - one);
  return {.factors = {exponent.id, lowered.id, kNoNode}, .mask = {select(exponent, one, base).id}};
}

Partial binary_partial(Op op, Expr self, Expr a, Expr b, bool first) {
  switch (op) {
    case Op::Add: return {};
    case Op::Sub: return {.coefficient = first ? 1.0 : -1.0};
    case Op::Mul: return scaled(1, first ? b : a);
    case Op::Div: return first ? Partial{.divisor = b.id} : ratio(-1, self, b);
    case Op::Pow: return power_partial(self, a, b, first);
    case Op::Atan2: return ratio(first ? 1 : -1, first ? b : a, square(a) + square(b));
    case Op::Minimum: return where(b < a, !first);  // the first operand wins a tie
    case Op::Maximum: return where(a < b, !first);
    default: fail(KR_ERR_INTERNAL, "primitive ", static_cast<int>(op), " has no derivative");
  }
}

}  // namespace

bool is_differentiable(Op op, size_t operand) {
  if (op == Op::Select) return operand != 0;
  return op != Op::Floor && op != Op::ArgMin && !is_comparison(op);
}

Partial partial_derivative(Graph& graph, NodeId id, size_t operand) {
  const Node node = graph[id];
  const Expr self{&graph, id};
  const Expr a = self.with(node.args[0]);
  const Expr b = self.with(node.args[1]);
  if (node.op == Op::Select) return where(a, operand == 1);
  if (node.op == Op::MulAdd) return operand == 2 ? Partial{} : scaled(1, operand == 0 ? b : a);
  if (b.id == kNoNode) return unary_partial(node.op, self, a);
  return binary_partial(node.op, self, a, b, operand == 0);
}

}  // namespace kr
