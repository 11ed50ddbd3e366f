#include "solve/cells/ladder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "platform/settings.h"
#include "solve/algebra/dense.h"
#include "solve/algebra/dense_tile.h"

namespace kr::solve {
namespace {

constexpr int64_t kFirstRung = 48;
// Up to this size a thread factorises a group's matrix by itself.
constexpr int64_t kMostUntiledCells = 1024;
// A batch stays in the cache, unless that would leave too few groups for the threads.
constexpr int64_t kBatchEntries = int64_t{1} << 19;
constexpr int64_t kLeastBatchGroups = 8;
// An entry, with its share of the refinement, takes as long as so many operations.
constexpr double kCellEntryCost = 100;
// Float64 resolves no variance below this share of the prior one to 1%.
constexpr double kLeastVarianceShare = 1e-11;
// Points that have settled count for less in the next refinement.
constexpr double kSettledInfluence = 0.5;
// The error of a variance is seldom more than so many times its exposure.
constexpr double kErrorPerExposure = 5;
// An exposure below this share of the tolerance needs no third rung.
constexpr double kSmallExposure = 0.1;
// Otherwise the changes must fall by a factor between these.
constexpr double kSlowestFall = 0.6;
constexpr double kFastestFall = 0.125;

double size_of_variance(double variance, double prior) {
  return std::max({variance, kLeastVarianceShare * prior, std::numeric_limits<double>::min()});
}

// Two rungs may agree only because the splits between them went elsewhere, or creep towards a limit
// that is still far.
bool has_converged(const CellVariance& before, const CellVariance& now, double tolerance) {
  if (!(now.change <= tolerance)) return false;
  // Cells err towards a larger variance, so a smaller one from as many of them stands.
  if (now.cells <= now.former_cells && now.variance > now.former_variance + tolerance * now.size)
    return false;
  const double exposure = now.exposure / now.size;
  if (exposure <= kSmallExposure * tolerance) return true;
  if (kFastestFall * before.change > tolerance ||
      now.change > std::max(kSlowestFall * before.change, tolerance / 10))
    return false;
  // The change tells of the error only so far as the splits took exposure away.
  const double removed = before.exposure - now.exposure;
  return kErrorPerExposure * exposure <= tolerance ||
         (removed > 0 && 2 * now.change * now.exposure <= tolerance * removed);
}

// Less noise than this, relative to the prior variance, would be lost in a factorisation.
double least_noise(int64_t cells) {
  return 8 * std::numeric_limits<double>::epsilon() * std::sqrt(static_cast<double>(cells));
}

Tensor as_batch(double* data, int64_t count, int64_t rows, int64_t columns, int64_t stride) {
  return {reinterpret_cast<std::byte*>(data),
          Dtype::Float64,
          {3, {count, rows, columns}},
          {stride, columns, 1}};
}

}  // namespace

struct Ladder::Tests {
  Columns x;
  std::span<const double> priors;
  std::span<CellVariance> results;
};

struct Ladder::Climber {
  struct Solved {
    double variance;  // without the trend
    double excess;    // what it owes to noise that was added
    double exposure;
    bool is_hidden;  // cells around it are still coarse
    std::array<double, 1 + kMostCellDim> missed;
  };

  TestGroup group;
  Cut cut;
  std::vector<Solved> solved;  // empty if the matrix has no factor
  bool is_done = false;

