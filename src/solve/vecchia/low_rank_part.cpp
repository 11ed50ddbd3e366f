#include "solve/vecchia/low_rank_part.h"

#include <algorithm>

#include "solve/algebra/dense.h"

namespace kr::solve {
namespace {

// Smooth kernels make K[Z, Z] singular. What this leaves unexplained goes to the sparse factor.
constexpr double kLandmarkJitter = 1e-10;
// So many entries are still in the cache when they are solved for.
constexpr int64_t kStripEntries = int64_t{1} << 20;

}  // namespace

LowRankPart::LowRankPart(SolverCall& call, const Entries& entries, Points landmarks, Points rows)
    : root(call.memory, std::ssize(landmarks), std::ssize(landmarks)),
      features(Matrix<double>::uninitialised(call.memory, std::ssize(rows), root.rows)) {
  if (landmarks.empty()) return;
  entries.rectangle(landmarks, landmarks, root);
  double largest = 0;
  for (int64_t k = 0; k < root.rows; ++k) largest = std::max(largest, root(k, k));
  for (int64_t k = 0; k < root.rows; ++k) root(k, k) += kLandmarkJitter * largest;
  if (!cholesky(call, root)) {
    fail(KR_ERR_INDEFINITE,
         "the kernel is indefinite on these points, so it is no covariance. Use ",
         "a positive definite kernel");
  }
  const int64_t step = kStripEntries / root.rows;
  for (int64_t first = 0; first < features.rows; first += step) {
    const Columns strip = features.row_range(first, std::min(step, features.rows - first));
    entries.rectangle(rows.subspan(first, strip.rows), landmarks, strip);
    solve_lower(call, root, strip.transposed());
  }
}

}  // namespace kr::solve
