#include "far/passes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "far/interpolator.h"

namespace kr::far {
namespace {

// Channels share the polynomials' values at the points, but each needs its own grids.
constexpr int64_t kChannelsAtOnce = 4;
constexpr int64_t kBoxesAtOnce = 32;

bool is_interpolated(const Box& box) { return box.has_proxies() && !box.is_pile; }

// The order at which values pass through a depth. What is interpolated on a box varies less over
// each of its parts, and so needs fewer nodes there. Its coefficients are taken to fall as fast as
// they could, to 1e-16, since a smaller box gains least on those.
int carried_order(const Plan& plan, size_t depth) {
  constexpr double kDigits = 37;  // natural ones
  int carried = 1;
  for (size_t above = 0; above <= depth; ++above) {
    const int order = std::min(plan.layers[above].order, plan.order);
    if (order <= carried) continue;
    // The pole that would give that fall lies this many half widths from the centre of a part.
    const double pole =
        1 + std::ldexp(std::cosh(kDigits / order) - 1, static_cast<int>(depth - above));
    const int needed = static_cast<int>(std::ceil(kDigits / std::acosh(pole))) + 1;
    carried = std::max(carried, std::min(needed, order));
  }
  return carried;
}

// The boxes of one depth that have a grid: those with proxies, and those between two such boxes.
struct Gridded {
  // Points that meet a box's grid directly. A large box has several shares, for the threads.
  struct Share {
    int64_t slot;
    std::vector<Interval> stretches;
  };

  Grid grid;
  std::vector<Transfer> transfers{};    // to it from the depth above, by corner
  std::vector<int32_t> boxes{};         // by slot
  std::vector<int32_t> slots{};         // by box, or -1
  std::vector<int32_t> parent_slots{};  // by slot, or -1
  std::vector<Share> shares{};
  std::vector<int64_t> tasks = {0};  // Each ends before this share.
};

class Pass {
 public:
  Pass(const Problem& problem, const Plan& plan, int side)
      : problem_(problem),
        plan_(plan),
        side_(side),
        tree_(*plan.trees[side]),
        points_(std::ssize(tree_.points)),
        proxies_(std::ssize(plan.proxies[side])),
        products_(problem.call) {
    for (size_t depth = 0; depth < plan.layers.size(); ++depth)
      depths_.push_back({Grid(carried_order(plan, depth), tree_.frame.root.half)});
    find_grids();
    for (size_t depth = 0; depth < depths_.size(); ++depth) {
      share_points(depth);
      Gridded& own = depths_[depth];
      for (int corner = 0; depth > 0 && !own.boxes.empty() && corner < kCorners; ++corner)
        own.transfers.emplace_back(depths_[depth - 1].grid, own.grid, corner);
      const int64_t grids = 2 * (std::ssize(own.boxes) + std::ssize(own.shares));
      bytes_per_channel_ = std::max(bytes_per_channel_, grids * own.grid.size() * kRealBytes);
    }
  }

  void up(const double* weights, double* at_proxies, int64_t count) const {
    problem_.room.need(count * bytes_per_channel_);
    std::vector<double> below;
    for (size_t depth = depths_.size(); depth-- > 0;) {
      const Gridded& own = depths_[depth];
      const int64_t size = own.grid.size();
      std::vector<double> grids(own.boxes.size() * count * size);
      spread_points(depth, weights, count, grids);
      const Transfer resample = resampling(depth);
      problem_.in_stretches(std::ssize(own.boxes), kBoxesAtOnce, [&](Interval slots) {
        std::vector<double> scratch;
        for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
          const Box& box = boxes(depth)[own.boxes[slot]];
          for (int32_t child = box.first_child; child < box.first_child + box.children; ++child) {
            const Gridded& next = depths_[depth + 1];
            const int64_t from = next.slots[child];
            for (int64_t channel = 0; from >= 0 && channel < count; ++channel) {
              next.transfers[boxes(depth + 1)[child].corner].add_outwards(
                  &below[(from * count + channel) * next.grid.size()],
                  &grids[(slot * count + channel) * size], scratch);
            }
          }
        }
        compress(depth, slots, resample, grids, at_proxies, count);
      });
      below = std::move(grids);
      for_each_pile(depth, count, [&](const Box& box, int64_t channel) {
        const double* first = weights + channel * points_ + box.points.begin;
        at_proxies[channel * proxies_ + box.first_proxy] =
            std::accumulate(first, first + box.points.size(), 0.0);
      });
    }
  }

