#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/device.h"
#include "plan/program.h"
#include "plan/recipe.h"

namespace kr {

// A step of a program, as devices see it.
struct Stage {
  Step step;
  std::vector<ArrayId> reads;  // one per input of the routine
  std::unique_ptr<Routine> routine;
};

class Plan {
 public:
  explicit Plan(Recipe recipe);

  const Recipe& recipe() const { return recipe_; }
  std::span<const Variable> inputs() const { return inputs_; }
  int output_count() const {
    return program_.reduction->gives == Gives::Both && !derived() ? 2 : 1;
  }

  const Program& program() const { return program_; }
  std::span<const Stage> stages() const { return stages_; }

 private:
  bool derived() const { return !recipe_.derivations.empty(); }

  Recipe recipe_;
  Program program_;
  std::vector<Variable> inputs_;
  std::vector<Stage> stages_;
};

// How an array of this category varies over the rows and columns of a step.
Level level_in(const Step& step, Category category);

}  // namespace kr
