#pragma once

// The state of a running block.

#include <bit>
#include <cstring>
#include <type_traits>

#include "interpreter.h"
#include "program.h"

namespace ptx {

template <class T>
using Lanes = std::array<T, kLanes>;

// What a register holds for a value of type T.
template <class T>
using Stored = std::conditional_t<(sizeof(T) < 4), uint32_t, T>;

constexpr Lanes<Mask> kLaneBits = [] {
  Lanes<Mask> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = Mask{1} << lane;
  return bits;
}();

template <class F>
void for_lanes(Mask mask, F function) {
  for (; mask; mask &= mask - 1) function(std::countr_zero(mask));
}

// Copies the lanes in the mask, and is a function so that the handlers stay small.
void blend(uint32_t* to, const uint32_t* from, Mask mask);
void blend(uint64_t* to, const uint64_t* from, Mask mask);

// Who last wrote a granule of shared memory, or has read it since the last barrier.
struct Visit {
  static constexpr int kSeveralWarps = -1;
  uint64_t time = 0;
  int warp = 0;
  Mask lanes = 0;
};

struct Shadow {
  Visit write;
  Visit read;
  bool atomic = false;   // the write was
  bool awaited = false;  // a cp.async is on its way here
};

struct PendingCopy {
  int lane;
  uint32_t group;
  size_t offset;  // in shared memory
  size_t size;
  std::array<std::byte, 16> bytes;
};

// An allocation that the launch has used, the range around its reads, and its writes in no order.
struct Used {
  Allocation allocation;
  uint64_t read_begin = ~0ULL;
  uint64_t read_end = 0;
  Runs written{};
};

struct Block {
  const Program* program = nullptr;
  const Launch* launch = nullptr;
  Memory* memory = nullptr;
  std::vector<Used> used;
  size_t last_used = 0;

  std::vector<uint32_t> shared;
  std::vector<Shadow> shadows;
  uint64_t time = 0;  // advances at each barrier, of the block or of a warp
  uint64_t barrier_time = 0;
  uint32_t votes_for = 0;  // at the last barrier
  uint32_t votes_against = 0;
};

// Lanes that are at the same instruction.
struct Path {
  uint32_t pc;
  Mask lanes;
  bool waiting = false;
};

struct Warp {
  Block* block = nullptr;
  int index = 0;
  std::vector<uint32_t> registers;
  std::vector<uint32_t> local;
  size_t local_stride = 0;  // in bytes, between lanes
  Lanes<uint8_t> carry{};

  Mask alive = 0;
  std::vector<Path> paths;  // by falling pc
  uint64_t executed = 0;
  uint64_t barrier_time = 0;

  std::vector<PendingCopy> copies;
  Lanes<uint32_t> committed_groups{};

  template <class T>
  Stored<T>* lanes(Register r) {
    return reinterpret_cast<Stored<T>*>(registers.data() + r.word);
  }

  uint64_t get(Register r, int lane) {
    return r.wide ? lanes<uint64_t>(r)[lane] : lanes<uint32_t>(r)[lane];
  }

  void set(Register r, int lane, uint64_t value) {
    if (r.wide) {
      lanes<uint64_t>(r)[lane] = value;
    } else {
      lanes<uint32_t>(r)[lane] = value;
    }
  }

  template <class T>
  void write(Register r, const Lanes<T>& values, Mask mask) {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    if (mask != kAllLanes) {
      return blend(lanes<Bits>(r), reinterpret_cast<const Bits*>(values.data()), mask);
    }
    T* to = lanes<T>(r);
    for (int lane = 0; lane < kLanes; ++lane) to[lane] = values[lane];
  }

  void fill(Register r, uint64_t value, Mask mask);
  Mask where(Register predicate);
};

}  // namespace ptx
