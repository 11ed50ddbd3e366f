#include "device/tile.h"

#include <algorithm>
#include <cmath>

namespace kr {
namespace {

Interval clipped(Interval interval, Interval bounds) {
  return {std::max(interval.begin, bounds.begin) - bounds.begin,
          std::min(interval.end, bounds.end) - bounds.begin};
}

Pattern clipped(const Pattern& pattern, Interval rows, Interval columns) {
  Pattern part;
  auto block = std::ranges::partition_point(
      pattern.blocks, [&](const Pattern::Block& each) { return each.rows.end <= rows.begin; });
  for (; block != pattern.blocks.end() && clipped(block->rows, rows).size() > 0; ++block) {
    const int64_t first = std::ssize(part.intervals);
    for (const Interval interval : pattern.columns(*block)) {
      if (const Interval met = clipped(interval, columns); met.size() > 0) {
        part.intervals.push_back(met);
      }
    }
    const Interval entries = {first, std::ssize(part.intervals)};
    if (entries.size() > 0) part.blocks.push_back({clipped(block->rows, rows), entries});
  }
  return part;
}

double columns_met(const Pattern& pattern, const Pattern::Block& block) {
  double columns = 0;
  for (const Interval met : pattern.columns(block)) columns += static_cast<double>(met.size());
  return columns;
}

// A row that meets no column has to be written all the same, so each counts as one more pair.
double work_of(const Job& job) { return pairs_of(job) + static_cast<double>(job.rows); }

// The number of leading rows that make up this much of work_of().
int64_t rows_worth(const Job& job, double work) {
  int64_t row = 0;
  const auto take = [&](int64_t end, double work_per_row) {
    const int64_t taken = std::clamp<int64_t>(std::llround(work / work_per_row), 0, end - row);
    row += taken;
    work -= static_cast<double>(taken) * work_per_row;
    return row == end;
  };
  for (const Pattern::Block& block : job.pattern->blocks) {
    if (!take(block.rows.begin, 1)) return row;
    if (!take(block.rows.end, columns_met(*job.pattern, block) + 1)) return row;
  }
  take(job.rows, 1);
  return row;
}

}  // namespace

Tile whole_of(const Job& job) {
  Tile tile;
  tile.fill({0, 1});
  for (int axis = 0; axis < job.batch.ndim; ++axis) tile[axis].end = job.batch[axis];
  tile[kRowAxis].end = job.rows;
  tile[kColumnAxis].end = job.columns;
  return tile;
}

double pairs_of(const Job& job) {
  if (job.pattern == nullptr) {
    return static_cast<double>(job.rows) * static_cast<double>(job.columns);
  }
  double pairs = 0;
  for (const Pattern::Block& block : job.pattern->blocks) {
    pairs += static_cast<double>(block.rows.size()) * columns_met(*job.pattern, block);
  }
  return pairs;
}

Part::Part(const Statement& statement, const Job& whole, const Tile& tile)
    : job_(whole), inputs_(whole.inputs.begin(), whole.inputs.end()) {
  job_.inputs = inputs_;
  for (int axis = 0; axis < whole.batch.ndim; ++axis) job_.batch.extents[axis] = tile[axis].size();
  job_.rows = tile[kRowAxis].size();
  job_.columns = tile[kColumnAxis].size();
  if (whole.pattern != nullptr && (job_.rows < whole.rows || job_.columns < whole.columns)) {
    pattern_ = clipped(*whole.pattern, tile[kRowAxis], tile[kColumnAxis]);
    job_.pattern = &pattern_;
  }

  const auto add = [&](Operand& operand, Dtype dtype, int64_t dim, int64_t ranks) {
    int64_t offset = tile[kRowAxis].begin * operand.row_stride;
    if (ranks == 0) offset += tile[kColumnAxis].begin * operand.column_stride;
    for (int axis = 0; axis < whole.batch.ndim; ++axis) {
      offset += tile[axis].begin * operand.batch_strides[axis];
    }
    if (operand.data != nullptr) operand.data += offset * size_of(dtype);
    ports_.push_back({&operand, operand, dtype, ranks == 0 ? job_.columns : ranks, dim});
  };
  ports_.reserve(inputs_.size() + 2);
  for (size_t k = 0; k < inputs_.size(); ++k)
    add(inputs_[k], job_.dtype, statement.inputs[k].dim, 0);
  const Fold& fold = statement.fold;
  const int64_t ranks = fold.selects() ? fold.k : 0;
  if (job_.values.data != nullptr) add(job_.values, job_.dtype, fold.value_dim(), ranks);
  if (job_.companion.data != nullptr) {
    add(job_.companion, fold.selects() ? Dtype::Int64 : job_.dtype, fold.term_dim, ranks);
  }
}

template <class Visit>
void Part::for_each_axis(const Port& port, Operand& operand, Visit visit) const {
  const auto along = [&](int64_t& stride, int64_t extent) {
    if (stride != 0 && extent != 1) visit(stride, extent);
  };
  for (int axis = 0; axis < job_.batch.ndim; ++axis) {
    along(operand.batch_strides[axis], job_.batch[axis]);
  }
  along(operand.row_stride, job_.rows);
  along(operand.column_stride, port.columns);
  along(operand.component_stride, port.dim);
}

Tensor Part::block(size_t operand) const {
  const Port& port = ports_[operand];
  Operand original = port.original;
  Tensor block;
  block.data = original.data;
  block.dtype = port.dtype;
  block.device = original.device;
  for_each_axis(port, original, [&](int64_t stride, int64_t extent) {
    block.strides[block.shape.ndim] = stride;
    block.shape.push(extent);
  });
  return block;
}

Tensor Part::relocate(size_t operand, std::byte* data, DeviceId device) {
  const Port& port = ports_[operand];
  Tensor copy = packed_tensor(port.dtype, block(operand).shape);
  *port.used = port.original;
  copy.data = port.used->data = data;
  copy.device = port.used->device = device;
  int axis = 0;
  for_each_axis(port, *port.used, [&](int64_t& stride, int64_t) { stride = copy.strides[axis++]; });
  return copy;
}

bool Grid::advance(Tile& tile, bool sample) const {
  for (int axis = kColumnAxis; axis >= 0; --axis) {
    int64_t next = tile[axis].end;
    if (next < whole_[axis].end) {
      if (sample && tile[axis].begin > 0) next = (whole_[axis].end - 1) / size(axis) * size(axis);
      tile[axis] = {next, std::min(next + size(axis), whole_[axis].end)};
      return true;
    }
    tile[axis] = first_[axis];
  }
  return false;
}

std::vector<Tile> shares_of(const Job& job, int64_t count) {
  const Tile whole = whole_of(job);
  const auto largest_share = [&](int axis) {
    const int64_t extent = whole[axis].size();
    return static_cast<double>(ceil_div(extent, count)) / static_cast<double>(extent);
  };
  // An axis of the batch wins a tie, as it divides the columns' data too.
  int axis = kRowAxis;
  for (int other = job.batch.ndim - 1; other >= 0; --other) {
    if (largest_share(other) <= largest_share(axis)) axis = other;
  }
  const int64_t extent = whole[axis].size();
  const bool ragged = axis == kRowAxis && job.pattern != nullptr;
  const double work_each = work_of(job) / static_cast<double>(count);
  std::vector<Tile> shares(count, whole);
  for (int64_t k = 1; k < count; ++k) {
    const int64_t cut = ragged ? rows_worth(job, work_each * static_cast<double>(k))
                               : k * (extent / count) + std::min(k, extent % count);
    shares[k - 1][axis].end = shares[k][axis].begin = std::max(cut, shares[k - 1][axis].begin);
  }
  return shares;
}

}  // namespace kr
