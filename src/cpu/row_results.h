#pragma once

#include "base/batch.h"
#include "device/device.h"
#include "reduction/partial.h"

namespace kr::cpu {

// One row's place in a job's outputs, in elements.
struct Destination {
  int64_t values;
  int64_t companion;
};

// One row's partial result, of whichever kind its reduction keeps.
struct RowState {
  PartialSums sums;
  Ranked* selections;  // one per component
};

// Merges and finishes rows for one job.
template <class T>
class RowResults {
 public:
  RowResults(const Fold& fold, const Job& job, int64_t most_columns)
      : fold_(fold), job_(job), size_(fold, most_columns) {}

  int64_t cells() const { return fold_.sums() ? cell_count(fold_) : 0; }
  int64_t entries() const {
    return fold_.selects() ? checked_product(fold_.term_dim, size_.entries) : 0;
  }
  int64_t bytes() const {
    return cells() * int64_t{sizeof(double)} + checked_product(entries(), sizeof(Ranked));
  }

  Selection selection(Ranked* selections, int64_t component) const {
    return {selections + component * size_.entries, size_};
  }

  // A state on its own bytes().
  RowState at(std::byte* memory) const {
    return {{reinterpret_cast<double*>(memory), 1}, reinterpret_cast<Ranked*>(memory)};
  }

  void copy(RowState into, RowState from) const {
    for (int64_t c = 0; c < cells(); ++c) into.sums[c] = from.sums[c];
    std::copy_n(from.selections, entries(), into.selections);
  }

  void merge(RowState into, RowState from) const {
    if (fold_.sums()) merge_sums(fold_, into.sums, from.sums);
    for (int64_t c = 0; fold_.selects() && c < fold_.term_dim; ++c) {
      selection(into.selections, c).merge(selection(from.selections, c));
    }
  }

  void finish(RowState state, Destination to) const {
    if (fold_.sums()) {
      finish_sums(fold_, state.sums, output<T>(job_.values, to.values),
                  output<T>(job_.companion, to.companion));
    }
    for (int64_t c = 0; fold_.selects() && c < fold_.term_dim; ++c) {
      selection(state.selections, c)
          .finish(fold_, output<T>(job_.values, to.values, c),
                  output<int64_t>(job_.companion, to.companion, c), job_.index_base);
    }
  }

  Destination destination(const BatchIndex& batch, int64_t row) const {
    return {batch.offset(job_.values.batch_strides) + row * job_.values.row_stride,
            batch.offset(job_.companion.batch_strides) + row * job_.companion.row_stride};
  }

  RowOutput<T> values(Destination to) const { return output<T>(job_.values, to.values); }

 private:
  template <class Element>
  static RowOutput<Element> output(const Operand& operand, int64_t offset, int64_t component = 0) {
    if (operand.data == nullptr) return {};
    return {
        reinterpret_cast<Element*>(operand.data) + offset + component * operand.component_stride,
        operand.column_stride, operand.component_stride};
  }

  const Fold& fold_;
  const Job& job_;
  Selection::Size size_;
};

}  // namespace kr::cpu
