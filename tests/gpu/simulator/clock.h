#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sim {

// Operation number `tick`, counted from 1, of the stream in lane `lane`.
struct Moment {
  size_t lane = 0;
  uint64_t tick = 0;
};

// A vector clock: for each stream, how many of its operations are known to come before.
class Clock {
 public:
  uint64_t operator[](size_t lane) const { return lane < ticks_.size() ? ticks_[lane] : 0; }

  bool covers(Moment moment) const { return (*this)[moment.lane] >= moment.tick; }

  bool covers(const Clock& other) const {
    for (size_t lane = 0; lane < other.ticks_.size(); ++lane) {
      if (!covers({lane, other[lane]})) return false;
    }
    return true;
  }

  void join(Moment moment) {
    if (ticks_.size() <= moment.lane) ticks_.resize(moment.lane + 1);
    ticks_[moment.lane] = std::max(ticks_[moment.lane], moment.tick);
  }

  void join(const Clock& other) {
    for (size_t lane = 0; lane < other.ticks_.size(); ++lane) join({lane, other[lane]});
  }

 private:
  std::vector<uint64_t> ticks_;
};

}  // namespace sim
