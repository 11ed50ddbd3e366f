#include "solve/gp/vecchia_gradient.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "platform/settings.h"
#include "solve/algebra/dense.h"

namespace kr::solve {
namespace {

// Blocks share rows, so threads divide the features' gradient by so many columns.
constexpr int64_t kScatteredColumns = 64;

// With u for a block's column of U, the gradient in the block's entries has rank one: it is a u',
// and `a` is called its partner here. So one batched job sums it against the kernel's derivatives.
class BackwardPass {
 public:
  BackwardPass(SolverCall& call, Covariance& covariance, const Entries& entries,
               VecchiaFactor& factor, const VecchiaFactor::Whitened& sides, int64_t targets)
      : call_(call),
        covariance_(covariance),
        entries_(entries),
        factor_(factor),
        blocks_(factor.blocks()),
        features_(factor.low_rank().features),
        sides_(sides),
        targets_(static_cast<double>(targets)),
        partners_(call.memory, blocks_.batch_size(), kBlockSide),
        whitened_(call.memory, blocks_.batch_size(), factor.rank()),
        in_whitened_(call.memory, blocks_.batch_size(), factor.rank()),
        in_features_(call.memory, features_.rows, factor.rank()),
        total_{std::vector<double>(covariance.parameter_components()),
               std::vector<double>(features_.rows)} {
    if (factor.rank() > 0) inverse_core_ = invert_factored(call, factor.core());
  }

  Hyperparameters run(const Tensor& x, Points landmarks) {
    const bool has_parameters = !total_.parameters.empty();
    for (int64_t first = 0; first < features_.rows; first += blocks_.batch_size()) {
      const int64_t count = std::min(blocks_.batch_size(), features_.rows - first);
      if (factor_.rank() > 0) through_core(first, count);
      Entries::Gathered batch = blocks_.gather(first);
      blocks_.factorise(first, batch, [&](int64_t block, const double* factors) {
        find_partners(first, block, factors);
      });
      add_noise(first, count);
      if (has_parameters) add_parameters(first, std::move(batch.inputs));
      if (has_parameters && factor_.rank() > 0) add_features(first, count);
      call_.advance_to(static_cast<double>(first + count) / static_cast<double>(features_.rows));
    }
    if (has_parameters && factor_.rank() > 0) through_features(x, landmarks);
    return std::move(total_);
  }

 private:
  const double* column(int64_t block) const { return &factor_.columns()(block, 0); }

  void for_each_block(int64_t count, FunctionRef<void(int64_t)> visit) {
    call_.parallel(ceil_div(count, kGroupBlocks), kMaxPoolThreads, [&](int64_t group) {
      for (int64_t k = group * kGroupBlocks; k < std::min(count, (group + 1) * kGroupBlocks); ++k)
        visit(k);
    });
  }

  // Gives these rows of G = U' V again, and the gradient of the core's determinant in them.
  void through_core(int64_t first, int64_t count) {
    for_each_block(count, [&](int64_t k) {
      combine_rows(blocks_.isa(), features_, blocks_.members(first + k), column(first + k),
                   &whitened_(k, 0));
    });
    multiply(call_, in_whitened_.row_range(0, count), whitened_.row_range(0, count), inverse_core_,
             -targets_);
  }

  // For the gradient g in u, and the block's matrix R, the partner is (g'u) u / 2 - inverse(R) g.
  void find_partners(int64_t first, int64_t begin, const double* factors) {
    double* const group = &partners_(begin - first, 0);
    std::fill_n(group, kGroupBlocks * kBlockSide, 0);
    const int64_t end = std::min(begin + kGroupBlocks, features_.rows);
    std::array<double, kGroupBlocks> along{};
    for (int64_t block = begin; block < end; ++block) {
      double* const slope = &partners_(block - first, 0);
      const Point* members = blocks_.members(block);
      if (factor_.rank() > 0)
        project_rows(blocks_.isa(), features_, members, &in_whitened_(block - first, 0), slope);
      for (int64_t t = 0; t < sides_.errors.columns; ++t) {
        const double error = sides_.errors(block, t);
        for (int64_t k = 0; k < kBlockSide; ++k)
          slope[k] -= error * sides_.residuals(members[k], t);
      }
      slope[kBlockSide - 1] += targets_ / column(block)[kBlockSide - 1];
      for (int64_t k = 0; blocks_.is_absent(block, k); ++k) slope[k] = 0;
      along[block - begin] =
          0.5 * std::inner_product(slope, slope + kBlockSide, column(block), 0.0);
    }
    solve_group(blocks_.isa(), factors, group);
    for (int64_t k = 0; k < (end - begin) * kBlockSide; ++k) {
      group[k] = along[k / kBlockSide] * column(begin)[k] - group[k];
    }
  }

