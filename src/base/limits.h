#pragma once

#include <cstdint>

namespace kr {

constexpr int64_t kMaxFormulaBytes = int64_t{1} << 20;
constexpr int64_t kMaxNesting = 4096;
constexpr int64_t kMaxVariables = 256;
constexpr int64_t kMaxDim = int64_t{1} << 20;
constexpr int64_t kMaxNodes = int64_t{1} << 20;

}  // namespace kr
