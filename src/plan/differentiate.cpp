#include "plan/differentiate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "formula/derivative.h"
#include "formula/expr.h"
#include "plan/softmax.h"
#include "plan/sources.h"

namespace kr {

// These let finished() work on formulas.
static Expr logarithm_of(Expr x) { return apply(Op::Log, x); }
static Expr negative_of(Expr x) { return -x; }

namespace {

ArrayId add_zeros(Program& program, ArrayId like) {
  return add_map_like(program, program.graph.zeros(program.arrays[like].dim), like);
}

void keep_winners(Program& program, Step& step) {
  const Variable values = program.arrays[step.outputs.values()];
  program.winners = program.add_array(values.category, values.dim);
  step.outputs.set(Result::Indices, program.winners);
  program.component = program.add_array(Category::Pair, 1);
}

// Adds the step that finishes a fold's sums and shifts.
ArrayId add_finish(Program& program, const Step& step, Expr sums, Expr shifts) {
  const Finish& finish = step.fold.finish;
  const Expr rest = finish.divides ? sums.extract(1, sums.dim() - 1) : sums;
  const Expr values = finished(finish, rest, shifts, sums.extract(0, 1));
  return add_map(program, (finish.gives_shifts ? concat(shifts, values) : values).id, step.onto);
}

// Rewrites a shifted sum with a true maximum as its shift, so that the shift and the sums both have
// their full derivatives. That suits any finish.
ArrayId spell_out_max_and_sums(Program& program, Step step) {
  Graph& graph = program.graph;
  program.steps.clear();
  // With large terms, one rounding's difference between two steps would be multiplied up by Exp.
  step.term = graph.apply(Op::Pin, step.term);
  const Fold greatest = Fold::greatest(step.fold.term_dim);
  const ArrayId largest = program.add_step(
      {Domain::Pairs, greatest, graph.neg(step.term), kNoNode, step.onto}, step.onto);
  keep_winners(program, program.steps.back());
  const NodeId m = program.node(largest);
  const NodeId no_term = graph.apply(Op::Equal, m, graph.constant(-HUGE_VAL));
  const ArrayId shift = add_map(program, graph.select(no_term, graph.constant(0), m), step.onto);
  // Where one term alone is the greatest, term - m is always 0. The huge derivatives of its two
  // halves would not cancel exactly, so it is written as that constant.
  const NodeId below = graph.sub(step.term, program.node(shift));
  const NodeId on_top = graph.apply(Op::Equal, below, graph.constant(0));
  const NodeId ties = program.node(add_sum(program, {Domain::Pairs, on_top}, step.onto));
  // `tied` is 1 in a row with ties. As `below` is never 1, no term of that row counts as alone.
  const NodeId tied = graph.apply(Op::NotEqual, ties, graph.constant(1));
  const NodeId alone = graph.apply(Op::Equal, below, tied);
  const NodeId shifted = graph.apply(Op::Exp, graph.select(alone, graph.constant(0), below));
  const ArrayId sums =
      add_sum(program, {Domain::Pairs, graph.mul(shifted, step.weight)}, step.onto);
  return add_finish(program, step, {&graph, program.node(sums)}, {&graph, m});
}

// The indices of a selection's step become an input.
void take_saved_winners(Program& program) {
  const Variable winners = program.arrays[program.winners];
  program.winners = add_input(program, "saved_indices", winners.category, winners.dim);
}

// Rewrites the one step of a reduction as steps that summand_of understands.
std::optional<Softmax> spell_out(Program& program) {
  const Step step = program.steps.front();
  program.outputs.resize(1);  // A derivative has no indices.
  if (step.fold.selects()) {
    keep_winners(program, program.steps.front());
  } else if (step.fold.shifted()) {
    if (Softmax::has_rule_for(step.fold.finish)) return Softmax(program);
    program.outputs.set(Result::Values, spell_out_max_and_sums(program, step));
  } else if (step.fold.finish != kAsItIs) {
    program.steps.front().fold.finish = kAsItIs;
    const Expr sums{&program.graph, program.node(step.outputs.values())};
    program.outputs.set(Result::Values, add_finish(program, step, sums, sums.constant(0)));
  }
  return std::nullopt;
}

Summand summand_of(Program& program, const Step& step) {
  if (!step.fold.selects()) return {step.domain, step.term};
  const Expr term{&program.graph, step.term};
  const Expr result = finished(step.fold.finish, term, term.constant(0), term.constant(1));
  return {Domain::Winners, winning_component(program, result.id)};
}

ArrayId add_input_like(Program& program, const std::string& name, ArrayId like,
                       int32_t batched_like) {
  const Variable model = program.arrays[like];
  const ArrayId input = add_input(program, name, model.category, model.dim, batched_like);
  program.arrays[input].table = model.table;
  return input;
}

std::set<ArrayId> dependents(const Program& program, const Softmax* softmax,
                             std::span<const ArrayId> sources) {
  std::set<ArrayId> found(sources.begin(), sources.end());
  for (size_t k = 0; softmax != nullptr && k < sources.size(); ++k) {
    for (const ArrayId array : softmax->dependents(sources[k])) found.insert(array);
  }
  for (const Step& step : program.steps) {
    const auto depends = [&](ArrayId array) { return found.contains(array); };
    if (std::ranges::any_of(program.reads(step), depends)) found.insert(step.outputs.values());
  }
  return found;
}

// The index onto which a parameter's terms are summed first: one that has a pass anyway, if any.
Category side_for_parameters(const Program& program, const std::map<ArrayId, NodeId>& terms,
                             std::span<const ArrayId> sources) {
  const auto has_pass = [&](Category side) {
    return std::ranges::any_of(sources, [&](ArrayId source) {
      return program.arrays[source].category == side && terms.at(source) != kNoNode;
    });
  };
  const Category other = program.kept() == Category::I ? Category::J : Category::I;
  return has_pass(other) && !has_pass(program.kept()) ? other : program.kept();
}

void reverse(Program& program, Softmax* softmax, std::span<const int64_t> inputs) {
  std::vector<ArrayId> sources;
  for (const int64_t input : inputs) sources.push_back(program.inputs[input]);
  const std::set<ArrayId> active = dependents(program, softmax, sources);
  const std::vector<Step> steps = program.steps;
  std::map<ArrayId, std::vector<ArrayId>> cotangents;
  // Terms over pairs that no other step reads are kept as formulas, and summed in one pass at the
  // end.
  std::map<ArrayId, NodeId> gathered;
  for (const ArrayId source : sources) gathered[source] = kNoNode;
  for (const Output& output : program.outputs) {
    const ArrayId given = add_input_like(program, "cotangent", output.array, output.batched_like);
    cotangents[output.array].push_back(given);
    gathered[output.array] = program.node(given);
  }
  const auto gather = [&](ArrayId array, NodeId term) {
    NodeId& total = gathered.try_emplace(array, kNoNode).first->second;
    total = plus(program.graph, total, term);
  };
  for (size_t k = steps.size(); k-- > 0;) {
    const Step& step = steps[k];
    if (!cotangents.contains(step.outputs.values())) continue;
    const NodeId cotangent =
        cotangent_of_term(program, step, add_total(program, cotangents[step.outputs.values()]));
    const Summand summand = summand_of(program, step);
    for (const ArrayId array : program.reads(step)) {
      if (!active.contains(array)) continue;
      const NodeId term = term_of_gradient(program, summand, array, cotangent);
      if (term == kNoNode) continue;
      const bool waits =
          std::ranges::count(sources, array) > 0 || (softmax != nullptr && softmax->holds(array));
      if (waits && summand.domain == Domain::Pairs) {
        gather(array, term);
      } else {
        cotangents[array].push_back(add_gradient(program, {summand.domain, term}, array));
      }
    }
  }
  if (softmax != nullptr) {
    const std::vector<NodeId> terms = softmax->pull_back(sources, gathered);
    for (size_t k = 0; k < sources.size(); ++k) gather(sources[k], terms[k]);
  }
  const Category side = side_for_parameters(program, gathered, sources);
  program.outputs.clear();
  for (size_t k = 0; k < sources.size(); ++k) {
    const ArrayId source = sources[k];
    std::vector<ArrayId>& parts = cotangents[source];
    if (const NodeId term = gathered[source]; term != kNoNode) {
      const Category onto = program.arrays[source].category;
      parts.push_back(onto == Category::Parameter
                          ? add_sum_of_all_pairs(program, term, side)
                          : add_gradient(program, {Domain::Pairs, term}, source));
    }
    const ArrayId gradient = parts.empty() ? add_zeros(program, source) : add_total(program, parts);
    program.outputs.push_back({Result::Values, gradient, static_cast<int32_t>(inputs[k])});
  }
}

void forward(Program& program, Softmax* softmax, int32_t input) {
  const ArrayId source = program.inputs[input];
  std::map<ArrayId, ArrayId> tangents = {
      {source, add_input_like(program, "tangent", source, input)}};
  const std::vector<Step> steps = program.steps;
  std::map<NodeId, NodeId> of_shares;
  if (softmax != nullptr) of_shares = softmax->push_forward(source, tangents);
  for (const Step& step : steps) {
    const Summand summand = summand_of(program, step);
    std::map<NodeId, NodeId> seeds = of_shares;
    for (const ArrayId array : program.reads(step)) {
      if (tangents.contains(array)) add_seeds(program, array, tangents[array], seeds);
    }
    if (seeds.empty()) continue;
    const NodeId total = forward_derivative(program.graph, summand.term, seeds);
    if (total == kNoNode) continue;
    tangents[step.outputs.values()] = add_sum_like(program, {summand.domain, total}, step);
  }
  for (Output& output : program.outputs) {
    output.array =
        tangents.contains(output.array) ? tangents[output.array] : add_zeros(program, output.array);
  }
}

void drop_unused_steps(Program& program) {
  std::set<ArrayId> needed;
  for (const Output& output : program.outputs) needed.insert(output.array);
  std::vector<Step> used;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    const auto is_needed = [&](const Output& output) { return needed.contains(output.array); };
    if (std::ranges::none_of(step->outputs, is_needed)) continue;
    for (const ArrayId array : program.reads(*step)) needed.insert(array);
    // The winners are always kept, since a later derivative may add a step that runs over them.
    if (program.winners != kNoArray) needed.insert(program.winners);
    used.push_back(*step);
  }
  program.steps.assign(used.rbegin(), used.rend());
}

void check_inputs(const Program& program, std::span<const int64_t> inputs) {
  std::vector<bool> seen(program.inputs.size());
  for (const int64_t input : inputs) {
    if (input < 0 || input >= std::ssize(seen)) {
      fail(KR_ERR_ARGUMENT, "cannot differentiate in input ", numbered(input), ": the plan has ",
           seen.size(), " inputs, numbered from ", numbered(0));
    }
    const Variable& variable = program.arrays[program.inputs[input]];
    if (variable.category == Category::Unused) {
      fail(KR_ERR_ARGUMENT, "cannot differentiate in input ", numbered(input),
           ": nothing declares it");
    }
    if (variable.integer) {
      fail(KR_ERR_ARGUMENT, "cannot differentiate in ", named(variable.name),
           ": it is declared :int");
    }
    if (program.is_saved(input)) {
      fail(KR_ERR_ARGUMENT, "cannot differentiate in ", named(variable.name),
           ": it is a saved result, which the derivatives in the other inputs account for");
    }
    if (seen[input]) {
      fail(KR_ERR_ARGUMENT, "the gradient in ", named(variable.name), " is asked for twice");
    }
    seen[input] = true;
  }
}

void check_has_values(const Program& program) {
  if (program.reduction->fold().lists()) {
    fail(KR_ERR_UNSUPPORTED, "Where has no derivative: differentiate a Sum of Select(formula, ",
         "formula2, 0), or compute the values from the indices that it gives");
  }
  if (program.outputs.values() == kNoArray) {
    fail(KR_ERR_UNSUPPORTED, program.reduction->entry.name,
         " gives indices, which have no derivative: use the reduction that gives the values");
  }
}

}  // namespace

