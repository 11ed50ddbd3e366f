#pragma once

#include "schedule/schedule.h"

namespace kr {

// Finds the parts of a formula that have the shape of a matrix product, however they were spelt:
// sums over the components of a term in the row and the column, and a wide addend made of per-pair
// scalars. Computed pair by pair they load as much as they compute; in blocks they do not.
// Runs after the rewrites, and before hoisting.
void find_blocked_parts(Schedule& schedule);

}  // namespace kr
