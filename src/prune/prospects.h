#pragma once

#include "prune/prune.h"
#include "prune/sample.h"

namespace kr::prune {

// Judges what pruning would gain on each band of a job.
class Prospects {
 public:
  // Nothing, if the job is small or its formula cannot be bounded.
  static std::optional<Prospects> of(const Request& request);

  const Tape& tape() const { return tape_; }
  int64_t lowest_height() const { return lowest_height_; }

  // Those that are large enough for some data to repay their ordering. They point into this.
  std::vector<Band> bands() const;
  // From a sample. The job is on the host.
  bool worth_ordering(const Band& band) const;

  // The best height of a block, given the effort at the lowest. 0 if the rest is quicker dense.
  int64_t choose_height(const Band& band, Effort effort, int dimension, int64_t highest) const;

 private:
  Prospects(const Request& request, const Tape& tape, const Costs& costs);

  struct Choice {
    int64_t height;
    double cycles;
  };
  Choice best(const Band& band, Effort effort, int dimension, int64_t highest) const;
  bool repays_ordering(const Band& band, double cycles) const;

  const Request& request_;
  const Tape& tape_;
  const Costs& costs_;
  int64_t lowest_height_;
  Interval every_column_;
};

constexpr int64_t kHighestBlock = 512;

}  // namespace kr::prune
