#include "base/hash.h"

#include <vector>

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1  // With them, GCC cannot compile the header at -Og.
#include <xxhash.h>

namespace kr {

std::string Digest::hex() const {
  std::string text;
  for (const uint64_t half : {high, low}) {
    for (int shift = 60; shift >= 0; shift -= 4) text += "0123456789abcdef"[(half >> shift) & 15];
  }
  return text;
}

Digest digest_of(std::initializer_list<std::string_view> parts) {
  std::vector<XXH128_hash_t> hashes;
  hashes.reserve(parts.size());
  for (const std::string_view part : parts)
    hashes.push_back(XXH3_128bits(part.data(), part.size()));
  const XXH128_hash_t hash = XXH3_128bits(hashes.data(), hashes.size() * sizeof(XXH128_hash_t));
  return {hash.high64, hash.low64};
}

}  // namespace kr
