#include "solve/linear/linearity.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"

namespace kr::solve {
namespace {

// How a value depends on the unknown. A sum has the later of its two terms' kinds, except that a
// constant plus a linear term is Affine.
enum class Dependence : uint8_t { Zero, Constant, Linear, Affine, Nonlinear };

bool varies(Dependence a) { return a >= Dependence::Linear; }

Dependence of_sum(Dependence a, Dependence b) {
  const auto [low, high] = std::minmax(a, b);
  return low == Dependence::Constant && high == Dependence::Linear ? Dependence::Affine : high;
}

Dependence of_product(Dependence a, Dependence b) {
  if (varies(a) && varies(b)) return Dependence::Nonlinear;
  return varies(a) || varies(b) ? std::max(a, b) : std::min(a, b);
}

Dependence of_operation(Op op, const std::array<Dependence, 3>& args) {
  const auto [a, b, c] = args;
  switch (op) {
    case Op::Repeat:
    case Op::Pin:
    case Op::Neg:
    case Op::Sum:
    case Op::Gather: return a;
    case Op::Add:
    case Op::Sub:
    case Op::Concat: return of_sum(a, b);
    case Op::Mul:
    case Op::Contract: return of_product(a, b);
    case Op::MulAdd: return of_sum(of_product(a, b), c);
    case Op::Div: return varies(b) ? Dependence::Nonlinear : a;
    case Op::Select: return varies(a) ? Dependence::Nonlinear : of_sum(b, c);
    default:
      return std::ranges::any_of(args, varies) ? Dependence::Nonlinear : Dependence::Constant;
  }
}

Dependence of_term(const Graph& graph, NodeId term, std::span<const Dependence> arrays) {
  std::vector<Dependence> nodes(graph.size());
  for (const NodeId id : graph.reachable(std::array{term})) {
    const Node node = graph[id];
    std::array<Dependence, 3> args{};
    std::ranges::transform(node.arguments(), args.begin(), [&](NodeId arg) { return nodes[arg]; });
    if (node.op == Op::Variable) {
      nodes[id] = arrays[node.index];
    } else {
      nodes[id] = graph.is_constant(id, 0) ? Dependence::Zero : of_operation(node.op, args);
    }
  }
  return nodes[term];
}

}  // namespace

void check_linear(const Plan& plan, int64_t unknown) {
  const Program& program = plan.program();
  if (const std::string_view name = program.reduction->entry.name; name != "Sum") {
    fail(KR_ERR_UNSUPPORTED, "only a Sum can be solved, and this reduction is ", name);
  }
  if (const Variable& variable = plan.inputs()[unknown]; variable.integer) {
    fail(KR_ERR_ARGUMENT, "the unknown ", named(variable.name),
         " is declared :int, but must be real");
  }
  std::vector<Dependence> arrays(program.arrays.size(), Dependence::Constant);
  arrays[program.inputs[unknown]] = Dependence::Linear;
  for (const Step& step : program.steps) {
    arrays[step.outputs.values()] = of_term(program.graph, step.term, arrays);
  }
  const Dependence result = arrays[program.outputs.values()];
  if (result == Dependence::Linear) return;
  const std::string& name = plan.inputs()[unknown].name;
  const char* reason = "it does not depend on it";
  if (result == Dependence::Affine) reason = "it adds a term without it";
  if (result == Dependence::Nonlinear) reason = "it may only be scaled, added and rearranged";
  fail(KR_ERR_NONLINEAR, "the formula is not linear in the unknown ", named(name), ": ", reason);
}

bool scales_unknown(const Graph& graph, NodeId term, ArrayId unknown) {
  std::vector<bool> depends(graph.size());
  for (const NodeId id : graph.reachable(std::array{term})) {
    const Node node = graph[id];
    if (node.op == Op::Variable) depends[id] = node.index == unknown;
    if (std::ranges::none_of(node.arguments(), [&](NodeId arg) { return depends[arg]; })) continue;
    depends[id] = true;
    const auto is_uniform = [&](NodeId arg) {
      return depends[arg] || graph.dim(graph.unrepeated(arg)) == 1;
    };
    if (!is_elementwise(node.op) || !std::ranges::all_of(node.arguments(), is_uniform))
      return false;
  }
  return true;
}

}  // namespace kr::solve
