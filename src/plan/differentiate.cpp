#include "plan/differentiate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "formula/derivative.h"

namespace kr {
namespace {

// Every step, as far as derivatives go, is a sum of one term over a domain.
struct Summand {
  Domain domain;
  NodeId term;
};

Domain domain_of(const Program& program, Category category) {
  switch (category) {
    case Category::I: return Domain::EachI;
    case Category::J: return Domain::EachJ;
    case Category::Pair: return program.winners == kNoArray ? Domain::Pairs : Domain::Winners;
    default: return Domain::Once;
  }
}

// A winner stands for one component of the formula only.
NodeId winning_component(Program& program, NodeId term) {
  Graph& graph = program.graph;
  if (graph.dim(term) == 1) return term;
  const NodeId mine =
      graph.apply(Op::Equal, graph.iota(graph.dim(term)), program.node(program.component));
  return graph.select(mine, term, graph.constant(0));
}

ArrayId add_sum_step(Program& program, Summand summand, Category onto) {
  const int32_t dim = program.graph.dim(summand.term);
  const bool stores = summand.domain == Domain::Pairs && onto == Category::Pair;
  const Fold fold{stores ? Family::Store : Family::Sum, Finish::Plain, 1, dim, stores ? 0 : dim};
  return program.add_step({summand.domain, fold, summand.term, kNoNode, onto}, onto);
}

ArrayId add_sum(Program& program, Summand summand, Category onto) {
  if (summand.domain == Domain::Pairs && onto == Category::Parameter) {
    const ArrayId per_row = add_sum_step(program, summand, program.kept());
    summand = {domain_of(program, program.kept()), program.node(per_row)};
  }
  return add_sum_step(program, summand, onto);
}

// An array that holds `term` at each of its places.
ArrayId add_map(Program& program, NodeId term, Category category) {
  const Domain domain = domain_of(program, category);
  if (domain == Domain::Winners) term = winning_component(program, term);
  return add_sum(program, {domain, term}, category);
}

ArrayId add_zeros(Program& program, ArrayId like) {
  const Variable array = program.arrays[like];
  return add_map(program, program.graph.zeros(array.dim), array.category);
}

NodeId shifted_term(Program& program, const Step& step, ArrayId shift) {
  Graph& graph = program.graph;
  return graph.mul(graph.apply(Op::Exp, graph.sub(step.term, program.node(shift))), step.weight);
}

void keep_winners(Program& program, Step& step) {
  const Variable values = program.arrays[step.values];
  program.winners = step.companion = program.add_array(values.category, values.dim);
  program.component = program.add_array(Category::Pair, 1);
}

// (m, s) where m is a true maximum, so that both have their full derivative.
ArrayId spell_out_max_and_sums(Program& program, const Step& step) {
  Graph& graph = program.graph;
  const Fold greatest{Family::Least, Finish::Negate, 1, 1, 0};
  const ArrayId largest = program.add_step(
      {Domain::Pairs, greatest, graph.neg(step.term), kNoNode, step.onto}, step.onto);
  keep_winners(program, program.steps.back());
  const NodeId m = program.node(largest);
  const NodeId no_term = graph.apply(Op::Equal, m, graph.constant(-HUGE_VAL));
  const ArrayId shift = add_map(program, graph.select(no_term, graph.constant(0), m), step.onto);
  const ArrayId sums =
      add_sum(program, {Domain::Pairs, shifted_term(program, step, shift)}, step.onto);
  return add_map(program, graph.concat(m, program.node(sums)), step.onto);
}

// The finish as a formula of the sums. It does not depend on the shift, which is held constant.
ArrayId spell_out_finish(Program& program, Step step) {
  Graph& graph = program.graph;
  const Finish finish = step.fold.finish;
  step.fold.finish = Finish::Plain;
  step.companion = program.add_array(step.onto, step.fold.term_dim);
  const NodeId sums = program.node(program.add_step(step, step.onto));
  // A row without terms gets derivative 0, and not 0 / 0.
  const auto nonzero = [&](NodeId sum) {
    return graph.select(graph.apply(Op::Equal, sum, graph.constant(0)), graph.constant(1), sum);
  };
  const NodeId result =
      finish == Finish::Log
          ? graph.add(program.node(step.companion), graph.apply(Op::Log, nonzero(sums)))
          : graph.div(graph.extract(sums, 1, step.fold.sum_dim - 1),
                      nonzero(graph.extract(sums, 0, 1)));
  return add_map(program, result, step.onto);
}

// Rewrites the one step of a reduction as steps that summand_of understands.
void spell_out(Program& program) {
  Step step = program.steps.front();
  program.indices = kNoArray;
  if (step.fold.selects()) keep_winners(program, program.steps.front());
  if (step.fold.family != Family::ShiftedSum) return;
  program.steps.clear();
  // With large terms, one rounding's difference between two steps would be multiplied up by Exp.
  step.term = program.graph.apply(Op::Pin, step.term);
  program.values = step.fold.finish == Finish::Both ? spell_out_max_and_sums(program, step)
                                                    : spell_out_finish(program, step);
}

Summand summand_of(Program& program, const Step& step) {
  if (step.fold.family == Family::ShiftedSum) {
    return {step.domain, shifted_term(program, step, step.companion)};
  }
  if (!step.fold.selects()) return {step.domain, step.term};
  const bool negated = step.fold.finish == Finish::Negate;
  const NodeId term = negated ? program.graph.neg(step.term) : step.term;
  return {Domain::Winners, winning_component(program, term)};
}

ArrayId add_input(Program& program, const std::string& name, ArrayId like, int32_t batched_like) {
  if (static_cast<int64_t>(program.inputs.size()) >= kMaxVariables) {
    fail(KR_ERR_LIMIT, "the derivative needs one more input than the limit of ", kMaxVariables,
         " variables");
  }
  std::string unique = name;
  const auto taken = [&](const Variable& array) { return array.name == unique; };
  for (int n = 2; std::ranges::any_of(program.arrays, taken); ++n) unique = cat(name, n);
  const Variable model = program.arrays[like];
  const ArrayId input = program.add_array(model.category, model.dim);
  program.arrays[input].name = unique;
  program.inputs.push_back(input);
  program.batched_like.push_back(batched_like);
  return input;
}

std::set<ArrayId> dependents(const Program& program, ArrayId source) {
  std::set<ArrayId> found = {source};
  for (const Step& step : program.steps) {
    const auto depends = [&](ArrayId array) { return found.contains(array); };
    if (std::ranges::any_of(program.reads(step), depends)) found.insert(step.values);
  }
  return found;
}

ArrayId add_total(Program& program, const std::vector<ArrayId>& parts) {
  if (parts.size() == 1) return parts.front();
  NodeId total = program.graph.constant(0);
  for (const ArrayId part : parts) total = program.graph.add(total, program.node(part));
  return add_map(program, total, program.arrays[parts.front()].category);
}

void reverse(Program& program, int32_t input) {
  const ArrayId source = program.inputs[input];
  const std::set<ArrayId> active = dependents(program, source);
  const std::vector<Step> steps = program.steps;
  std::map<ArrayId, std::vector<ArrayId>> cotangents;
  cotangents[program.values] = {
      add_input(program, "cotangent", program.values, program.values_batched_like)};
  for (size_t k = steps.size(); k-- > 0;) {
    const Step& step = steps[k];
    if (!cotangents.contains(step.values)) continue;
    const NodeId cotangent = program.node(add_total(program, cotangents[step.values]));
    const Summand summand = summand_of(program, step);
    for (const ArrayId array : program.reads(step)) {
      if (!active.contains(array)) continue;
      const NodeId term =
          reverse_derivative(program.graph, summand.term, program.node(array), cotangent);
      if (term == kNoNode) continue;
      cotangents[array].push_back(
          add_sum(program, {summand.domain, term}, program.arrays[array].category));
    }
  }
  program.values = cotangents.contains(source) ? add_total(program, cotangents[source])
                                               : add_zeros(program, source);
  program.values_batched_like = input;
}

void forward(Program& program, int32_t input) {
  const ArrayId source = program.inputs[input];
  std::map<ArrayId, ArrayId> tangents = {{source, add_input(program, "tangent", source, input)}};
  for (const Step& step : std::vector<Step>(program.steps)) {
    const Summand summand = summand_of(program, step);
    std::map<NodeId, NodeId> seeds;
    for (const ArrayId array : program.reads(step)) {
      if (!tangents.contains(array)) continue;
      const NodeId tangent = program.node(tangents[array]);
      seeds.emplace(program.node(array), tangent);
    }
    if (seeds.empty()) continue;
    const NodeId total = forward_derivative(program.graph, summand.term, seeds);
    if (total == kNoNode) continue;
    tangents[step.values] =
        add_sum(program, {summand.domain, total}, program.arrays[step.values].category);
  }
  program.values = tangents.contains(program.values) ? tangents[program.values]
                                                     : add_zeros(program, program.values);
}

void drop_unused_steps(Program& program) {
  std::set<ArrayId> needed = {program.values};
  std::vector<Step> used;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    if (!needed.contains(step->values) && !needed.contains(step->companion)) continue;
    for (const ArrayId array : program.reads(*step)) needed.insert(array);
    // An array over the terms of a selection has no other domain, so a later derivative needs them.
    if (program.winners != kNoArray) needed.insert(program.winners);
    used.push_back(*step);
  }
  program.steps.assign(used.rbegin(), used.rend());
}

}  // namespace