  void down(const double* at_proxies, double* fields, int64_t count) const {
    problem_.room.need(count * bytes_per_channel_);
    std::vector<double> above;
    for (size_t depth = 0; depth < depths_.size(); ++depth) {
      const Gridded& own = depths_[depth];
      const int64_t size = own.grid.size();
      std::vector<double> grids(own.boxes.size() * count * size);
      const Transfer resample = resampling(depth);
      problem_.in_stretches(std::ssize(own.boxes), kBoxesAtOnce, [&](Interval slots) {
        std::vector<double> scratch;
        for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
          const int64_t from = own.parent_slots[slot];
          for (int64_t channel = 0; from >= 0 && channel < count; ++channel) {
            own.transfers[boxes(depth)[own.boxes[slot]].corner].add_inwards(
                &above[(from * count + channel) * depths_[depth - 1].grid.size()],
                &grids[(slot * count + channel) * size], scratch);
          }
        }
        expand(depth, slots, resample, at_proxies, grids, count);
      });
      for_each_share(depth, count, [&](Interpolator& interpolator, int64_t k, const Point& centre) {
        interpolator.add_to_points(centre, own.shares[k].stretches,
                                   &grids[own.shares[k].slot * count * size], fields);
      });
      above = std::move(grids);
      for_each_pile(depth, count, [&](const Box& box, int64_t channel) {
        for (double& field :
             std::span(fields + channel * points_ + box.points.begin, box.points.size())) {
          field += at_proxies[channel * proxies_ + box.first_proxy];
        }
      });
    }
  }

 private:
  const std::vector<Box>& boxes(size_t depth) const { return plan_.layers[depth].boxes[side_]; }

  void find_grids() {
    std::vector<std::vector<bool>> covered(depths_.size());  // It is within a box that has proxies.
    covered[0] = {false};
    for (size_t depth = 0; depth + 1 < depths_.size(); ++depth) {
      for (size_t k = 0; k < boxes(depth).size(); ++k) {
        const Box& box = boxes(depth)[k];
        covered[depth + 1].insert(covered[depth + 1].end(), box.children,
                                  covered[depth][k] || is_interpolated(box));
      }
    }
    for (size_t depth = depths_.size(); depth-- > 0;) {
      Gridded& own = depths_[depth];
      own.slots.assign(boxes(depth).size(), -1);
      for (int32_t k = 0; k < std::ssize(own.slots); ++k) {
        const Box& box = boxes(depth)[k];
        const auto slot = static_cast<int32_t>(own.boxes.size());
        bool has_grid = is_interpolated(box);
        for (int32_t child = box.first_child; child < box.first_child + box.children; ++child) {
          Gridded& next = depths_[depth + 1];
          if (next.slots[child] < 0 || !covered[depth + 1][child]) continue;
          next.parent_slots[next.slots[child]] = slot;
          has_grid = true;
        }
        if (!has_grid) continue;
        own.slots[k] = slot;
        own.boxes.push_back(k);
      }
      own.parent_slots.assign(own.boxes.size(), -1);
    }
  }

  void share_points(size_t depth) {
    Gridded& own = depths_[depth];
    int64_t in_task = 0;
    const auto add = [&](int64_t slot, Interval points) {
      for (int64_t first = points.begin; first < points.end; first += kStretch) {
        const Interval stretch{first, std::min(first + kStretch, points.end)};
        const bool task_is_full = in_task >= kStretch / 4;
        if (task_is_full) own.tasks.push_back(std::ssize(own.shares));
        if (task_is_full || own.shares.empty() || own.shares.back().slot != slot)
          own.shares.push_back({slot, {}});
        std::vector<Interval>& stretches = own.shares.back().stretches;
        if (stretches.empty() || stretches.back().end != first) stretches.push_back({first, first});
        stretches.back().end = stretch.end;
        in_task = (task_is_full ? 0 : in_task) + stretch.size();
      }
    };
    for (int64_t slot = 0; slot < std::ssize(own.boxes); ++slot) {
      const Box& box = boxes(depth)[own.boxes[slot]];
      if (box.children == 0) add(slot, box.points);
      for (int32_t child = box.first_child; child < box.first_child + box.children; ++child) {
        if (depths_[depth + 1].slots[child] < 0) add(slot, boxes(depth + 1)[child].points);
      }
    }
    if (!own.shares.empty()) own.tasks.push_back(std::ssize(own.shares));
  }

  template <class Visit>
  void for_each_share(size_t depth, int64_t count, Visit visit) const {
    const Gridded& own = depths_[depth];
    problem_.parallel(std::ssize(own.tasks) - 1, [&](int64_t task) {
      Interpolator interpolator(products_, own.grid, tree_.frame.half_at(static_cast<int>(depth)),
                                tree_.points, count, points_);
      for (int64_t k = own.tasks[task]; k < own.tasks[task + 1]; ++k) {
        visit(interpolator, k, boxes(depth)[own.boxes[own.shares[k].slot]].centre);
      }
    });
  }

  template <class Visit>
  void for_each_pile(size_t depth, int64_t count, Visit visit) const {
    for (const Box& box : boxes(depth)) {
      for (int64_t channel = 0; box.is_pile && box.has_proxies() && channel < count; ++channel)
        visit(box, channel);
    }
  }

