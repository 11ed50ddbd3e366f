#pragma once

#include "cpu/math_lanes.h"

// Errors are the largest seen in either type, with and without fused multiply-add. Unless a comment
// says otherwise they hold over the whole range, subnormal numbers included, and zeros, infinities
// and NaN give what they give in C.
namespace kr::cpu::math {

// Results below the normal range are 0. Exact at whole numbers, and never above 1 for x < 0.
Lanes exp2(const Lanes& x);
// As exp2, but the error grows by 2|x| ulp.
Lanes exp(const Lanes& x);
Lanes expm1(const Lanes& x);
Lanes tanh(const Lanes& x);
Lanes sigmoid(const Lanes& x);
Lanes erf(const Lanes& x);

Lanes log(const Lanes& x);
Lanes log1p(const Lanes& x);
Lanes pow(const Lanes& x, const Lanes& y);

Lanes sin(const Lanes& x);
Lanes cos(const Lanes& x);
Lanes asin(const Lanes& x);
Lanes acos(const Lanes& x);
Lanes atan(const Lanes& x);
Lanes atan2(const Lanes& y, const Lanes& x);

// The parts that pow is made of.

// exp2 from the polynomial P of 2^r = 1 + r P(r) on [0, 1].
Lanes exp2_with(const Lanes& x, Table coefficients);
// exp(high + low), with gradual underflow. `low` is ignored where `high` alone settles the result.
Lanes exp_of_pair(const Pair& x);

// x = 2^exponent * (1 + fraction), where sqrt(1/2) <= 1 + fraction < sqrt(2).
struct Decomposed {
  Lanes exponent;
  Lanes fraction;
};
// For a positive, finite x. The first is quicker, and wrong for subnormal numbers.
Decomposed decompose_normal(const Lanes& x);
Decomposed decompose(const Lanes& x);
// `logarithm` where x is positive and finite, and log(x) elsewhere.
Lanes with_log_limits(const Lanes& x, const Lanes& logarithm);

}  // namespace kr::cpu::math
