// What tests may call besides the driver API. ../README.md describes these functions.

#include <cstdio>
#include <cstdlib>

#include "machine.h"

using namespace sim;

namespace {

std::map<std::string, int64_t> counters(Machine& m) {
  std::map<std::string, int64_t> all(m.calls.begin(), m.calls.end());
  const auto add_usage = [&](const std::string& prefix, int device) {
    const Usage& usage = m.memory.usage(device);
    all[prefix + "bytes"] = usage.bytes;
    all[prefix + "peak"] = usage.peak;
    all[prefix + "allocations"] = usage.allocations;
  };
  add_usage("pinned.", host);
  for (const Context& context : m.contexts) {
    const std::string prefix = std::to_string(context.device) + ".";
    add_usage(prefix, context.device);
    all[prefix + "launches"] = context.launches;
    all[prefix + "retained"] = context.retained;
  }
  for (const Stream& stream : m.timeline.streams()) all["pending"] += stream.pending.size();
  all["streams"] = m.streams.size();
  all["events"] = m.events.size();
  all["modules"] = m.modules.size();
  all["device_waits"] = m.device_waits;
  all["pushed_contexts"] = this_thread().contexts.size();
  return all;
}

// Keeps the text until the thread's next such call.
const char* lend(std::string text) {
  thread_local auto* kept = new std::string;
  return (*kept = std::move(text)).c_str();
}

}  // namespace

extern "C" {

int simulator_set(const char* name, const char* value) {
  return inspect([&](Machine& m) {
    if (!m.settings.set(name, value)) refuse(CUDA_ERROR_INVALID_VALUE);
  });
}

const char* simulator_counters() {
  std::string text;
  inspect([&](Machine& m) {
    for (const auto& [name, value] : counters(m)) text += name + " " + std::to_string(value) + "\n";
  });
  return lend(text);
}

void simulator_reset_peaks() {
  inspect([](Machine& m) {
    for (int device = host; device < std::ssize(m.contexts); ++device) {
      m.memory.usage(device).peak = m.memory.usage(device).bytes;
    }
  });
}

const char* simulator_finish() {
  std::string text;
  inspect([&](Machine& m) {
    for (const Context& context : m.contexts) m.timeline.wait(m.timeline.frontier(context.device));
    text = take_violations();
  });
  return lend(text);
}

}  // extern "C"

__attribute__((destructor)) static void report_at_exit() {
  if (std::getenv("SIMULATED_GPU_REPORT")) std::fputs(simulator_counters(), stderr);
}