void differentiate(Program& program, Derivation derivation) {
  const auto n_inputs = static_cast<int64_t>(program.inputs.size());
  if (derivation.input < 0 || derivation.input >= n_inputs) {
    fail(KR_ERR_ARGUMENT, "cannot differentiate in input ", derivation.input, ": the plan has ",
         n_inputs, " inputs, numbered from 0");
  }
  const auto input = static_cast<int32_t>(derivation.input);
  if (program.arrays[program.inputs[input]].category == Category::Unused) {
    fail(KR_ERR_ARGUMENT, "cannot differentiate in input ", input, ": nothing declares it");
  }
  if (program.values == kNoArray) {
    fail(KR_ERR_UNSUPPORTED, program.reduction->entry.name,
         " gives indices, which have no derivative: use the reduction that gives the values");
  }
  if (n_inputs == program.declared_inputs) spell_out(program);
  if (derivation.mode == Derivation::Mode::Reverse) {
    reverse(program, input);
  } else {
    forward(program, input);
  }
  drop_unused_steps(program);
  // Each order can double the steps, and each step is a kernel to compile.
  constexpr size_t kMaxSteps = 1024;
  if (program.steps.size() > kMaxSteps) {
    fail(KR_ERR_LIMIT, "the derivative takes more than the limit of ", kMaxSteps, " steps");
  }
}

}  // namespace kr
