#include "solve/vecchia/vecchia_factor.h"

#include <algorithm>
#include <cmath>

#include "platform/settings.h"
#include "solve/algebra/dense.h"

namespace kr::solve {
namespace {

constexpr int64_t kBlocksPerTask = 1024;

// Calls visit(first column, width) so that small widths are constants, which the compiler unrolls.
template <class Visit>
void in_column_groups(int64_t columns, const Visit& visit) {
  int64_t first = 0;
  for (; first + 8 <= columns; first += 8) visit(first, std::integral_constant<int64_t, 8>());
  for (; first + 2 <= columns; first += 2) visit(first, std::integral_constant<int64_t, 2>());
  if (first < columns) visit(first, std::integral_constant<int64_t, 1>());
}

}  // namespace

VecchiaFactor::VecchiaFactor(SolverCall& call, const Entries& entries,
                             std::shared_ptr<const Neighbours> neighbours,
                             std::span<const double> ridge, bool for_gradient)
    : call_(call),
      neighbours_(std::move(neighbours)),
      low_rank_(call, entries, neighbours_->landmarks, all_points(entries.size())),
      columns_(
          Matrix<double>::uninitialised(call.memory, neighbours_->storage.shape[0], kBlockSide)),
      core_(call.memory, low_rank_.root.rows, low_rank_.root.rows) {
  Blocks& blocks = blocks_.emplace(call, entries, neighbours_->members(), low_rank_.features, ridge,
                                   for_gradient);
  const Matrix<double> whitened(call.memory, blocks.batch_size(), rank());
  for (int64_t first = 0; first < blocks.count(); first += blocks.batch_size()) {
    blocks.factorise(first, blocks.gather(first), [&](int64_t begin, const double* factors) {
      blocks.inverse_columns(factors, &columns_(begin, 0));
      for (int64_t k = begin; k < begin + kGroupBlocks && rank() > 0; ++k) {
        combine_rows(blocks.isa(), low_rank_.features, blocks.members(k), &columns_(k, 0),
                     &whitened(k - first, 0));
      }
    });
    const int64_t count = std::min(blocks.batch_size(), entries.size() - first);
    if (rank() > 0) gram(call, core_, whitened.row_range(0, count).transposed(), 1, 1);
    call.advance_to(static_cast<double>(first + count) / static_cast<double>(entries.size()));
  }
  for (int64_t k = 0; k < rank(); ++k) core_(k, k) += 1;
  if (rank() > 0 && !cholesky(call, core_)) {
    fail(KR_ERR_INDEFINITE, "the matrix is too near to singular: add more to its diagonal");
  }
  if (!for_gradient) blocks_.reset();
}

// out = U' x
void VecchiaFactor::multiply_transposed(Columns x, Columns out) const {
  const Points members = neighbours_->members();
  call_.parallel(ceil_div(x.rows, kBlocksPerTask), kMaxPoolThreads, [&](int64_t task) {
    for (int64_t block = task * kBlocksPerTask;
         block < std::min(x.rows, (task + 1) * kBlocksPerTask); ++block) {
      in_column_groups(x.columns, [&](int64_t first, auto width) {
        double sums[width] = {};
        for (int64_t k = block * kBlockSide; k < (block + 1) * kBlockSide; ++k) {
          const double* row = x.data + members[k] * x.row_stride + first;
          for (int64_t j = 0; j < width; ++j) sums[j] += columns_.data[k] * row[j];
        }
        std::copy_n(sums, width(), &out(block, first));
      });
    }
  });
}

// out = U errors. Blocks share rows, so one thread adds them all, and always in the same order.
void VecchiaFactor::multiply_sparse(Columns errors, Columns out) const {
  const Points members = neighbours_->members();
  std::ranges::fill(out.elements(), 0);
  for (int64_t block = 0; block < out.rows; ++block) {
    if (block % (64 * kBlocksPerTask) == 0) call_.progress().poll();
    in_column_groups(out.columns, [&](int64_t first, auto width) {
      double own[width];
      std::copy_n(&errors(block, first), width(), own);
      for (int64_t k = block * kBlockSide; k < (block + 1) * kBlockSide; ++k) {
        double* row = out.data + members[k] * out.row_stride + first;
        const double entry = columns_.data[k];
        for (int64_t j = 0; j < width; ++j) row[j] += entry * own[j];
      }
    });
  }
}

VecchiaFactor::Whitened VecchiaFactor::whiten(Columns y) const {
  Whitened found{{call_.memory, rank(), y.columns},
                 call_.fetch_matrix(y.tensor()),
                 Matrix<double>::uninitialised(call_.memory, y.rows, y.columns)};
  if (rank() > 0) {
    multiply_transposed(found.residuals, found.errors);
    multiply_sparse(found.errors, found.residuals);
    multiply(call_, found.coefficients, low_rank_.features.transposed(), found.residuals);
    solve_factored(call_, core_, found.coefficients);
    call_.copy(found.residuals.tensor(), y.tensor());
    multiply(call_, found.residuals, low_rank_.features, found.coefficients, -1, 1);
  }
  multiply_transposed(found.residuals, found.errors);
  return found;
}

void VecchiaFactor::solve(Columns r, Columns out) const { multiply_sparse(whiten(r).errors, out); }

double VecchiaFactor::log_determinant() const {
  double total = factored_log_determinant(core_);
  for (int64_t k = 0; k < low_rank_.features.rows; ++k)
    total -= 2 * std::log(columns_(k, kBlockSide - 1));
  return total;
}

// The variates belong to the points, so a draw changes little if the neighbours do.
void VecchiaFactor::draw(Random& random, Columns out) const {
  const Matrix<double> weights(call_.memory, rank(), out.columns);
  for (const Columns part : {out, Columns(weights)}) {
    for (int64_t i = 0; i < part.rows; ++i) {
      for (int64_t j = 0; j < part.columns; ++j) part(i, j) = random.normal();
    }
  }
  call_.progress().poll();
  for (const int64_t block : neighbours_->sequence) {
    const Points members = neighbours_->members().subspan(block * kBlockSide, kBlockSide);
    for (int64_t j = 0; j < out.columns; ++j) {
      double value = out(members.back(), j);
      for (int64_t k = 0; k + 1 < kBlockSide; ++k) value -= columns_(block, k) * out(members[k], j);
      out(members.back(), j) = value / columns_(block, kBlockSide - 1);
    }
  }
  if (rank() > 0) multiply(call_, out, low_rank_.features, weights, 1, 1);
}

}  // namespace kr::solve
