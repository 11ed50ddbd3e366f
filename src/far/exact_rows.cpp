#include "far/exact_rows.h"

#include <algorithm>

namespace kr::far {

ExactRows::ExactRows(Problem& problem, std::span<const Label> in_tree,
                     std::span<const Label> others)
    : problem_(problem),
      in_tree_(std::ssize(in_tree)),
      job_(problem.job),
      copies_(job_.inputs.size()) {
  // A GPU is sent all the columns for each job, so it gets few jobs.
  const int64_t wanted = problem.call.on_cpu_alone() ? 4 << 20 : 256 << 20;
  const int64_t widest = std::max(job_.outputs[0].dim, problem.pieces.field_count());
  const int64_t per_row = bytes_per_point(Level::Row) + 2 * widest * kRealBytes + 2 * kPointBytes;
  rows_at_once_ = std::max<int64_t>(wanted / per_row, 1024);
  problem.room.take(std::min(rows_at_once_, 8 * job_.rows) * per_row +
                    job_.columns * bytes_per_point(Level::Column));
  std::vector<Label> labels(in_tree.begin(), in_tree.end());
  labels.insert(labels.end(), others.begin(), others.end());
  gather(Level::Column, labels);
}

int64_t ExactRows::bytes_per_point(Level level) const {
  int64_t bytes = 0;
  for (size_t k = 0; k < job_.inputs.size(); ++k) {
    if (problem_.compiled.statement.inputs[k].level != level) continue;
    bytes += job_.inputs[k].dim * size_of(job_.inputs[k].dtype);
  }
  return bytes;
}

void ExactRows::gather(Level level, std::span<const Label> labels) {
  const auto stride = level == Level::Row ? &Operand::row_stride : &Operand::column_stride;
  for (size_t k = 0; k < job_.inputs.size(); ++k) {
    if (problem_.compiled.statement.inputs[k].level != level) continue;
    const Operand& from = problem_.job.inputs[k];
    copies_[k] =
        std::make_unique_for_overwrite<std::byte[]>(labels.size() * from.dim * size_of(from.dtype));
    Operand& to = job_.inputs[k];
    to.data = copies_[k].get();
    to.*stride = from.dim;
    to.component_stride = 1;
    visit_dtype(from.dtype, [&]<class T>(T) {
      problem_.in_stretches(std::ssize(labels), kStretch, [&](Interval stretch) {
        const auto source_of = [&, step = from.*stride](int64_t place) {
          return reinterpret_cast<const T*>(from.data) + labels[place] * step;
        };
        for (int64_t place = stretch.begin; place < stretch.end; ++place) {
          if (place + kPrefetched < stretch.end) __builtin_prefetch(source_of(place + kPrefetched));
          const T* source = source_of(place);
          T* copy = reinterpret_cast<T*>(to.data) + place * from.dim;
          for (int64_t c = 0; c < from.dim; ++c) copy[c] = source[c * from.component_stride];
        }
      });
    });
  }
}

std::vector<double> ExactRows::evaluate(std::span<const Label> rows, const Pattern& pattern,
                                        double share) {
  gather(Level::Row, rows);
  job_.rows = std::ssize(rows);
  job_.pattern = &pattern;
  job_.share = share;
  return visit_real(job_.dtype, [&]<class T>(T) {
    const int64_t dim = job_.outputs[0].dim;
    std::vector<T> values(job_.rows * dim);
    job_.outputs[0] = operand_at(values.data(), job_.dtype, dim);
    job_.outputs[0].row_stride = dim;
    problem_.run(problem_.compiled, job_);
    return std::vector<double>(values.begin(), values.end());
  });
}

std::vector<double> ExactRows::evaluate(std::span<const Label> rows) {
  return evaluate(rows, {{{{0, std::ssize(rows)}, {0, 1}}}, {{0, job_.columns}}}, 0);
}

}  // namespace kr::far
