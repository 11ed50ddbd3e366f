#pragma once

#include "plan/program.h"

namespace kr {

// Turns a program into its derivative, which takes one more input. The derivative recomputes what
// it needs of the original results, rather than taking them as inputs: that keeps it a function of
// its inputs alone, so that differentiating it again is right.
void differentiate(Program& program, Derivation derivation);

}  // namespace kr
