#include "far/side.h"

#include <algorithm>
#include <cmath>

#include "dense/dense.h"

namespace kr::far {
namespace {

// They are computed in the job's dtype, so a comparison comes out as it would in an exact call.
template <class T>
std::vector<T> values_of(const Problem& problem, const CompiledStatement& statement, Level level,
                         int64_t count) {
  const int64_t width = statement.statement.fold.value_dim();
  std::vector<T> values(count * width);
  Job part;
  part.dtype = problem.job.dtype;
  part.rows = count;
  part.share = 0;
  part.memory_budget = problem.call.on_cpu_alone() ? problem.part_budget : 0;
  part.inputs = problem.job.inputs;
  for (size_t k = 0; k < part.inputs.size(); ++k) {
    const Level own = problem.compiled.statement.inputs[k].level;
    if (own != Level::Row && own != Level::Column) continue;
    Operand& input = part.inputs[k];
    const int64_t stride = own == Level::Row ? input.row_stride : input.column_stride;
    input.row_stride = own == level ? stride : 0;
    input.column_stride = 0;
  }
  part.outputs.emplace_back(operand_at(values.data(), part.dtype, width)).row_stride = width;
  constexpr std::array kHost = {kCpu};
  Call on_host(problem.call.options, problem.call.progress, kHost);
  dense::prepare(statement, part, on_host)->enqueue(on_host);
  return values;
}

}  // namespace

Side::Side(Problem& problem, Level level) {
  const Pieces& pieces = problem.pieces;
  const bool of_rows = level == Level::Row;
  const CompiledStatement& statement = of_rows ? pieces.row_values : pieces.column_values;
  const int64_t count = of_rows ? problem.job.rows : problem.job.columns;
  axes_ = static_cast<int>(
      (of_rows ? pieces.separation.row_point : pieces.separation.column_point).size());
  width_ = statement.statement.fold.value_dim();
  problem.room.take(count * (width_ * size_of(problem.job.dtype) + 2 * int64_t{sizeof(Label)}));
  if (problem.job.dtype == Dtype::Float32) {
    floats_ = values_of<float>(problem, statement, level, count);
  } else {
    doubles_ = values_of<double>(problem, statement, level, count);
  }
  finite.reserve(count);
  for (int64_t label = 0; label < count; ++label) {
    if (label % kStretch == 0) problem.call.progress.poll();
    double doubt = 0;
    for (int64_t k = 0; k < width_; ++k) doubt += 0 * at(label, k);
    (doubt == 0 ? finite : others).push_back(static_cast<Label>(label));
  }
}

std::vector<double> Side::multipliers(const Problem& problem, std::span<const Label> labels) const {
  const int64_t count = std::ssize(labels);
  std::vector<double> values((width_ - axes_) * count);
  problem.in_stretches(count, kStretch, [&](Interval stretch) {
    // A few points go at a time, since the values of one are written far apart.
    for (int64_t first = stretch.begin; first < stretch.end && width_ > axes_;
         first += kPrefetched) {
      const int64_t end = std::min(first + kPrefetched, stretch.end);
      for (int64_t place = end; place < std::min(end + kPrefetched, stretch.end); ++place)
        __builtin_prefetch(address_of(labels[place]));
      for (int64_t k = axes_; k < width_; ++k) {
        for (int64_t place = first; place < end; ++place)
          values[(k - axes_) * count + place] = at(labels[place], k);
      }
    }
  });
  return values;
}

std::vector<double> constants_of(const Problem& problem) {
  if (problem.pieces.separation.constants.empty()) return {0};
  return visit_real(problem.job.dtype, [&]<class T>(T) {
    const auto values = values_of<T>(problem, problem.pieces.constant_values, Level::Parameter, 1);
    return std::vector<double>(values.begin(), values.end());
  });
}

}  // namespace kr::far
