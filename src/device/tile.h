#pragma once

// A tile of a job is a job again. That serves both to share a job among devices and to stream it
// through one.

#include <array>
#include <vector>

#include "device/device.h"

namespace kr {

// A job's axes are those of its batch, then these two.
constexpr int kRowAxis = KR_MAX_NDIM;
constexpr int kColumnAxis = KR_MAX_NDIM + 1;

using Tile = std::array<Interval, kColumnAxis + 1>;

Tile whole_of(const Job& job);

// Of one batch element.
double pairs_of(const Job& job);

// The job of one tile, whose rows and columns count from 0.
class Part {
 public:
  Part(const Statement& statement, const Job& whole, const Tile& tile);
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  const Job& job() const { return job_; }

  // Operands are numbered: the inputs, then the outputs that are wanted.
  size_t operand_count() const { return ports_.size(); }
  bool is_output(size_t operand) const { return operand >= inputs_.size(); }

  // The elements that the tile reads or writes, each once, where the whole job has them.
  Tensor block(size_t operand) const;

  // Makes the job use a packed copy of the block instead. Gives that copy.
  Tensor relocate(size_t operand, std::byte* data, DeviceId device);

 private:
  struct Port {
    Operand* used;
    Operand original;
    Dtype dtype;
    int64_t columns;  // for the result of a selection: k
    int64_t dim;
  };

  // Calls visit(stride, extent) for each axis along which the operand varies.
  template <class Visit>
  void for_each_axis(const Port& port, Operand& operand, Visit visit) const;

  Job job_;
  Pattern pattern_;
  std::vector<Operand> inputs_;
  std::vector<Port> ports_;
};

// Tiles of one size that cover a job, columns fastest. The last along an axis may be smaller.
class Grid {
 public:
  explicit Grid(const Job& job) : whole_(whole_of(job)), first_(whole_) {}

  const Tile& first() const { return first_; }
  // Gives false after the last tile. A sample has the first, second and last along each axis.
  bool advance(Tile& tile, bool sample = false) const;

  int64_t size(int axis) const { return first_[axis].size(); }
  bool cuts(int axis) const { return size(axis) < whole_[axis].size(); }
  void halve(int axis) { first_[axis].end = ceil_div(size(axis), 2); }

 private:
  Tile whole_;
  Tile first_;
};

// `count` tiles, with whole rows and about equal numbers of pairs. Some may be empty.
std::vector<Tile> shares_of(const Job& job, int64_t count);

}  // namespace kr
