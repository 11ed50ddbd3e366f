#include "far/verdicts.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "far/probes.h"
#include "far/products.h"
#include "far/skeleton.h"

namespace kr::far {
namespace {

// What is left out of many boxes may all have one sign, unlike errors of interpolation.
constexpr double kDroppedExcess = 16;
// The error falls so fast with the rank that at the best rank it is worth this share of the work.
constexpr double kErrorShare = 0.1;
// The relative error of a translation in float32, with what its basis makes of that.
constexpr double kSingleError = 1e-6;

class Judge {
 public:
  Judge(Problem& problem, const Terms& terms, const Frontier& frontier, std::vector<Group> groups,
        Plan& plan)
      : problem_(problem),
        terms_(terms),
        costs_(terms.costs),
        frontier_(frontier),
        groups_(std::move(groups)),
        plan_(plan),
        layer_(plan.layers.back()),
        halves_{half_of(kRows), half_of(kColumns)},
        probes_(problem, terms.stakes.kernels, most_order()) {
    // Children fall into more groups than their parents, and each must be probed in its turn.
    for (Group& group : groups_) {
      if (frontier.invariant)
        group.otherwise += std::min(1.5 * group.children, 8.0) * probe_cycles();
    }
    if (costs_.mirrored) mirrors_ = frontier.mirrors();
    for_each_mirrored([&](int64_t a, int64_t b) {
      for (double Group::* member : {&Group::stake, &Group::otherwise}) {
        groups_[a].*member = groups_[b].*member = (groups_[a].*member + groups_[b].*member) / 2;
      }
    });
  }

  Verdicts decide() {
    result_.of_group.resize(groups_.size());
    result_.errors.resize(groups_.size());
    bound();
    probe();
    const int order = best_order();
    if (order == 0) return std::move(result_);
    result_.proxies = proxies_for(order);
    std::vector<int64_t> admitted;
    for (int64_t k = 0; k < std::ssize(probed_); ++k) {
      if (priced(k, order, result_.proxies) < baseline(probed_[k])) admitted.push_back(k);
    }
    layer_.order = order;
    for (const int64_t k : admitted) result_.errors[probed_[k]] = error_at(k, order);
    if (frontier_.invariant) {
      compress(admitted);
    } else {
      for (const int side : {kRows, kColumns}) {
        const Grid grid(order, halves_[side]);
        layer_.bases[side] = std::make_shared<Basis>(Basis{grid.points(), grid.size(), {}, {}});
      }
    }
    for (const int64_t k : admitted) {
      const bool translated = is_translated(groups_[probed_[k]], result_.proxies);
      result_.of_group[probed_[k]] = translated ? Verdict::Translate : Verdict::Interpolate;
    }
    return std::move(result_);
  }

 private:
  Point half_of(int side) const {
    return plan_.trees[side]->frame.half_at(static_cast<int>(plan_.layers.size() - 1));
  }

  int most_order() const {
    constexpr int kMostInThree = 16;
    const int wanted = costs_.usual_order() + (frontier_.invariant ? 7 : 4);
    return std::max(axes_of(halves_[kRows]), axes_of(halves_[kColumns])) < 3
               ? wanted
               : std::min(wanted, kMostInThree);
  }

  // Whatever a group's verdict rests on is made the same for its mirror image, so that symmetric
  // kernels give a symmetric operator.
  void for_each_mirrored(FunctionRef<void(int64_t, int64_t)> equalise) const {
    for (int64_t group = 0; group < std::ssize(mirrors_); ++group) {
      if (mirrors_[group] > group) equalise(group, mirrors_[group]);
    }
  }

  Regions regions_of(int64_t group) const {
    Regions regions{{{}, halves_[kRows]}, {{}, halves_[kColumns]}};
    if (frontier_.invariant) {
      for (int axis = 0; axis < kMostAxes; ++axis) {
        regions.rows.centre[axis] = 2 * halves_[kRows][axis] * frontier_.offsets[group][axis];
      }
    } else {
      regions.rows.centre = layer_.boxes[kRows][frontier_.pairs[group].row].centre;
      regions.columns.centre = layer_.boxes[kColumns][frontier_.pairs[group].column].centre;
    }
    return regions;
  }

  // It is NaN for an endless error with no stake, and every comparison then refuses it.
  double price_of(int64_t group, double error) const {
    return terms_.price * (groups_[group].stake * error);
  }
  double baseline(int64_t group) const {
    const bool dropped = result_.of_group[group] == Verdict::Drop;
    return dropped ? price_of(group, kDroppedExcess * bounds_[group].size)
                   : groups_[group].otherwise;
  }

