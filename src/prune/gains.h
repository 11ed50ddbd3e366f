#pragma once

#include "prune/points.h"

namespace kr::prune {

// Works out from the formula and its parameters which coordinates are positions, as against weights
// and signals, and on what scale. A wrong guess costs time, but no accuracy.
void set_gains(const Tape& tape, Sides& sides);

}  // namespace kr::prune
