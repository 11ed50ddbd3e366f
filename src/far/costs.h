#pragma once

// The cost model, in rough cycles. It depends on no clock and no thread count, so neither does a
// plan.

#include "device/call.h"
#include "far/analysis.h"

namespace kr::far {

// How the columns of one box reach the rows of another.
enum class Route : uint8_t {
  Near,               // by the statement itself
  PointsFromProxies,  // These three evaluate the fields.
  ProxiesFromPoints,
  ProxiesFromProxies,
  Translated,  // from proxies to proxies, by a matrix that boxes at this offset share
  Split,
  Dropped,
};

struct Load {
  double points;
  bool is_pile = false;
};

// How the boxes of one depth are interpolated.
struct Proxies {
  double rows = 0, columns = 0;  // in a box. 0: they are not.
  bool translated = false;
  bool single = false;  // Translations are in float32.
};

struct Priced {
  Route route;
  double cycles;
};

class Costs {
 public:
  Costs(const Pieces& pieces, Dtype dtype, const Call& call, double accuracy);

  double near(double rows, double columns) const { return near_.of(rows, columns, mirrored); }
  double evaluated(double rows, double columns) const { return field_.of(rows, columns, mirrored); }
  double translated(const Proxies& proxies) const;
  double stored(double pairs) const { return pairs * stored_; }
  static double product(double multiply_adds) { return multiply_adds / kDoublesPerCycle; }
  // Planning for a pair of boxes.
  double per_box_pair() const;
  // The passes over the points that any plan needs, with the exact rows that check it.
  double overhead(double rows, double columns) const;
  double interpolation(double rows, double columns, double grid) const;

  // A tie goes to the rows' proxies if `rows_first`, so that a mirrored pair can take the mirrored
  // route.
  Priced cheapest(Load rows, Load columns, const Proxies& proxies, bool rows_first = false) const;

  // The order that the accuracy usually takes, and the proxies that an order usually leaves.
  int usual_order() const { return usual_order_; }
  Proxies proxies_for(int order, int row_axes, int column_axes) const;
  // The best number of points in a leaf, and what a point then costs.
  double leaf_points(int axes) const;
  double per_point(int axes) const;

  // Rows and columns are one cloud, so a pair and its mirror image get one price.
  bool mirrored = false;
  // Whether translations may be in float32, where that adds little error.
  bool allows_single = true;

 private:
  static constexpr double kDoublesPerCycle = 13;

  struct Kernel {
    double pair, column;
    double of(double rows, double columns, bool mirrored) const {
      constexpr double kInterval = 40;
      return rows * columns * pair + (mirrored ? (rows + columns) / 2 : columns) * column +
             kInterval;
    }
  };
  double far_pair(int axes) const;

  Kernel near_{}, field_{};
  double stored_, links_ = 0, fields_, weights_;
  bool invariant_, single_;
  int usual_order_;
};

// These two are asked about every pair of boxes.

inline double Costs::translated(const Proxies& proxies) const {
  const double each = product(proxies.rows * proxies.columns) / (proxies.single ? 2 : 1);
  return links_ * (each + proxies.rows / 2 + 5);
}

inline Priced Costs::cheapest(Load rows, Load columns, const Proxies& proxies,
                              bool rows_first) const {
  const double row_proxies = rows.is_pile ? 1 : proxies.rows;
  const double column_proxies = columns.is_pile ? 1 : proxies.columns;
  Priced best{Route::Near, near(rows.points, columns.points)};
  const auto offer = [&](Route route, double cycles) {
    if (cycles < best.cycles) best = {route, cycles};
  };
  for (const bool to_proxies : {rows_first, !rows_first}) {
    if (to_proxies && row_proxies > 0) {
      offer(Route::ProxiesFromPoints, evaluated(row_proxies, columns.points));
    } else if (!to_proxies && column_proxies > 0) {
      offer(Route::PointsFromProxies, evaluated(rows.points, column_proxies));
    }
  }
  if (row_proxies == 0 || column_proxies == 0) return best;
  if (proxies.translated && !rows.is_pile && !columns.is_pile) {
    offer(Route::Translated, translated(proxies));
  } else {
    offer(Route::ProxiesFromProxies, evaluated(row_proxies, column_proxies));
  }
  return best;
}

}  // namespace kr::far
