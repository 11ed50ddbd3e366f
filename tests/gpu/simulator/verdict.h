#pragma once

// How a call fails, and how a breach of the driver's contract reaches the test.

#include <cuda.h>

#include <string>

namespace sim {

// Unwinds to the entry point, which returns the code.
struct Failure {
  CUresult code;
};

// An answer that a correct program can get, and must handle.
[[noreturn]] inline void refuse(CUresult code) { throw Failure{code}; }

// Records what a correct program never does, so that it fails the test whatever the caller makes
// of it: the text goes to standard error and to the file SIMULATED_GPU_LOG, and unless somebody
// takes it, the process exits with status 70.
void report(const std::string& violation);

// Reports a violation and fails the call.
[[noreturn]] void violate(CUresult code, const std::string& violation);

// The violations since the last call, one to a line.
std::string take_violations();

}  // namespace sim
