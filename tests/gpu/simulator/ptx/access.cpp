#include "access.h"

#include <algorithm>
#include <sstream>

namespace ptx {
namespace {

struct Access {
  uint64_t address;
  size_t size;
  int lane;
  Use use;

  [[noreturn]] void fail(Fault::Kind kind, const std::string& why) const {
    std::ostringstream text;
    text << "lane " << lane << (use == Use::Read ? " reads " : " writes ") << size << " bytes at 0x"
         << std::hex << address << ", " << why;
    throw Fault(kind, text.str());
  }

  [[noreturn]] void overrun(uint64_t offset, const std::string& what, size_t bytes) const {
    fail(Fault::Kind::IllegalAddress, "which is out of bounds: offset " + std::to_string(offset) +
                                          " in " + what + " of " + std::to_string(bytes) +
                                          " bytes");
  }
};

Used& find_allocation(Block& block, const Access& access) {
  const auto holds = [&](const Used& used) {
    return access.address - used.allocation.address < used.allocation.size;
  };
  if (!block.used.empty() && holds(block.used[block.last_used])) return block.used[block.last_used];
  block.last_used = std::ranges::find_if(block.used, holds) - block.used.begin();
  if (block.last_used == block.used.size()) {
    block.used.push_back({block.memory->resolve(access.address)});
    if (!holds(block.used.back())) {
      access.fail(Fault::Kind::IllegalAddress, "which is out of bounds: no allocation holds it");
    }
  }
  return block.used[block.last_used];
}

std::byte* locate_global(Block& block, const Access& access) {
  Used& used = find_allocation(block, access);
  const uint64_t offset = access.address - used.allocation.address;
  if (offset + access.size > used.allocation.size) {
    access.overrun(offset, "an allocation", used.allocation.size);
  }
  const uint64_t end = access.address + access.size;
  if (access.use == Use::Read) {
    used.read_begin = std::min(used.read_begin, access.address);
    used.read_end = std::max(used.read_end, end);
  } else if (!used.written.empty() && used.written.back().second == access.address) {
    used.written.back().second = end;
  } else {
    used.written.emplace_back(access.address, end);
  }
  return used.allocation.data + offset;
}

std::byte* storage_of(Warp& warp, const Variable& variable, int lane) {
  switch (variable.space) {
    case Space::Shared: return reinterpret_cast<std::byte*>(warp.block->shared.data());
    case Space::Local:
      return reinterpret_cast<std::byte*>(warp.local.data()) + lane * warp.local_stride;
    case Space::Parameter: return const_cast<std::byte*>(warp.block->launch->parameters.data());
    default: return variable.contents->data();
  }
}

Place locate_variable(Warp& warp, Space space, const Access& access) {
  const auto& variables = warp.block->program->variables;
  const bool generic = space == Space::Generic || space == Space::Global;
  const uint64_t number = ((access.address - (generic ? kGenericBase : 0)) >> kWindowBits) - 1;
  if (number >= variables.size()) {
    access.fail(Fault::Kind::IllegalAddress, "which is out of bounds: no variable holds it");
  }
  const Variable& variable = variables[number];
  const bool call_parameter = space == Space::Parameter && variable.space == Space::Local;
  if (space != Space::Generic && space != variable.space && !call_parameter) {
    access.fail(Fault::Kind::IllegalAddress, "which is out of bounds of its state space");
  }
  const uint64_t offset = access.address & ((1 << kWindowBits) - 1);
  const size_t size = variable.dynamic ? warp.block->launch->dynamic_shared_bytes : variable.size;
  if (offset + access.size > size) access.overrun(offset, std::string(variable.name), size);
  const bool read_only = variable.space == Space::Constant || variable.space == Space::Parameter;
  if (read_only && access.use != Use::Read) {
    access.fail(Fault::Kind::IllegalAddress, "which is read-only");
  }
  return {storage_of(warp, variable, access.lane) + variable.offset + offset, variable.space};
}

bool is_unordered(const Warp& warp, const Visit& visit, Mask lanes) {
  if (visit.time < warp.block->barrier_time) return false;
  if (visit.warp != warp.index) return true;
  return visit.time >= warp.barrier_time && !std::has_single_bit(visit.lanes | lanes);
}

void record(const Warp& warp, Visit& visit, Mask lanes) {
  const bool recent = visit.time >= warp.block->barrier_time;
  if (recent && visit.warp != warp.index) {
    visit.warp = Visit::kSeveralWarps;
  } else {
    const Mask earlier = recent && visit.time >= warp.barrier_time ? visit.lanes : 0;
    visit = {warp.block->time, warp.index, lanes | earlier};
  }
}

[[noreturn]] void race(size_t offset, Use use, const char* other) {
  throw Fault(Fault::Kind::Race, std::string("a race in shared memory: it ") +
                                     (use == Use::Read ? "reads" : "writes") + " byte " +
                                     std::to_string(offset) + ", which " + other);
}

}  // namespace

Place locate(Warp& warp, Space space, uint64_t address, size_t size, int lane, Use use) {
  const Access access{address, size, lane, use};
  const bool global = (space == Space::Global || space == Space::Generic) && address < kGenericBase;
  const Place place = global ? Place{locate_global(*warp.block, access), Space::Global}
                             : locate_variable(warp, space, access);
  if (address & (std::bit_ceil(size) - 1))
    access.fail(Fault::Kind::Misaligned, "which is misaligned");
  return place;
}

size_t shared_offset(const Block& block, const std::byte* data) {
  return data - reinterpret_cast<const std::byte*>(block.shared.data());
}

void visit_shared(Warp& warp, size_t offset, size_t size, Mask lanes, Use use) {
  Block& block = *warp.block;
  const int shift = std::countr_zero(block.program->race_granule);
  for (size_t k = offset >> shift; k < (offset + size) >> shift; ++k) {
    Shadow& shadow = block.shadows[k];
    if (shadow.awaited) race(k << shift, use, "a cp.async fills, before the wait for it");
    const bool both_atomic = use == Use::Atomic && shadow.atomic;
    if (!both_atomic && is_unordered(warp, shadow.write, lanes)) {
      race(k << shift, use, "another thread wrote, with no barrier between");
    }
    if (use != Use::Read) {
      if (is_unordered(warp, shadow.read, lanes)) {
        race(k << shift, use, "another thread read, with no barrier between");
      }
      shadow.atomic = use == Use::Atomic;
    }
    record(warp, use == Use::Read ? shadow.read : shadow.write, lanes);
  }
}

}  // namespace ptx
