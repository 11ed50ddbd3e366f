#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace kr {

struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// Which columns each row meets, where rows are the index that a reduction keeps.
// Blocks are not empty, are sorted and do not overlap; rows in no block meet no column.
// A block's intervals are not empty and are sorted by `begin`. Where they overlap, terms repeat.
struct Pattern {
  struct Block {
    Interval rows;
    Interval entries;  // its part of `intervals`
  };
  std::vector<Block> blocks;
  std::vector<Interval> intervals;

  std::span<const Interval> columns(const Block& block) const {
    return std::span(intervals).subspan(block.entries.begin, block.entries.size());
  }
};

}  // namespace kr
