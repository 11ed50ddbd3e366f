#include <kreduce/kreduce.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "api/bound_plan.h"
#include "api/guard.h"
#include "api/plan_handle.h"
#include "base/limits.h"
#include "plan/recipe_text.h"

using kr::guarded;
using kr::plan_of;
using kr::required;
using kr::result_slot;
using kr::whole_plan_of;

namespace kr {

Recipe make_recipe(const char* formula, const char* aliases, const char* reduction, int32_t axis,
                   int64_t k, const char* formula2) {
  Recipe recipe;
  recipe.formula = required(formula, "formula");
  if (aliases != nullptr) recipe.aliases = aliases;
  if (reduction != nullptr) recipe.reduction = reduction;
  recipe.axis = axis;
  recipe.k = k;
  if (formula2 != nullptr) recipe.formula2 = formula2;
  return recipe;
}

void check_index(const char* noun, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return;
  fail(KR_ERR_ARGUMENT, "there is no ", noun, " ", kr::numbered(index), ": the plan has ", count,
       ", numbered from ", kr::numbered(0));
}

}  // namespace kr

namespace {

std::vector<int64_t> list_of(const char* name, const int64_t* numbers, int64_t count) {
  if (count < 1 || count > kr::kMaxVariables) {
    kr::fail(KR_ERR_ARGUMENT, "a derivative needs from 1 to ", kr::kMaxVariables, " ", name,
             ", not ", count);
  }
  return {required(numbers, name), numbers + count};
}

kr_plan* derive(const kr_plan* plan, kr::Derivation derivation) {
  for (int64_t& input : derivation.inputs) input = kr::free_input(plan, input);
  kr::Recipe recipe = whole_plan_of(plan).recipe();
  recipe.add(std::move(derivation));
  return new kr_plan{kr::Plan(std::move(recipe)), plan->binding};
}

}  // namespace

kr_status kr_plan_create(const char* formula, const char* aliases, const char* reduction,
                         int32_t axis, int64_t k, const char* formula2, kr_plan** plan,
                         kr_error** error) {
  return guarded(error, [&] {
    kr_plan*& result = result_slot(plan, "plan");
    result = new kr_plan{kr::Plan(kr::make_recipe(formula, aliases, reduction, axis, k, formula2))};
  });
}

void kr_plan_destroy(kr_plan* plan) { delete plan; }

kr_status kr_plan_vjp(const kr_plan* plan, int64_t input, kr_plan** derivative, kr_error** error) {
  return kr_plan_gradients(plan, &input, 1, derivative, error);
}

kr_status kr_plan_gradients(const kr_plan* plan, const int64_t* inputs, int64_t n_inputs,
                            kr_plan** derivative, kr_error** error) {
  return guarded(error, [&] {
    kr_plan*& result = result_slot(derivative, "derivative");
    result = derive(plan, kr::Derivation(list_of("inputs", inputs, n_inputs)));
  });
}

kr_status kr_plan_keep_gradients(const kr_plan* plan, const int64_t* outputs, int64_t n_outputs,
                                 kr_plan** kept, kr_error** error) {
  return guarded(error, [&] {
    kr_plan*& result = result_slot(kept, "kept");
    kr::Recipe recipe = whole_plan_of(plan).recipe();
    const auto last = std::ranges::find(recipe.derivations.rbegin(), recipe.derivations.rend(),
                                        kr::Derivation::Mode::Reverse, &kr::Derivation::mode);
    if (last == recipe.derivations.rend()) kr::fail(KR_ERR_ARGUMENT, "the plan gives no gradients");
    std::vector<int64_t> inputs = list_of("outputs", outputs, n_outputs);
    for (int64_t& each : inputs) {
      kr::check_index("output", each, std::ssize(last->inputs));
      each = last->inputs[each];
    }
    last->inputs = std::move(inputs);
    result = new kr_plan{kr::Plan(std::move(recipe)), plan->binding};
  });
}

kr_status kr_plan_jvp(const kr_plan* plan, int64_t input, kr_plan** derivative, kr_error** error) {
  return guarded(error, [&] {
    kr_plan*& result = result_slot(derivative, "derivative");
    result = derive(plan, {kr::Derivation::Mode::Forward, input});
  });
}

kr_status kr_plan_saving(const kr_plan* plan, kr_plan** saving, kr_error** error) {
  return guarded(error, [&] {
    kr_plan*& result = result_slot(saving, "saving");
    kr::Recipe recipe = whole_plan_of(plan).recipe();
    if (recipe.derivations.empty()) recipe.saves = plan->plan.can_save();
    result = new kr_plan{kr::Plan(std::move(recipe)), plan->binding};
  });
}

kr_status kr_plan_to_text(const kr_plan* plan, char** text, kr_error** error) {
  return guarded(error, [&] {
    char*& result = result_slot(text, "text");
    result = kr::copy_text(kr::to_text(plan_of(plan).recipe()));
  });
}

kr_status kr_plan_from_text(const char* text, kr_plan** plan, kr_error** error) {
  return guarded(error, [&] {
    kr_plan*& result = result_slot(plan, "plan");
    result = new kr_plan{kr::Plan(kr::recipe_from_text(required(text, "text")))};
  });
}

kr_status kr_plan_input_count(const kr_plan* plan, int64_t* count, kr_error** error) {
  return guarded(error, [&] { *required(count, "count") = kr::free_input_count(plan); });
}

kr_status kr_plan_input(const kr_plan* plan, int64_t input, const char** name, int32_t* category,
                        int64_t* dim, kr_error** error) {
  return guarded(error, [&] {
    const auto inputs = whole_plan_of(plan).inputs();
    input = kr::free_input(plan, input);
    kr::store_if_wanted(name, inputs[input].name.c_str());
    const kr::Program& program = plan->plan.program();
    const bool of_indices = program.inputs[input] == program.winners;
    const auto own = static_cast<int32_t>(inputs[input].category) |
                     (inputs[input].integer ? KR_CATEGORY_INTEGER : 0);
    kr::store_if_wanted(category, of_indices ? int32_t{KR_CATEGORY_INDICES} : own);
    kr::store_if_wanted(dim, inputs[input].dim);
  });
}

kr_status kr_plan_output_count(const kr_plan* plan, int64_t* count, kr_error** error) {
  return guarded(error, [&] { *required(count, "count") = whole_plan_of(plan).output_count(); });
}