  void add_noise(int64_t first, int64_t count) {
    const Point* members = blocks_.members(first);
    const double* columns = column(first);
    for (int64_t k = 0; k < count * kBlockSide; ++k)
      total_.noise[members[k]] += partners_.data[k] * columns[k];
  }

  void add_parameters(int64_t first, std::vector<Tensor> inputs) {
    const int64_t count = inputs[0].shape[0];
    const int64_t components = std::ssize(total_.parameters);
    const auto batched = [&](double* data, int64_t dim) {
      return packed_on(data, {3, {count, kBlockSide, dim}});
    };
    inputs.push_back(batched(partners_.data, 1));
    inputs.push_back(batched(&factor_.columns()(first, 0), 1));
    const auto rows = Matrix<double>::uninitialised(call_.memory, count * kBlockSide, components);
    entries_.run(covariance_.plans().low_rank_gradient(1), inputs, batched(rows.data, components));
    for (int64_t i = 0; i < rows.rows; ++i) {
      for (int64_t j = 0; j < components; ++j) total_.parameters[j] += rows(i, j);
    }
  }

  // The features act through G, through the residuals, and through the blocks that they lessen.
  void add_features(int64_t first, int64_t count) {
    const int64_t rank = factor_.rank();
    const Matrix<double> beside(call_.memory, count, rank);
    for (double& partner : partners_.elements()) partner = -partner;
    for_each_block(count, [&](int64_t k) {
      double* row = &beside(k, 0);
      combine_rows(blocks_.isa(), features_, blocks_.members(first + k), &partners_(k, 0), row);
      std::transform(row, row + rank, &in_whitened_(k, 0), row, std::plus());
    });
    multiply(call_, beside, sides_.errors.row_range(first, count), sides_.coefficients.transposed(),
             1, 1);
    call_.parallel(ceil_div(rank, kScatteredColumns), kMaxPoolThreads, [&](int64_t task) {
      const int64_t j = task * kScatteredColumns;
      const Columns part = in_features_.column_range(j, std::min(kScatteredColumns, rank - j));
      for (int64_t k = 0; k < count; ++k) {
        add_outer_products(blocks_.isa(), part, blocks_.members(first + k), column(first + k),
                           &beside(k, j), &partners_(k, 0), &whitened_(k, j));
      }
    });
  }

  // P depends on V only through V V' = K[:, Z] inverse(K[Z, Z]) K[Z, :].
  void through_features(const Tensor& x, Points landmarks) {
    const Columns root = factor_.low_rank().root;
    const Matrix<double> in_square(call_.memory, root.rows, root.rows);
    multiply(call_, in_square, features_.transposed(), in_features_, -0.5);
    solve_lower_transposed(call_, root, in_square);
    solve_lower_transposed(call_, root, in_square.transposed());
    solve_lower_transposed(call_, root, in_features_.transposed());
    const OwnedTensor z = call_.gather(x, std::vector<int64_t>(landmarks.begin(), landmarks.end()));
    for (const auto& part : {covariance_.dense_gradient(x, z, in_features_.tensor()),
                             covariance_.dense_gradient(z, z, in_square.tensor())}) {
      std::ranges::transform(total_.parameters, part, total_.parameters.begin(), std::plus());
    }
  }

  SolverCall& call_;
  Covariance& covariance_;
  const Entries& entries_;
  VecchiaFactor& factor_;
  Blocks& blocks_;
  Columns features_;
  const VecchiaFactor::Whitened& sides_;
  double targets_;
  Matrix<double> inverse_core_;
  // These have a row for each block of a batch.
  Matrix<double> partners_;
  Matrix<double> whitened_;
  Matrix<double> in_whitened_;
  Matrix<double> in_features_;
  Hyperparameters total_;
};

}  // namespace

Hyperparameters vecchia_gradient(SolverCall& call, Covariance& covariance, const Tensor& x,
                                 const Entries& entries, Points landmarks, VecchiaFactor& factor,
                                 const VecchiaFactor::Whitened& sides, int64_t targets) {
  return BackwardPass(call, covariance, entries, factor, sides, targets).run(x, landmarks);
}

}  // namespace kr::solve
