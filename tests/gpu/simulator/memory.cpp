#include "memory.h"

#include <cstring>
#include <utility>

#include "verdict.h"

namespace sim {
namespace {

bool intersect(const ptx::Runs& ours, const ptx::Runs& theirs) {
  for (auto a = ours.begin(), b = theirs.begin(); a != ours.end() && b != theirs.end();) {
    if (a->first < b->second && b->first < a->second) return true;
    ++(a->second < b->second ? a : b);
  }
  return false;
}

}  // namespace

std::string Block::describe() const {
  return "a block of " + std::to_string(bytes.size()) + " bytes " +
         (device == host ? "of pinned memory" : "on device " + std::to_string(device));
}

void Block::access(const Operation& operation, ptx::Runs runs, bool write) {
  const auto verb = [](bool writes) { return writes ? " writes" : " reads"; };
  for (const Access& old : accesses) {
    if (old.moment.lane == operation.moment.lane || operation.before.covers(old.moment)) continue;
    if (!(write || old.write) || !intersect(old.runs, runs)) continue;
    report("unordered access to " + describe() + ": " + old.by + verb(old.write) + " and " +
           operation.name + verb(write) + " it, with no wait between their streams");
    break;
  }
  std::erase_if(accesses, [&](const Access& old) {
    return runs.front().first <= old.runs.front().first &&
           old.runs.back().second <= runs.back().second && (write || !old.write) &&
           operation.before.covers(old.moment);
  });
  accesses.push_back({std::move(runs), write, operation.moment, operation.name});
}

Block& Memory::allocate(int device, size_t size) {
  std::vector<std::byte> bytes(size);
  constexpr uint32_t poison = 0x7FF4DEAD;
  for (size_t at = 0; at + sizeof poison <= size; at += sizeof poison) {
    std::memcpy(&bytes[at], &poison, sizeof poison);
  }
  auto address = reinterpret_cast<uint64_t>(bytes.data());
  if (device != host) {
    // Aligned to 256 bytes and no more, and far from its neighbours.
    address = next_address_ + 256;
    next_address_ += (size / (1 << 20) + 64) << 20;
  }
  Usage& used = usage_[device];
  used.bytes += size;
  used.peak = std::max(used.peak, used.bytes);
  ++used.allocations;
  return blocks_[address] = {address, device, std::move(bytes), {}};
}

void Memory::free(const Block& block) {
  usage_[block.device].bytes -= block.bytes.size();
  blocks_.erase(uint64_t{block.address});
}

Block* Memory::find(uint64_t address) {
  auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return nullptr;
  Block& block = (--after)->second;
  return address < block.end() ? &block : nullptr;
}

}  // namespace sim
