#include "runtime/winners.h"

#include <algorithm>

#include "base/batch.h"
#include "runtime/totals.h"

namespace kr {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;

struct Winner {
  const BatchIndex& batch;
  int64_t i;
  int64_t j;
  int64_t rank;
  int32_t component;

  int64_t offset(const View& view) const {
    return batch.offset(view.batch_strides) + i * view.i_stride + j * view.j_stride +
           rank * view.rank_stride;
  }
};

template <class T>
class WinnerList {
 public:
  WinnerList(Call& call, const Stage& stage, const Tensor& totals, int64_t most, double share)
      : call_(call),
        stage_(stage),
        totals_(view_of(call.program, stage.step.values, totals)),
        dim_(stage.step.fold.sum_dim),
        share_of_one_(share / static_cast<double>(std::max<int64_t>(most, 1))) {
    int64_t width = dim_;
    for (const ArrayId array : stage.reads) width += call.program.arrays[array].dim;
    const int64_t budget = call.job().memory_budget;
    const int64_t bytes = budget > 0 ? std::min(kChunkBytes, budget / 4) : kChunkBytes;
    capacity_ = std::max<int64_t>(1, std::min<int64_t>(most, bytes / (width * sizeof(T))));
    const auto list_of = [&](int32_t dim) {
      return Operand{.data = call.allocate(capacity_ * dim, call.sizes.dtype),
                     .row_stride = dim,
                     .component_stride = 1};
    };
    for (const ArrayId array : stage.reads) {
      inputs_.push_back(list_of(call.program.arrays[array].dim));
    }
    results_ = list_of(dim_);
  }

  void add(const Winner& winner) {
    const auto row = static_cast<int64_t>(targets_.size());
    for (size_t k = 0; k < inputs_.size(); ++k) {
      const int64_t dim = inputs_[k].row_stride;
      T* to = reinterpret_cast<T*>(inputs_[k].data) + row * dim;
      if (stage_.reads[k] == call_.program.component) {
        *to = static_cast<T>(winner.component);
        continue;
      }
      const View& view = call_.views[stage_.reads[k]];
      const T* from = reinterpret_cast<const T*>(view.data) + winner.offset(view);
      for (int64_t c = 0; c < dim; ++c) to[c] = from[c * view.component_stride];
    }
    targets_.push_back(reinterpret_cast<double*>(totals_.data) + winner.offset(totals_));
    if (row + 1 == capacity_) flush();
  }

  void flush() {
    Job job = call_.job();
    job.batch = {};
    job.rows = call_.mode == Mode::Run ? static_cast<int64_t>(targets_.size()) : capacity_;
    job.inputs = inputs_;
    job.values = results_;
    job.share = share_of_one_ * static_cast<double>(job.rows);
    call_.run(*stage_.routine, job);
    const T* result = reinterpret_cast<const T*>(results_.data);
    for (double* target : targets_) {
      for (int32_t c = 0; c < dim_; ++c) target[c] += *result++;
    }
    targets_.clear();
  }

 private:
  Call& call_;
  const Stage& stage_;
  View totals_;
  int32_t dim_;
  double share_of_one_;
  int64_t capacity_ = 0;
  std::vector<Operand> inputs_;
  Operand results_;
  std::vector<double*> targets_;
};

template <class T>
void sum_winners(Call& call, const Stage& stage, const Tensor& totals, double share) {
  const Program& program = call.program;
  const View& indices = call.views[program.winners];
  const int32_t dim = program.arrays[program.winners].dim;
  const int64_t rows = call.sizes.count(program.kept());
  const int64_t batches = rows == 0 ? 0 : call.sizes.batch.count();
  WinnerList<T> list(call, stage, totals, batches * rows * program.k * dim, share);
  BatchIndex batch(call.sizes.batch);
  for (int64_t b = 0; call.mode == Mode::Run && b < batches; ++b, batch.next()) {
    for (int64_t place = 0; place < rows * program.k; ++place) {
      const int64_t row = place / program.k;
      Winner winner{batch, row, row, place % program.k, 0};
      const int64_t* found =
          reinterpret_cast<const int64_t*>(indices.data) + winner.offset(indices);
      int64_t& column = program.axis == 1 ? winner.j : winner.i;
      for (; winner.component < dim; ++winner.component) {
        column = found[winner.component * indices.component_stride];
        if (column >= 0) list.add(winner);
      }
    }
  }
  list.flush();
}

}  // namespace

void run_over_winners(Call& call, const Stage& stage, const Tensor& output, double share) {
  const Tensor totals = call.allocate(Dtype::Float64, output.shape);
  const auto sum = output.dtype == Dtype::Float32 ? sum_winners<float> : sum_winners<double>;
  sum(call, stage, totals, share);
  round_into(call, output, totals);
}

}  // namespace kr
