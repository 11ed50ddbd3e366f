#include "solve/vecchia/grouped_factor.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <utility>

#include "solve/algebra/dense.h"
#include "solve/algebra/lapack.h"

namespace kr::solve {
namespace {

// A batch of blocks has so many entries, or one block for each of a few threads.
constexpr int64_t kGroupedEntries = int64_t{1} << 20;
constexpr int64_t kLeastGroupedBatch = 8;
constexpr int64_t kMostKeptRowBytes = int64_t{256} << 20;
constexpr double kMostJitter = 1e-7;
constexpr int64_t kPolledGroups = 256;

// The square is stored by columns. The rows of its own points become those that give their values
// from the neighbours' values and from their own variates.
bool factorise_block(const Lapack& lapack, Columns square, int64_t neighbours, double jitter) {
  const int64_t size = square.rows;
  std::vector<double> diagonal(size);
  for (int64_t k = 0; k < size; ++k) diagonal[k] = square(k, k);
  for (;; jitter *= 10) {
    if (jitter > kMostJitter) return false;
    for (int64_t k = 0; k < size; ++k)
      square(k, k) = (1 + jitter) * diagonal[k] + std::numeric_limits<double>::min();
    int64_t failed_at = 0;
    lapack.run_tile([&] {
      lapack.float64.potrf("L", &size, square.data, &square.column_stride, &failed_at, 1);
    });
    if (failed_at == 0 && std::isfinite(square(size - 1, size - 1))) break;
    for (int64_t j = 0; j < size; ++j) {
      for (int64_t i = j + 1; i < size; ++i) square(i, j) = square(j, i);
    }
  }
  const int64_t own = size - neighbours;
  const double one = 1;
  lapack.run_tile([&] {
    lapack.float64.trsm("R", "L", "N", "N", &own, &neighbours, &one, square.data,
                        &square.column_stride, &square(neighbours, 0), &square.column_stride, 1, 1,
                        1, 1);
  });
  for (int64_t j = neighbours; j < size; ++j) std::fill(&square(neighbours, j), &square(j, j), 0);
  return true;
}

}  // namespace

int64_t GroupedFactor::bytes(int64_t points, int64_t dim, int64_t side) {
  // In a few dimensions, a block has about 8 members for each point of its own.
  return checked_product(points, 64) + 16 * side * (side + dim);
}

GroupedFactor::GroupedFactor(SolverCall& call, const Entries& entries, const Neighbours& neighbours,
                             int64_t count, int64_t side, double jitter)
    : call_(call), entries_(entries), side_(std::min(side, count)), jitter_(jitter) {
  make_groups(neighbours, count);
  reserved_ = call.memory.allocate(std::ssize(members_) * int64_t{sizeof(Point)});
  const int64_t block = side_ * side_;
  const int64_t batch = std::min({std::max(kGroupedEntries / block, kLeastGroupedBatch),
                                  call.memory.available() / (128 * block), std::ssize(groups_)});
  squares_ = Matrix<double>::uninitialised(call.memory, std::max<int64_t>(batch, 1), block);
  if (8 * count * side_ < std::min(kMostKeptRowBytes, call.memory.available() / 8))
    kept_ = Matrix<double>::uninitialised(call.memory, count, side_);
}

void GroupedFactor::enlarge(const Neighbours& neighbours, int64_t side, double variance) {
  replaced_ = std::ssize(groups_);
  while (replaced_ > 1 && groups_[replaced_ - 1].variance < variance) --replaced_;
  const Group& last = groups_[replaced_ - 1];
  coarse_.reset();
  coarse_ = std::make_unique<GroupedFactor>(call_, entries_, neighbours, last.first + last.own,
                                            side, jitter_);
}

void GroupedFactor::make_groups(const Neighbours& neighbours, int64_t count) {
  const int64_t n = entries_.size();
  const Points blocks = neighbours.members();
  const auto point_of = [&](int64_t block) { return blocks[(block + 1) * kBlockSide - 1]; };
  std::vector<Point> block_of(n);
  for (int64_t k = 0; k < n; ++k) block_of[point_of(k)] = static_cast<Point>(k);
  // The point itself is the first, and stands in for neighbours that it lacks.
  const auto nearest = [&](Point point, int64_t rank) {
    return blocks[(block_of[point] + 1) * kBlockSide - 1 - rank];
  };

  std::vector<Point> last_group(n, -1);
  std::vector<Point> shared;
  std::vector<Point> own;
  const auto size = [&] { return std::ssize(shared) + std::ssize(own); };
  const auto add = [&](std::vector<Point>& list, Point point) {
    const auto group = static_cast<Point>(groups_.size());
    if (size() < side_ && std::exchange(last_group[point], group) != group) list.push_back(point);
  };
  const int64_t enough = count == side_ ? count : side_ - side_ / 4;
  for (int64_t place = 0; place < count;) {
    if (std::ssize(groups_) % kPolledGroups == 0) call_.progress().poll();
    shared.clear();
    own.clear();
    const int64_t first = place;
    for (; place < count && size() < enough; ++place) {
      const Point point = point_of(neighbours.sequence[place]);
      add(own, point);
      for (int64_t rank = 1; rank < kBlockSide; ++rank) add(shared, nearest(point, rank));
    }
    // The neighbours of neighbours fill the block. Those of coarse points reach far.
    for (size_t begin = 0, end = 0; (end = shared.size()) > begin; begin = end) {
      for (int64_t rank = 1; rank < kBlockSide && size() < side_; ++rank) {
        for (size_t k = begin; k < end; ++k) add(shared, nearest(shared[k], rank));
      }
    }
    groups_.push_back({std::ssize(shared), std::ssize(own), first});
    members_.insert(members_.end(), shared.begin(), shared.end());
    members_.insert(members_.end(), own.begin(), own.end());
    members_.resize(groups_.size() * side_, own.back());
  }
}

// A group's rows are stored by columns, in its square or among the kept ones.
Columns GroupedFactor::rows(int64_t group) const {
  const auto [neighbours, own, first, variance] = groups_[group];
  if (kept_.rows > 0) return {&kept_(first, 0), own, neighbours + own, 1, own};
  return {&squares_(group % squares_.rows, neighbours), own, neighbours + own, 1, side_};
}

void GroupedFactor::factorise(int64_t first, int64_t count) {
  const Points members = Points(members_).subspan(first * side_, count * side_);
  entries_.blocks(entries_.gather_blocks(members, side_), count, side_, squares_.data);
  const Lapack& lapack = Lapack::get();
  std::atomic<bool> definite = true;
  lapack.without_threads([&] {
    call_.parallel(count, lapack.most_callers(), [&](int64_t k) {
      Group& group = groups_[first + k];
      const int64_t size = group.neighbours + group.own;
      const Columns square{&squares_(k, 0), size, size, 1, side_};
      if (!factorise_block(lapack, square, group.neighbours, jitter_)) definite = false;
      group.variance = 0;
      for (int64_t j = group.neighbours; j < size; ++j)
        group.variance += square(j, j) * square(j, j) / static_cast<double>(group.own);
      for (int64_t j = 0; j < size && kept_.rows > 0; ++j)
        std::copy_n(&square(group.neighbours, j), group.own, &rows(first + k)(0, j));
    });
  });
  if (definite) return;
  fail(KR_ERR_INDEFINITE, "the kernel is indefinite or not finite on some neighbouring points, so ",
       "it has no samples. Use a positive definite kernel");
}

void GroupedFactor::for_each_group(bool backwards,
                                   FunctionRef<void(const Group&, const Point*, Columns)> visit) {
  const int64_t skipped = replaced_ / squares_.rows;
  const int64_t batches = ceil_div(std::ssize(groups_), squares_.rows) - skipped;
  const double coarse_share = coarse_ ? 0.5 : 0;
  const auto visit_coarse = [&] {
    if (!coarse_) return;
    const SolverCall::ProgressRange progress(call_, int64_t{backwards ? 1 : 0}, int64_t{2});
    coarse_->for_each_group(backwards, visit);
  };
  if (!backwards) visit_coarse();
  for (int64_t done = 0; done < batches; ++done) {
    const int64_t first = (skipped + (backwards ? batches - 1 - done : done)) * squares_.rows;
    const int64_t count = std::min(squares_.rows, std::ssize(groups_) - first);
    if (!is_kept_) factorise(first, count);
    // The library's count of threads is then set once for the batch.
    Lapack::get().without_threads([&] {
      for (int64_t k = 0; k < count; ++k) {
        const int64_t group = first + (backwards ? count - 1 - k : k);
        if (group >= replaced_) visit(groups_[group], &members_[group * side_], rows(group));
      }
    });
    call_.advance_to((backwards ? 0 : coarse_share) + (1 - coarse_share) *
                                                          static_cast<double>(done + 1) /
                                                          static_cast<double>(batches));
  }
  if (backwards) visit_coarse();
  is_kept_ = kept_.rows > 0;
}

void GroupedFactor::multiply(Columns x) {
  const Matrix<double> given(call_.memory, side(), x.columns);
  const Matrix<double> found(call_.memory, side(), x.columns);
  for_each_group(false, [&](const Group& group, const Point* members, Columns rows) {
    for (int64_t k = 0; k < rows.columns; ++k)
      std::copy_n(&x(members[k], 0), x.columns, &given(k, 0));
    solve::multiply(call_, found.row_range(0, group.own), rows, given.row_range(0, rows.columns));
    for (int64_t k = 0; k < group.own; ++k)
      std::copy_n(&found(k, 0), x.columns, &x(members[group.neighbours + k], 0));
  });
}

void GroupedFactor::multiply_transposed(Columns x) {
  const Matrix<double> given(call_.memory, side(), x.columns);
  const Matrix<double> found(call_.memory, side(), x.columns);
  for_each_group(true, [&](const Group& group, const Point* members, Columns rows) {
    for (int64_t k = 0; k < group.own; ++k) {
      for (int64_t j = 0; j < x.columns; ++j)
        given(k, j) = std::exchange(x(members[group.neighbours + k], j), 0);
    }
    solve::multiply(call_, found.row_range(0, rows.columns), rows.transposed(),
                    given.row_range(0, group.own));
    for (int64_t k = 0; k < rows.columns; ++k) {
      for (int64_t j = 0; j < x.columns; ++j) x(members[k], j) += found(k, j);
    }
  });
}

}  // namespace kr::solve
