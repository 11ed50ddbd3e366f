#pragma once

// Device memory and pinned memory. A device address is never used twice, and is not canonical, so
// the host faults if it touches one.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ptx/interpreter.h"
#include "timeline.h"

namespace sim {

constexpr int host = -1;  // in place of a device's number

struct Access {
  ptx::Runs runs;
  bool write = false;
  Moment moment;
  std::string by;
};

struct Block {
  uint64_t address = 0;
  int device = host;
  std::vector<std::byte> bytes;
  std::vector<Access> accesses;  // those that a later one could still race with

  uint64_t end() const { return address + bytes.size(); }
  std::byte* at(uint64_t where) { return bytes.data() + (where - address); }
  std::string describe() const;

  // Reports a race with any earlier access that the operation is not ordered after.
  void access(const Operation& operation, ptx::Runs runs, bool write);
};

struct Usage {
  int64_t bytes = 0;
  int64_t peak = 0;
  int64_t allocations = 0;  // ever
};

class Memory {
 public:
  static bool is_device_address(uint64_t address) { return address >= first_address; }

  // Filled with a pattern that is NaN in both precisions.
  Block& allocate(int device, size_t size);
  void free(const Block& block);

  // Null if no live block holds the address.
  Block* find(uint64_t address);

  Usage& usage(int device) { return usage_[device]; }

 private:
  static constexpr uint64_t first_address = uint64_t{1} << 60;

  std::map<uint64_t, Block> blocks_;
  std::map<int, Usage> usage_;
  uint64_t next_address_ = first_address;
};

}  // namespace sim
