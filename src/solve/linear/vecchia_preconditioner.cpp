#include "solve/linear/vecchia_preconditioner.h"

#include <algorithm>
#include <cmath>

#include "solve/vecchia/ordering.h"
#include "solve/vecchia/vecchia_factor.h"

namespace kr::solve {
namespace {

// Below this, compiling the search and the blocks takes longer than they could save.
constexpr int64_t kLeastPoints = 2048;
// Ordering, searching and factorising cost so much for each point.
constexpr double kSparseCost = 1e6;
// In more dimensions than this, the search sees half of the pairs.
constexpr int64_t kMostPrunedDim = 4;
// The landmarks may cost so many products, and take so much memory.
constexpr double kLandmarkProducts = 12;
constexpr int64_t kLandmarkBytes = int64_t{1792} << 20;
constexpr int64_t kLeastLandmarks = 128;

double landmark_cost(const PlanMatrix& matrix, int64_t rank) {
  const auto r = static_cast<double>(rank);
  return static_cast<double>(matrix.size()) * r * (2 * r + 2 * kBlockEntries + matrix.entry_cost());
}

// What conjugate gradients and the factor without landmarks leave of the memory.
int64_t spare_bytes(const SolverCall& call, const PlanMatrix& matrix) {
  constexpr int64_t kWorkingVectors = 12;
  constexpr int64_t kBatchBytes = int64_t{1} << 20;
  return call.memory.available() - kBatchBytes -
         Neighbours::bytes(matrix.size(), matrix.point_dim()) -
         8 * kWorkingVectors * matrix.size() * matrix.right_hand_sides();
}

int64_t affordable_rank(const SolverCall& call, const PlanMatrix& matrix) {
  const int64_t room = std::min(spare_bytes(call, matrix) / 2, kLandmarkBytes);
  int64_t rank =
      std::clamp<int64_t>(room / (8 * (matrix.size() + 2 * kMostLandmarks)), 0, kMostLandmarks);
  if (call.solver.preconditioner_rank) return std::min(rank, *call.solver.preconditioner_rank);
  while (rank > kLeastLandmarks &&
         landmark_cost(matrix, rank) > kLandmarkProducts * matrix.product_cost()) {
    rank -= kGroupBlocks;
  }
  return rank;
}

}  // namespace

double vecchia_solve_cost(const SolverCall& call, const PlanMatrix& matrix, double tolerance) {
  if (call.solver.preconditioner != Preconditioning::Auto || call.solver.preconditioner_rank ||
      !matrix.has_points() || matrix.size() < kLeastPoints || spare_bytes(call, matrix) < 0) {
    return HUGE_VAL;
  }
  const auto n = static_cast<double>(matrix.size());
  const int64_t dim = matrix.point_dim();
  const double search = dim > kMostPrunedDim ? n * static_cast<double>(dim + 8) : 0;
  // An iteration gains about a factor of 4 in a few dimensions, and far less in many.
  const double slowness =
      dim <= kMostSpatialDim ? 0.7 : std::min(5.0, static_cast<double>(dim - 2));
  const double iterations = slowness * std::log(2 / std::clamp(tolerance, 1e-16, 1.0));
  return n * (kSparseCost + search + kBlockEntries * matrix.entry_cost()) +
         landmark_cost(matrix, affordable_rank(call, matrix)) / 4 +
         iterations * matrix.product_cost();
}

std::shared_ptr<const Preconditioner> vecchia_preconditioner(SolverCall& call,
                                                             const PlanMatrix& matrix,
                                                             std::span<const double> ridge) {
  if (!matrix.has_points()) {
    fail(KR_ERR_UNSUPPORTED, "the method vecchia needs a scalar function of two points times the ",
         "unknown, without ranges, inputs over pairs or ranks");
  }
  call.memory.require(Neighbours::bytes(matrix.size(), matrix.point_dim()),
                      cat("a sparse factor of ", matrix.size(), " points"));
  const SolverCall::ProgressRange progress(call, 0.0, 0.0);
  const int64_t rank = affordable_rank(call, matrix);
  const Entries entries = matrix.entries();
  // The ridge may be all that makes the matrix definite, and landmarks do not see it.
  for (const int64_t most_rank : {rank, int64_t{0}}) {
    try {
      return std::make_shared<VecchiaFactor>(
          call, entries, std::make_shared<Neighbours>(call, entries, ridge, most_rank), ridge);
    } catch (const Error& error) {
      if (error.status() != KR_ERR_INDEFINITE) throw;
    }
  }
  return nullptr;
}

}  // namespace kr::solve
