#pragma once

#include <array>

#include "formula/graph.h"

namespace kr {

// The components where `node` is nonzero, or where it is zero if inverted. No node means all.
struct Mask {
  NodeId node = kNoNode;
  bool inverted = false;

  explicit operator bool() const { return node != kNoNode; }
  bool operator==(const Mask&) const = default;
};

// A tangent or a cotangent: coefficient * scalar * vector inside the mask, and exactly 0 outside.
// The factors stay apart so that scalars meet each other before they meet a vector. The mask comes
// last so that an infinite or NaN factor from a branch that was not taken cannot leak.
struct Differential {
  int64_t dim = 0;  // 0 for a structural zero
  double coefficient = 1;
  NodeId scalar = kNoNode;  // kNoNode stands for 1
  NodeId vector = kNoNode;
  Mask mask = {};
  bool is_zero_outside = false;  // whether the product is already 0 outside the mask

  bool is_zero() const { return dim == 0; }
  bool operator==(const Differential&) const = default;
};

// The derivative of an element-wise node in one operand: coefficient * factors / divisor inside the
// mask. Factors are applied one by one, since their product alone may overflow.
struct Partial {
  double coefficient = 1;
  std::array<NodeId, 3> factors = {kNoNode, kNoNode, kNoNode};
  NodeId divisor = kNoNode;
  Mask mask = {};
};

// Whether a derivative flows between the node and its operand number `operand`.
bool is_differentiable(Op op, size_t operand);

// For an element-wise node. Sum and Min count too, as the sum of this over the components.
Partial partial_derivative(Graph& graph, NodeId id, size_t operand);

// Linear algebra on differentials. Zeros go in and come out like any other value.
class Differentials {
 public:
  explicit Differentials(Graph& graph) : graph_(graph) {}

  Differential from(NodeId id);
  // kNoNode for a structural zero.
  NodeId value(const Differential& d);

  Differential times(Differential d, const Partial& partial);
  Differential times(Differential a, const Differential& b);
  Differential plus(const Differential& a, const Differential& b);
  // The sum of the components.
  Differential total(const Differential& d);
  Differential gathered(Differential d, const std::vector<int64_t>& extents, const Affine& from);
  // A Contract that reads `d` at nest.a and `other` at nest.b.
  Differential contracted(const Differential& d, NodeId other, const LoopNest& nest, int64_t dim);
  Differential scattered(const Differential& d, const std::vector<int64_t>& extents,
                         const Affine& to, int64_t dim);
  Differential joined(const Differential& a, int64_t dim_a, const Differential& b, int64_t dim_b);

 private:
  bool is_vector(NodeId id) const { return id != kNoNode && graph_.dim(id) > 1; }
  NodeId or_one(NodeId id) { return id == kNoNode ? graph_.constant(1) : id; }
  NodeId choose(Mask mask, NodeId inside, NodeId outside);
  NodeId indicator(Mask mask, int64_t dim);
  NodeId product(const Differential& d);
  void multiply(Differential& d, NodeId factor);
  void multiply_by_constant(Differential& d, double factor);
  void restrict(Differential& d, Mask mask);
  Differential finished(NodeId id, NodeId support);
  Differential unmasked_sum(const Differential& a, const Differential& b);

  Graph& graph_;
};

}  // namespace kr
