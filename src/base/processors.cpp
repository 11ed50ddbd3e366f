#include "base/processors.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <climits>
#include <ctime>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/tensor.h"

namespace kr {
namespace {

// Room for 8,192 processors, the most that Linux can be built for.
using Affinity = std::array<cpu_set_t, 8>;

constexpr int kNoQuota = INT_MAX;

bool read_affinity(Affinity& affinity) {
  return sched_getaffinity(getpid(), sizeof affinity, affinity.data()) == 0;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

bool lists_cpu(std::string_view controllers) {
  return std::ranges::count(split(controllers, ','), "cpu") > 0;
}

// 0 for "max", and for a file that is missing.
int64_t leading_number(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

int quota_of_group(const std::string& folder, bool version2) {
  const std::string limit = read_text(folder + (version2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const int64_t quota = leading_number(limit);
  if (quota <= 0) return kNoQuota;
  const int64_t period = leading_number(version2 ? limit.substr(limit.find(' ') + 1)
                                                 : read_text(folder + "/cpu.cfs_period_us"));
  if (period <= 0) return kNoQuota;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), kNoQuota));
}

// Lines of /proc/self/cgroup read "id:controllers:path", with no controllers in version 2.
std::string_view group_path(std::string_view groups, bool version2) {
  for (const std::string_view line : split(groups, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() >= 3 && (version2 ? fields[1].empty() : lists_cpu(fields[1]))) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return "";
}

// Lines of mountinfo read "id parent device root mount-point ... - type source options".
int quota_under_mount(const std::string& root, std::string_view mount, std::string_view groups) {
  const auto fields = split(mount, ' ');
  if (fields.size() < 10) return kNoQuota;
  const std::string_view type = fields[fields.size() - 3];
  const bool version2 = type == "cgroup2";
  if (!version2 && (type != "cgroup" || !lists_cpu(fields.back()))) return kNoQuota;

  // A container may mount only its own part of the hierarchy.
  std::string_view path = group_path(groups, version2);
  if (fields[3] != "/") path = path.starts_with(fields[3]) ? path.substr(fields[3].size()) : "";
  int quota = quota_of_group(cat(root, fields[4]), version2);
  for (; path.size() > 1 && path.front() == '/'; path = path.substr(0, path.rfind('/'))) {
    quota = std::min(quota, quota_of_group(cat(root, fields[4], path), version2));
  }
  return quota;
}

}  // namespace

int affinity_processors() {
  Affinity affinity{};
  if (read_affinity(affinity)) return CPU_COUNT_S(sizeof affinity, affinity.data());
  return static_cast<int>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
}

void adopt_process_affinity() {
  if (Affinity affinity{}; read_affinity(affinity)) {
    sched_setaffinity(0, sizeof affinity, affinity.data());
  }
}

std::optional<int> quota_processors(const std::string& root) {
  const std::string groups = read_text(root + "/proc/self/cgroup");
  const std::string mounts = read_text(root + "/proc/self/mountinfo");
  int quota = kNoQuota;
  for (const std::string_view mount : split(mounts, '\n')) {
    quota = std::min(quota, quota_under_mount(root, mount, groups));
  }
  return quota == kNoQuota ? std::nullopt : std::optional(quota);
}

int usable_processors(bool fresh) {
  // Threads that race here store the same values.
  static constinit std::atomic<int64_t> generation = -1;
  static constinit std::atomic<int64_t> second = 0;
  static constinit std::atomic<int> quota = kNoQuota;
  static constinit std::atomic<int> usable = 1;

  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const bool new_process = generation != fork_generation();
  if (new_process || fresh) quota = quota_processors().value_or(kNoQuota);
  if (new_process || fresh || second != now.tv_sec) {
    usable = std::min<int>(affinity_processors(), quota);
    second = now.tv_sec;
    generation = fork_generation();
  }
  return usable;
}

}  // namespace kr
