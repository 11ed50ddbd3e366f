#pragma once

// Finds the bytes behind an address, checking bounds, alignment and races.

#include "machine.h"

namespace ptx {

enum class Use { Read, Write, Atomic };

struct Place {
  std::byte* data = nullptr;
  Space space = Space::Global;
};

Place locate(Warp& warp, Space space, uint64_t address, size_t size, int lane, Use use);

size_t shared_offset(const Block& block, const std::byte* data);

// Records that these lanes use the bytes of shared memory, and faults if that is a race.
void visit_shared(Warp& warp, size_t offset, size_t size, Mask lanes, Use use);

}  // namespace ptx
