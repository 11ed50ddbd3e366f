#include "cache/entry.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <chrono>

#include "base/error.h"

namespace kr {
namespace {

constexpr size_t kDigits = 32;
constexpr size_t kHeaderBytes = kEntryFormat.size() + 2 * (kDigits + 1);

std::string header(const Digest& key, std::string_view payload) {
  const std::string digits = key.hex();
  return cat(kEntryFormat, digits, "\n", digest_of({kEntryFormat, digits, payload}).hex(), "\n");
}

bool skip_digest(std::string_view& name) {
  if (name.find_first_not_of("0123456789abcdef") != kDigits || name[kDigits] != '.') return false;
  name.remove_prefix(kDigits + 1);
  return true;
}

}  // namespace

std::string encode_entry(const Digest& key, std::string_view payload) {
  return header(key, payload).append(payload);
}

std::optional<std::string> decode_entry(const Digest& key, std::string entry) {
  if (entry.size() < kHeaderBytes) return std::nullopt;
  if (!entry.starts_with(header(key, std::string_view(entry).substr(kHeaderBytes)))) {
    return std::nullopt;
  }
  entry.erase(0, kHeaderBytes);
  return entry;
}

std::string entry_name(const Digest& key) { return key.hex() + ".kernel"; }

std::string temporary_name(const Digest& key) {
  std::array<char, 256> machine{};
  gethostname(machine.data(), machine.size() - 1);
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const Digest unique = digest_of({machine.data(), cat(getpid()), cat(pthread_self()), cat(now)});
  return cat(key.hex(), ".", unique.hex(), ".partial");
}

FileKind kind_of_file(std::string_view name) {
  if (!skip_digest(name)) return FileKind::Foreign;
  if (name == "kernel") return FileKind::Entry;
  return skip_digest(name) && name == "partial" ? FileKind::Temporary : FileKind::Foreign;
}

}  // namespace kr
