#include "plan/recipe.h"

#include "base/error.h"

namespace kr {

void Recipe::add(Derivation derivation) {
  if (derivations.size() >= kMaxDerivations) {
    fail(KR_ERR_LIMIT, "a plan can be differentiated at most ", kMaxDerivations, " times");
  }
  derivations.push_back(derivation);
}

}  // namespace kr