  int64_t size() const { return std::ssize(group.rows); }
};

double Ladder::rung_cost(int64_t cells, int64_t tests) {
  const auto m = static_cast<double>(cells);
  const auto t = static_cast<double>(tests);
  return m * (m * (m / 3 + 2 * t) + kCellEntryCost * (m + t));
}

int64_t Ladder::bytes(int64_t groups, int64_t tests_in_group, int64_t most_cells) {
  return groups * int64_t{sizeof(Cut::Member)} * most_cells +
         8 * (most_cells + tests_in_group) * (most_cells + kMostCellDim);
}

void Ladder::climb(Columns x, std::span<const double> priors, std::span<const TestGroup> groups,
                   double tolerance, int64_t most_cells, std::span<CellVariance> results) {
  const Tests tests{x, priors, results};
  std::vector<Climber> climbers;
  climbers.reserve(groups.size());
  std::vector<Climber*> active;
  for (const TestGroup& group : groups) {
    active.push_back(
        &climbers.emplace_back(group, Cut(tree_, x, group.rows), std::vector<Climber::Solved>()));
    for (const int64_t row : group.rows)
      results[row] = {.former_variance = results[row].variance, .former_cells = results[row].cells};
  }
  // A batch is padded to its first group.
  std::ranges::stable_sort(active, std::greater(), &Climber::size);
  for (int64_t rung = kFirstRung; rung <= most_cells && !active.empty(); rung *= 2) {
    const int64_t cells = std::min<int64_t>(rung, tree_[0].sites);
    for (std::span<Climber*> rest = active; !rest.empty();) {
      const int64_t each = (cells + rest[0]->size()) * cells;
      const int64_t wanted =
          cells > kMostUntiledCells ? 1 : std::max(kBatchEntries / each, kLeastBatchGroups);
      const int64_t room = (call_.memory.available() / 16 + entries_.rows / 2) / each;
      const int64_t count = std::clamp<int64_t>(std::min(wanted, room), 1, std::ssize(rest));
      solve_batch(tests, rest.first(count), cells);
      rest = rest.subspan(count);
    }
    for (Climber* climber : active) judge(tests, *climber, tolerance);
    std::erase_if(active, [](const Climber* climber) { return climber->is_done; });
  }
}

// Each group's block has a column for each cell, and a row for each cell and then each test point.
void Ladder::solve_batch(const Tests& tests, std::span<Climber*> batch, int64_t cells) {
  const int64_t count = std::ssize(batch);
  const int64_t rows = cells + batch[0]->size();
  const int64_t dim = tree_.dim();
  if (entries_.rows < count * rows * cells) {
    entries_ = {};
    entries_ = Matrix<double>::uninitialised(call_.memory, count * rows * cells, 1);
  }
  const auto points = Matrix<double>::uninitialised(call_.memory, count * rows, dim);
  call_.parallel(count, kMaxPoolThreads, [&](int64_t k) {
    Climber& climber = *batch[k];
    climber.cut.refine(cells);
    double* next = &points(k * rows, 0);
    for (const Cut::Member& member : climber.cut.members())
      next = std::copy_n(tree_.centroid(member.cell), dim, next);
    for (int64_t t = 0; t < rows - cells; ++t) {
      next =
          std::copy_n(&tests.x(climber.group.rows[std::min(t, climber.size() - 1)], 0), dim, next);
    }
  });
  const SolverCall::OnCpu on_cpu(call_);
  covariance_.block(as_batch(points.data, count, rows, dim, rows * dim),
                    as_batch(points.data, count, cells, dim, rows * dim),
                    as_batch(entries_.data, count, rows, cells, rows * cells));
  const bool is_tiled = cells > kMostUntiledCells;
  const auto solve = [&](int64_t k) {
    condition(tests, *batch[k],
              {entries_.data + k * rows * cells, cells + batch[k]->size(), cells, cells}, is_tiled);
  };
  if (is_tiled) {
    solve(0);
  } else {
    on_tiles(call_, count, solve);
  }
  cost_ += static_cast<double>(count) * rung_cost(cells, rows - cells);
}

void Ladder::condition(const Tests& tests, Climber& climber, Columns block, bool is_tiled) {
  const int64_t cells = block.columns;
  const std::span<const Cut::Member> members = climber.cut.members();
  // The matrix is symmetric, and LAPACK is quickest on a lower triangle by columns.
  const Columns matrix = block.row_range(0, cells).transposed();
  const Columns weights = block.row_range(cells, climber.size());
  std::vector<double> added(cells);
  for (int64_t c = 0; c < cells; ++c) {
    const double noise = 1 / tree_[members[c].cell].precision;
    added[c] = std::max(least_noise(cells) * matrix(c, c) - noise, 0.0);
    matrix(c, c) += noise + added[c];
  }
  climber.solved.clear();
  if (!(is_tiled ? cholesky(call_, matrix) : cholesky_in_task(matrix))) return;
  const auto substitute = [&](bool transposed) {
    if (!is_tiled) return solve_lower_in_task(matrix, transposed, weights.transposed());
    (transposed ? solve_lower_transposed<double> : solve_lower<double>)(call_, matrix,
                                                                        weights.transposed());
  };
  substitute(false);
  climber.solved.resize(weights.rows);
  for (int64_t t = 0; t < weights.rows; ++t) {
    const double* whitened = &weights(t, 0);
    climber.solved[t].variance = tests.priors[climber.group.rows[t]] -
                                 std::transform_reduce(whitened, whitened + cells, whitened, 0.0);
  }
  substitute(true);

  std::vector<double> influences(cells);
  std::vector<double> variances;
  for (int64_t t = 0; t < weights.rows; ++t) {
    const int64_t row = climber.group.rows[t];
    Climber::Solved& solved = climber.solved[t];
    const double variance = size_of_variance(solved.variance, tests.priors[row]);
    variances.push_back(variance);
    const double factor = (tests.results[row].is_settled ? kSettledInfluence : 1) / variance;
    for (int64_t c = 0; c < cells; ++c) {
      const double square = weights(t, c) * weights(t, c);
      influences[c] = std::max(influences[c], factor * square);
      solved.excess += added[c] * square;
      solved.exposure += tree_[members[c].cell].variation * square;
    }
    if (trend_ == nullptr) continue;
    const auto subtract = [&](const double* point, double weight) {
      solved.missed[0] -= weight;
      for (size_t j = 0; j < trend_->origin.size(); ++j)
        solved.missed[1 + j] -= weight * (point[j] - trend_->origin[j]);
    };
    subtract(&tests.x(row, 0), -1);
    for (int64_t c = 0; c < cells; ++c) subtract(tree_.centroid(members[c].cell), weights(t, c));
  }
  climber.cut.learn(std::move(variances), influences);
  const std::vector<bool> hidden = climber.cut.find_hidden();
  for (int64_t t = 0; t < weights.rows; ++t) climber.solved[t].is_hidden = hidden[t];
}

void Ladder::judge(const Tests& tests, Climber& climber, double tolerance) const {
  const int64_t cells = climber.cut.size();
  int64_t unsettled = 0;
  for (int64_t t = 0; t < climber.size(); ++t) {
    const int64_t row = climber.group.rows[t];
    CellVariance& result = tests.results[row];
    const CellVariance before = result;
    result.is_settled = false;
    if (climber.solved.empty()) continue;
    const Climber::Solved& solved = climber.solved[t];
    result.variance = solved.variance;
    if (trend_ != nullptr)
      result.variance +=
          trend_->share(std::span(solved.missed).first(1 + trend_->origin.size()), solved.variance);
    result.size = size_of_variance(result.variance, tests.priors[row]);
    result.change =
        before.cells > 0 ? std::abs(result.variance - before.variance) / result.size : HUGE_VAL;
    result.exposure = solved.exposure;
    result.cells = cells;
    const bool is_resolved =
        result.variance > -result.size && solved.excess <= tolerance * result.size;
    result.is_settled =
        is_resolved &&
        (climber.cut.is_exact() || (!solved.is_hidden && has_converged(before, result, tolerance)));
    unsettled += result.is_settled ? 0 : 1;
  }
  const bool is_dear =
      cells >= 4 * kFirstRung &&
      rung_cost(2 * cells, 0) > climber.group.worth * static_cast<double>(unsettled);
  climber.is_done = climber.solved.empty() || climber.cut.is_exact() ||
                    (unsettled == 0 ? cells >= climber.group.least_cells : is_dear);
}

}  // namespace kr::solve