  void bound() {
    bounds_ = probes_.bounds(std::ssize(groups_), [&](int64_t group) { return regions_of(group); });
    for_each_mirrored([&](int64_t a, int64_t b) {
      for (double Bound::* member : {&Bound::size, &Bound::rough, &Bound::width}) {
        bounds_[a].*member = bounds_[b].*member = std::max(bounds_[a].*member, bounds_[b].*member);
      }
    });
    for (int64_t group = 0; group < std::ssize(groups_); ++group) {
      const double error = kDroppedExcess * bounds_[group].size;
      if (groups_[group].must_be_exact || !(price_of(group, error) < groups_[group].otherwise))
        continue;
      result_.of_group[group] = Verdict::Drop;
      result_.errors[group] = error;
    }
    result_.cycles +=
        50 * static_cast<double>(groups_.size() * problem_.pieces.separation.tape.steps.size());
  }

  double probe_cycles() const { return 3 * costs_.stored(static_cast<double>(probes_.samples())); }

  void probe() {
    const double each = probe_cycles();
    std::vector<Regions> regions;
    std::vector<Bound> bounds;
    std::vector<int64_t> places(groups_.size(), -1);
    for (int64_t group = 0; group < std::ssize(groups_); ++group) {
      if (groups_[group].must_be_exact ||
          !(each + price_of(group, bounds_[group].rough) < baseline(group)))
        continue;
      places[group] = std::ssize(probed_);
      probed_.push_back(group);
      regions.push_back(regions_of(group));
      bounds.push_back(bounds_[group]);
    }
    errors_ = probes_.interpolation_errors(regions, bounds);
    result_.cycles += each * static_cast<double>(probed_.size());
    for_each_mirrored([&](int64_t a, int64_t b) {
      for (int order = 1; places[a] >= 0 && places[b] >= 0 && order <= probes_.most_order();
           ++order) {
        double& first = error_at(places[a], order);
        double& second = error_at(places[b], order);
        first = second = (first + second) / 2;
      }
    });
  }

  // `k` counts the groups that were probed.
  double& error_at(int64_t k, int order) { return errors_[k * probes_.most_order() + order - 1]; }

  Proxies proxies_for(int order) const {
    return costs_.proxies_for(order, axes_of(halves_[kRows]), axes_of(halves_[kColumns]));
  }

  double cycles_of(const Group& group, Proxies proxies, bool translated) const {
    proxies.translated = translated;
    const Priced each =
        costs_.cheapest({group.rows / group.pairs}, {group.columns / group.pairs}, proxies);
    return group.pairs * each.cycles +
           (translated ? costs_.stored(proxies.rows * proxies.columns) : 0);
  }
  // A matrix is made only for an offset that has enough pairs.
  bool is_translated(const Group& group, const Proxies& proxies) const {
    return proxies.translated && cycles_of(group, proxies, true) < cycles_of(group, proxies, false);
  }
  double cycles_of(const Group& group, const Proxies& proxies) const {
    return cycles_of(group, proxies, is_translated(group, proxies));
  }
  double priced(int64_t k, int order, const Proxies& proxies) {
    return cycles_of(groups_[probed_[k]], proxies) + price_of(probed_[k], error_at(k, order));
  }

  double grid_size(int order) const {
    return std::pow(order, std::max(axes_of(halves_[kRows]), axes_of(halves_[kColumns])));
  }

  double skeleton_cycles(int order, double rank) const {
    if (!frontier_.invariant) return 0;
    constexpr double kLeast = 3e5;
    const double size = grid_size(order);
    const auto samples =
        static_cast<double>(skeleton_samples(rank, problem_.pieces.kernel_count()));
    return kLeast + samples * size * 12 +
           Costs::product(size * (samples * size / 2 + 4 * rank * rank));
  }

  // What an order costs whichever pairs use it.
  double set_up(int order, double rank) const {
    const double size = grid_size(order);
    const double carried = grid_size(std::max(plan_.order, costs_.usual_order() + 2));
    const auto count = [](const auto& items) { return static_cast<double>(items.size()); };
    return skeleton_cycles(order, rank) +
           costs_.interpolation(count(plan_.trees[kRows]->points),
                                count(plan_.trees[kColumns]->points),
                                std::max(size - carried, 0.0)) +
           costs_.interpolation(count(layer_.boxes[kRows]), count(layer_.boxes[kColumns]),
                                size * (frontier_.invariant ? rank / 2 : 0));
  }

  int best_order() {
    int best = 0;
    double most_saved = 0;
    for (int order = 1; order <= probes_.most_order(); ++order) {
      const Proxies proxies = proxies_for(order);
      double saved = -set_up(order, proxies.rows);
      for (int64_t k = 0; k < std::ssize(probed_); ++k) {
        const double own = baseline(probed_[k]) - priced(k, order, proxies);
        if (own > 0) saved += own;
      }
      if (saved > most_saved) best = order;
      most_saved = std::max(most_saved, saved);
    }
    return best;
  }