  // A task's first share may be of the same box as the share before it, so it is added afterwards.
  void spread_points(size_t depth, const double* weights, int64_t count,
                     std::span<double> grids) const {
    const Gridded& own = depths_[depth];
    const int64_t size = count * own.grid.size();
    std::vector<double> firsts(own.tasks.size() * size);
    for_each_share(depth, count, [&](Interpolator& interpolator, int64_t k, const Point& centre) {
      const auto task = std::ranges::lower_bound(own.tasks, k);
      double* to = *task == k ? &firsts[(task - own.tasks.begin()) * size]
                              : &grids[own.shares[k].slot * size];
      interpolator.add_to_grid(centre, own.shares[k].stretches, weights, to);
    });
    for (int64_t task = 0; task + 1 < std::ssize(own.tasks); ++task) {
      double* to = &grids[own.shares[own.tasks[task]].slot * size];
      for (int64_t k = 0; k < size; ++k) to[k] += firsts[task * size + k];
    }
  }

  Grid grid_at(size_t depth) const {
    return {std::clamp(plan_.layers[depth].order, 1, std::max(plan_.order, 1)),
            tree_.frame.root.half};
  }
  Transfer resampling(size_t depth) const {
    return {grid_at(depth), depths_[depth].grid, Transfer::kSameBox};
  }

  // For each channel of each of these slots that has proxies: where its grid is, and its proxies.
  std::array<std::vector<int64_t>, 2> places_of(size_t depth, Interval slots, int64_t count) const {
    std::array<std::vector<int64_t>, 2> places;
    for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
      const Box& box = boxes(depth)[depths_[depth].boxes[slot]];
      for (int64_t channel = 0; is_interpolated(box) && channel < count; ++channel) {
        places[0].push_back((slot * count + channel) * depths_[depth].grid.size());
        places[1].push_back(channel * proxies_ + box.first_proxy);
      }
    }
    return places;
  }

  void compress(size_t depth, Interval slots, const Transfer& resample,
                std::span<const double> grids, double* at_proxies, int64_t count) const {
    const auto [from, to] = places_of(depth, slots, count);
    if (from.empty()) return;
    const Basis& basis = *plan_.layers[depth].bases[side_];
    const int64_t size = std::ssize(basis.compress) / basis.stride;
    std::vector<double> nodes(from.size() * size);
    std::vector<double> scratch;
    for (size_t k = 0; k < from.size(); ++k) {
      resample.add_outwards(&grids[from[k]], size == 0 ? at_proxies + to[k] : &nodes[k * size],
                            scratch);
    }
    if (size == 0) return;
    products_.add({at_proxies, to}, {nodes.data(), evenly(std::ssize(from), size)},
                  basis.compress.data(), basis.stride, size, basis.stride);
  }

  void expand(size_t depth, Interval slots, const Transfer& resample, const double* at_proxies,
              std::span<double> grids, int64_t count) const {
    const auto [to, from] = places_of(depth, slots, count);
    if (from.empty()) return;
    const Basis& basis = *plan_.layers[depth].bases[side_];
    const int64_t width = std::ssize(basis.expand) / basis.rank();
    std::vector<double> nodes(from.size() * width);
    if (width > 0) {
      products_.add({nodes.data(), evenly(std::ssize(from), width)}, {at_proxies, from},
                    basis.expand.data(), width, basis.rank(), width);
    }
    std::vector<double> scratch;
    for (size_t k = 0; k < from.size(); ++k) {
      resample.add_inwards(width == 0 ? at_proxies + from[k] : &nodes[k * width], &grids[to[k]],
                           scratch);
    }
  }

  const Problem& problem_;
  const Plan& plan_;
  int side_;
  const Tree& tree_;
  int64_t points_, proxies_;
  Products<double> products_;
  std::vector<Gridded> depths_;
  int64_t bytes_per_channel_ = 0;
};

}  // namespace

void pass_up(const Problem& problem, const Plan& plan, std::span<const double> weights,
             std::span<double> at_proxies) {
  if (at_proxies.empty()) return;
  const Pass pass(problem, plan, kColumns);
  const int64_t count = problem.pieces.weight_count();
  for (int64_t first = 0; first < count; first += kChannelsAtOnce) {
    pass.up(&weights[weights.size() / count * first],
            &at_proxies[at_proxies.size() / count * first],
            std::min(kChannelsAtOnce, count - first));
  }
}

void pass_down(const Problem& problem, const Plan& plan, std::span<const double> at_proxies,
               std::span<double> fields) {
  if (at_proxies.empty()) return;
  const Pass pass(problem, plan, kRows);
  const int64_t count = problem.pieces.field_count();
  for (int64_t first = 0; first < count; first += kChannelsAtOnce) {
    pass.down(&at_proxies[at_proxies.size() / count * first],
              &fields[fields.size() / count * first], std::min(kChannelsAtOnce, count - first));
  }
}

}  // namespace kr::far
