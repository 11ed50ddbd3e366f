#include "verdict.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace sim {
namespace {

std::string& untaken() {
  static auto* text = new std::string;
  return *text;
}

__attribute__((destructor)) void fail_the_process() {
  if (untaken().empty()) return;
  std::fflush(nullptr);
  _exit(70);
}

}  // namespace

void report(const std::string& violation) {
  const std::string line = "simulated GPU: " + violation + "\n";
  untaken() += line;
  std::fputs(line.c_str(), stderr);
  const char* path = std::getenv("SIMULATED_GPU_LOG");
  if (FILE* log = path ? std::fopen(path, "ae") : nullptr) {
    std::fputs(line.c_str(), log);
    std::fclose(log);
  }
}

void violate(CUresult code, const std::string& violation) {
  report(violation);
  refuse(code);
}

std::string take_violations() { return std::exchange(untaken(), {}); }

}  // namespace sim
