#pragma once

#include "ranges/ranges.h"

struct kr_ranges {
  kr::Ranges ranges;
};