  // Whether translations in float32 would add little to the error, and stay within its range.
  bool suits_single(std::span<const int64_t> admitted, double cycles) const {
    double rounding = 0;
    double largest = 0;
    for (const int64_t k : admitted) {
      const double size = bounds_[probed_[k]].size;
      rounding += price_of(probed_[k], size * kSingleError * kSingleError);
      largest = std::max(largest, std::sqrt(size));
    }
    const auto is_moderate = [&](double stake) {
      return stake == 0 || (largest > 1e-12 * stake && largest < 1e12 * stake);
    };
    return rounding < kErrorShare * cycles && terms_.stakes.are_moderate() &&
           std::ranges::all_of(terms_.stakes.kernels, is_moderate);
  }

  // A group is sampled for the skeleton by how much it gains from the grid over lower orders. A low
  // order shows which kernels vary at all, and a high one which need the most nodes.
  std::vector<Partner> partners_among(std::span<const int64_t> admitted) {
    std::vector<Partner> partners;
    partners.reserve(admitted.size());
    double total = 0.2;
    for (const int64_t k : admitted) {
      partners.push_back({regions_of(probed_[k]).rows.centre, groups_[probed_[k]].stake,
                          total / static_cast<double>(admitted.size())});
    }
    const int order = layer_.order;
    for (const auto& [lower, share] :
         {std::pair(1, 0.15), std::pair(order / 2, 0.2), std::pair(order - 1, 0.45)}) {
      std::vector<double> gains;
      for (size_t k = 0; lower > 0 && k < admitted.size(); ++k) {
        const double gain = error_at(admitted[k], lower) - error_at(admitted[k], order);
        gains.push_back(std::sqrt(partners[k].stake * std::max(gain, 0.0)));
      }
      const double scale = share / std::accumulate(gains.begin(), gains.end(), 0.0);
      if (!std::isnormal(scale)) continue;
      for (size_t k = 0; k < gains.size(); ++k) partners[k].chance += gains[k] * scale;
      total += share;
    }
    for (Partner& partner : partners) partner.chance /= total;
    return partners;
  }

  void compress(std::span<const int64_t> admitted) {
    Proxies& proxies = result_.proxies;
    const double likely_rank = proxies.rows;
    const auto cycles_at = [&](double rank) {
      const Proxies own{rank, rank, true, proxies.single};
      double cycles = set_up(layer_.order, rank);
      for (const int64_t k : admitted) cycles += cycles_of(groups_[probed_[k]], own);
      return cycles;
    };
    const double likely_cycles = cycles_at(likely_rank);
    layer_.single = proxies.single = costs_.allows_single && suits_single(admitted, likely_cycles);
    double error = 0;
    for (const int64_t k : admitted) error += groups_[probed_[k]].stake * error_at(k, layer_.order);
    const auto allowed = [&](int64_t rank) {
      return kErrorShare * likely_cycles * static_cast<double>(rank) / likely_rank / terms_.price;
    };
    Skeleton skeleton =
        find_skeleton(problem_, Grid(layer_.order, halves_[kRows]), halves_[kRows],
                      terms_.stakes.kernels, partners_among(admitted), likely_rank,
                      padded(1, layer_.single ? Dtype::Float32 : Dtype::Float64), allowed);
    proxies.rows = proxies.columns = static_cast<double>(skeleton.basis.rank());
    result_.cycles += skeleton_cycles(layer_.order, likely_rank);
    // The skeleton's error is taken to lie where that of the grid does, or evenly if that has none.
    double stake = 0;
    for (const int64_t k : admitted) stake += groups_[probed_[k]].stake;
    for (const int64_t k : admitted) {
      const double share = error > 0 ? error_at(k, layer_.order) / error : 1 / stake;
      if (std::isfinite(share)) result_.errors[probed_[k]] += skeleton.squared_error * share;
    }
    layer_.bases[kRows] = layer_.bases[kColumns] =
        std::make_shared<Basis>(std::move(skeleton.basis));
  }

  Problem& problem_;
  const Terms& terms_;
  const Costs& costs_;
  const Frontier& frontier_;
  std::vector<Group> groups_;
  Plan& plan_;
  Layer& layer_;
  std::array<Point, 2> halves_;
  Probes probes_;
  std::vector<int32_t> mirrors_;
  std::vector<Bound> bounds_;
  std::vector<int64_t> probed_;
  std::vector<double> errors_;
  Verdicts result_;
};

}  // namespace

Verdicts decide(Problem& problem, const Terms& terms, const Frontier& frontier,
                std::vector<Group> groups, Plan& plan) {
  return Judge(problem, terms, frontier, std::move(groups), plan).decide();
}

}  // namespace kr::far
