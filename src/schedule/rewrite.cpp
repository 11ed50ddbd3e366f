#include "schedule/rewrite.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace kr {
namespace {

// A vector this short is cheaper to scale than to keep apart from its scalar.
constexpr int32_t kShortVector = 8;

// scale * scalar * vector, any of which may be missing.
struct Product {
  NodeId scale = kNoNode;   // of constants and parameters
  NodeId scalar = kNoNode;  // varies with the row or the column
  NodeId vector = kNoNode;

  bool varies() const { return scalar != kNoNode || vector != kNoNode; }
};

class ScaleFolder {
 public:
  explicit ScaleFolder(Schedule& schedule)
      : schedule_(schedule),
        old_(std::exchange(schedule.graph, {})),
        graph_(schedule.graph),
        levels_(levels_of(old_, schedule.inputs)),
        exact_(rounding_matters(old_, std::array{schedule.term, schedule.addend})),
        products_(old_.size()) {}

  void run() {
    for (const NodeId id : old_.reachable(std::array{schedule_.term, schedule_.addend})) {
      products_[id] = levels_[id] == Level::Pair && !exact_[id] ? regrouped(id) : copied(id);
    }
    schedule_.term = whole(schedule_.term);
    if (schedule_.addend == kNoNode) return;
    Product addend = products_[schedule_.addend];
    if (levels_[schedule_.addend] == Level::Pair) {
      schedule_.sum_scale = guarded(std::exchange(addend.scale, kNoNode));
    }
    schedule_.addend = multiplied(addend);
  }

 private:
  NodeId times(NodeId a, NodeId b) {
    if (a == kNoNode || b == kNoNode) return a == kNoNode ? b : a;
    return graph_.mul(a, b);
  }
  NodeId or_one(NodeId id) { return id == kNoNode ? graph_.constant(1) : id; }

  NodeId guarded(NodeId scale) {
    if (scale == kNoNode) return scale;
    const Node node = graph_[scale];
    const double size = std::abs(node.value);
    const bool safe =
        node.op == Op::Constant && size < schedule_.scale_limit && size > 1 / schedule_.scale_limit;
    if (!safe) schedule_.guards.push_back(scale);
    return scale;
  }
  NodeId scale_times(NodeId a, NodeId b) {
    return a == kNoNode || b == kNoNode ? times(a, b) : guarded(times(guarded(a), guarded(b)));
  }

  NodeId multiplied(const Product& p) { return times(times(p.scale, p.scalar), p.vector); }
  NodeId whole(NodeId id) { return id == kNoNode ? kNoNode : multiplied(products_[id]); }

  Product single(NodeId value, Level level) {
    if (graph_.dim(value) > 1) return {.vector = value};
    return level <= Level::Parameter ? Product{.scale = value} : Product{.scalar = value};
  }

  Product copied(NodeId id) {
    const Node node = old_[id];
    return single(
        graph_.copy(old_, id, {whole(node.args[0]), whole(node.args[1]), whole(node.args[2])}),
        levels_[id]);
  }

  Product product(Product a, Product b) {
    const NodeId scale = scale_times(a.scale, b.scale);
    // The scale now comes after a factor that it was written before.
    if (a.varies() && b.varies()) guarded(scale);
    if (a.vector != kNoNode && b.vector != kNoNode && graph_.dim(a.vector) <= kShortVector) {
      return {scale, kNoNode, times(times(a.scalar, a.vector), times(b.scalar, b.vector))};
    }
    return {scale, times(a.scalar, b.scalar), times(a.vector, b.vector)};
  }

  Product regrouped(NodeId id) {
    const Node node = old_[id];
    if (node.op == Op::Variable) return copied(id);
    const Product a = products_[node.args[0]];
    switch (node.op) {
      case Op::Neg: return {graph_.neg(or_one(a.scale)), a.scalar, a.vector};
      case Op::Mul: return product(a, products_[node.args[1]]);
      case Op::Div: {
        if (levels_[node.args[1]] > Level::Parameter) break;
        const NodeId inverse = guarded(graph_.div(graph_.constant(1), whole(node.args[1])));
        return product(a, single(inverse, Level::Parameter));
      }
      case Op::Sum: return {guarded(a.scale), times(a.scalar, graph_.sum(a.vector)), kNoNode};
      case Op::Exp: {
        if (a.scale == kNoNode) break;
        const NodeId scale = scale_times(a.scale, graph_.constant(std::numbers::log2e));
        return single(graph_.apply(Op::Exp2, multiplied({scale, a.scalar, a.vector})), Level::Pair);
      }
      default: break;
    }
    return copied(id);
  }

  Schedule& schedule_;
  const Graph old_;
  Graph& graph_;
  std::vector<Level> levels_;
  std::vector<bool> exact_;
  std::vector<Product> products_;
};

}  // namespace

void fold_scales(Schedule& schedule) { ScaleFolder(schedule).run(); }

void fuse_multiply_adds(Schedule& schedule) {
  const Graph old = std::exchange(schedule.graph, {});
  Graph& graph = schedule.graph;
  std::vector<NodeId*> roots = {&schedule.term, &schedule.addend, &schedule.sum_scale};
  for (NodeId& guard : schedule.guards) roots.push_back(&guard);
  std::vector<NodeId> root_ids;
  for (const NodeId* root : roots) root_ids.push_back(*root);

  const std::vector<NodeId> nodes = old.reachable(root_ids);
  const std::vector<Level> levels = levels_of(old, schedule.inputs);
  const std::vector<bool> exact = rounding_matters(old, root_ids);
  std::vector<int32_t> uses(old.size());
  for (const NodeId id : nodes) {
    const Node node = old[id];
    for (const NodeId operand : node.operands()) ++uses[operand];
  }

  std::vector<NodeId> copies(old.size(), kNoNode);
  const auto copy_of = [&](NodeId id) { return id == kNoNode ? kNoNode : copies[id]; };
  // A product with two users keeps one value, or t - t would not be 0.
  const auto fusable = [&](NodeId id, int32_t dim) {
    return old[id].op == Op::Mul && levels[id] == Level::Pair && uses[id] == 1 &&
           old.dim(id) == dim;
  };
  const auto fused = [&](NodeId product, bool negated, NodeId addend) {
    auto [a, b, unused] = old[product].args;
    // Negating the factor that varies less is hoisted.
    if (levels[b] < levels[a]) std::swap(a, b);
    return graph.apply(Op::MulAdd, negated ? graph.neg(copies[a]) : copies[a], copies[b], addend);
  };
  for (const NodeId id : nodes) {
    const Node node = old[id];
    const auto [a, b, c] = node.args;
    const bool subtracts = node.op == Op::Sub;
    const bool candidate = (node.op == Op::Add || subtracts) && !exact[id];
    if (candidate && fusable(b, node.dim)) {
      copies[id] = fused(b, subtracts, copies[a]);
    } else if (candidate && fusable(a, node.dim)) {
      copies[id] = fused(a, false, subtracts ? graph.neg(copies[b]) : copies[b]);
    } else {
      copies[id] = graph.copy(old, id, {copy_of(a), copy_of(b), copy_of(c)});
    }
  }
  for (NodeId* root : roots) *root = copy_of(*root);
}

}  // namespace kr