bool has_results_to_save(const Program& program) {
  const Fold& fold = program.steps.front().fold;
  if (fold.selects()) return program.outputs.values() != kNoArray;
  // The shares need sums that are weighed otherwise than these values are.
  return fold.shifted() && Softmax::has_rule_for(fold.finish) && fold.weighing != Weighing::InTerm;
}

void save_results(Program& program) {
  const Step step = program.steps.front();
  if (step.fold.selects()) {
    if (step.outputs.find(Result::Indices) != kNoArray) return;
    const Variable values = program.arrays[step.outputs.values()];
    const ArrayId indices = program.add_array(values.category, values.dim);
    program.outputs.push_back(program.steps.front().outputs.set(Result::Indices, indices));
    return;
  }
  const Step summing = Softmax(program).summing_step();
  program.steps.clear();
  const ArrayId shifts = summing.outputs.find(Result::Shifts);
  const ArrayId sums = program.add_step(summing, step.onto);
  const auto read = [&](ArrayId array) { return Expr{&program.graph, program.node(array)}; };
  program.outputs.set(Result::Values, add_finish(program, step, read(sums), read(shifts)));
  program.outputs.push_back({Result::Shifts, shifts});
  program.outputs.push_back({Result::Values, sums});
}

void differentiate(Program& program, std::span<const Derivation> derivations, bool saved) {
  if (derivations.empty()) return;
  check_has_values(program);
  std::optional<Softmax> softmax = spell_out(program);
  if (saved) {
    softmax ? softmax->take_saved_sums() : take_saved_winners(program);
    program.saved_inputs = static_cast<int32_t>(program.inputs.size()) - program.declared_inputs;
  }
  for (const Derivation& derivation : derivations) {
    check_inputs(program, derivation.inputs);
    Softmax* const rule = softmax ? &*softmax : nullptr;
    if (derivation.mode == Derivation::Mode::Reverse) {
      reverse(program, rule, derivation.inputs);
    } else {
      forward(program, rule, static_cast<int32_t>(derivation.inputs.front()));
    }
    if (softmax) softmax->end_derivative();
    drop_unused_steps(program);
    // Each order can double the steps, and each step is a kernel to compile.
    constexpr size_t kMaxSteps = 1024;
    if (program.steps.size() > kMaxSteps) {
      fail(KR_ERR_LIMIT, "the derivative takes more than the limit of ", kMaxSteps, " steps");
    }
  }
  if (!softmax) return;
  softmax->spell_out();
  drop_unused_steps(program);
}

}  // namespace kr
