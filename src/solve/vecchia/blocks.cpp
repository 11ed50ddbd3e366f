#include "solve/vecchia/blocks.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "cpu/loader/host.h"
#include "platform/settings.h"

namespace kr::solve {
namespace {

// A batch of this size stays in the last cache between its evaluation and its factorisation.
constexpr int64_t kBatchBlocks = 512;
constexpr int64_t kMostKeptBytes = int64_t{192} << 20;
// With less than this share of the diagonal added, rounding would make blocks indefinite.
constexpr double kLeastRidge = 2e-12;

int64_t affordable_batch(const SolverCall& call, const Entries& entries, int64_t count) {
  int64_t words = 2 * kBlockEntries;
  for (const Variable& input : entries.plan().inputs()) words += kBlockSide * input.dim;
  const int64_t blocks = std::min({call.memory.available() / (64 * words), kBatchBlocks, count});
  return round_up(std::max<int64_t>(blocks, 1), kGroupBlocks);
}

}  // namespace

Blocks::Blocks(SolverCall& call, const Entries& entries, Points members, Columns features,
               std::span<const double> ridge, bool keeps)
    : call_(call),
      entries_(entries),
      members_(members),
      features_(features),
      ridge_(ridge),
      isa_(cpu::usable_isa(call.options().instruction_set)),
      batch_size_(affordable_batch(call, entries, count())),
      squares_(Matrix<double>::uninitialised(call.memory, batch_size_, kBlockEntries)) {
  const int64_t bytes = count() / kGroupBlocks * kGroupFactorSize * 8;
  const bool has_room = keeps && bytes < std::min(kMostKeptBytes, call.memory.available() / 4);
  factors_ = Matrix<double>::uninitialised(
      call.memory, (has_room ? count() : batch_size_) / kGroupBlocks, kGroupFactorSize);
}

Entries::Gathered Blocks::gather(int64_t first) const {
  const int64_t blocks = std::min(batch_size_, count() - first);
  return entries_.gather_blocks(members_.subspan(first * kBlockSide, blocks * kBlockSide),
                                kBlockSide);
}

void Blocks::complete(int64_t block, double* square) const {
  const Point* own = members(block);
  for (int64_t k = 0; k < kBlockSide; ++k) {
    double& entry = square[k * (kBlockSide + 1)];
    entry += std::max(for_row(ridge_, own[k]), kLeastRidge * entry);
  }
  if (features_.columns > 0) subtract_gram(isa_, features_, own, square);
  for (int64_t k = 0; is_absent(block, k); ++k) {
    for (int64_t i = k; i < kBlockSide; ++i) square[i * kBlockSide + k] = i == k ? 1 : 0;
  }
}

void Blocks::factorise(int64_t first, const Entries::Gathered& batch,
                       FunctionRef<void(int64_t, const double*)> visit) {
  const int64_t blocks = std::min(batch_size_, count() - first);
  const bool keeps = factors_.rows * kGroupBlocks == count();
  const bool is_kept = first < kept_;
  if (!is_kept) entries_.blocks(batch, blocks, kBlockSide, squares_.data);
  std::atomic<bool> definite = true;
  call_.parallel(blocks / kGroupBlocks, kMaxPoolThreads, [&](int64_t group) {
    const int64_t begin = group * kGroupBlocks;
    double* factors = &factors_((keeps ? first / kGroupBlocks : 0) + group, 0);
    if (!is_kept) {
      for (int64_t k = begin; k < begin + kGroupBlocks; ++k) complete(first + k, &squares_(k, 0));
      if (!factorise_group(isa_, &squares_(begin, 0), factors)) definite = false;
    }
    visit(first + begin, factors);
  });
  if (!definite) {
    fail(KR_ERR_INDEFINITE, "the matrix is indefinite or not finite on some neighbouring points. ",
         "Use a positive definite kernel");
  }
  if (keeps && first == kept_) kept_ += blocks;
}

void Blocks::inverse_columns(const double* factors, double* columns) const {
  std::fill_n(columns, kGroupBlocks * kBlockSide, 0);
  for (int64_t k = 1; k <= kGroupBlocks; ++k) columns[k * kBlockSide - 1] = 1;
  solve_group(isa_, factors, columns);
  for (double* column = columns; column < columns + kGroupBlocks * kBlockSide;
       column += kBlockSide) {
    const double deviation = 1 / std::sqrt(column[kBlockSide - 1]);
    for (int64_t k = 0; k < kBlockSide; ++k) column[k] *= deviation;
  }
}

}  // namespace kr::solve
