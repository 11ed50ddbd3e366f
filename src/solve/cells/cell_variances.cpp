#include "solve/cells/cell_variances.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "solve/algebra/spread_rows.h"
#include "solve/cells/test_groups.h"

namespace kr::solve {
namespace {

// Deviations are promised to 2%, so variances to 4%. This is the change between two rungs at which
// a variance counts as settled.
constexpr double kRungTolerance = 0.015;
// A check may show half of the promised error in a deviation.
constexpr double kMostCheckedError = 0.01;
constexpr int64_t kMostCells = 3072;
constexpr int64_t kLeastTopRung = 384;
constexpr int64_t kMostGroupTests = 512;
constexpr double kGroupValues = 14;
// A group goes on while a rung costs less than so many typical points for each that is unsettled.
constexpr double kGroupWorth = 5;
// Progress is reported, and the cost is weighed, after each round of groups.
constexpr int64_t kRoundGroups = 256;
constexpr int64_t kFirstRoundGroups = 16;
constexpr int64_t kPilotPoints = 5;
constexpr int64_t kMostPilotCells = 1536;
constexpr int64_t kSpreadChecks = 4;
constexpr int64_t kBytesPerTest = 256;
// No solve takes fewer operations for each training point.
constexpr double kLeastRivalCost = 5000;

class Survey {
 public:
  Survey(SolverCall& call, Covariance& covariance, const CellTree& tree, const Ladder::Trend* trend,
         Columns x, FunctionRef<double()> rival_cost)
      : call_(call),
        covariance_(covariance),
        tree_(tree),
        ladder_(call, covariance, tree, trend),
        x_(x),
        rival_cost_(rival_cost),
        priors_(priors_at(x)),
        results_(x.rows),
        rows_(x.rows) {
    std::iota(rows_.begin(), rows_.end(), 0);
    while (most_cells_ > kLeastTopRung &&
           Ladder::bytes(kRoundGroups, kMostGroupTests, most_cells_) >
               call.memory.available() / 2) {
      most_cells_ /= 2;
    }
    reserved_ =
        call.memory.allocate(kBytesPerTest * x.rows + Ladder::bytes(kRoundGroups, 0, most_cells_) -
                             Ladder::bytes(0, 0, most_cells_));
  }

  CellVariances run();

 private:
  std::vector<double> priors_at(Columns x) const;
  std::vector<CellVariance> climb_singly(Columns x, std::span<const int64_t> least_cells,
                                         double tolerance, int64_t most_cells);
  void pilot();
  bool is_hopeless();
  void climb_round(std::vector<TestGroup> groups, double tolerance);
  void climb_groups(std::span<const TestGroup> groups, double tolerance);
  std::vector<int64_t> sample() const;
  void check(CellVariances& found);

  SolverCall& call_;
  Covariance& covariance_;
  const CellTree& tree_;
  Ladder ladder_;
  Columns x_;
  FunctionRef<double()> rival_cost_;
  std::vector<double> priors_;
  std::vector<CellVariance> results_;
  std::vector<int64_t> rows_;
  HostMemory::Block reserved_;  // untouched, so that the vectors count against the budget
  int64_t most_cells_ = kMostCells;
  GroupLimits limits_{1, 0, 0};
  int64_t settled_ = 0;
  double single_cost_ = 0;  // of a typical point by itself
};

std::vector<double> Survey::priors_at(Columns x) const {
  std::vector<double> priors(x.rows);
  const Tensor out = Columns{priors.data(), x.rows, 1, 1}.tensor();
  const SolverCall::OnCpu on_cpu(call_);
  covariance_.diagonal(x.tensor(), out);
  return priors;
}

std::vector<CellVariance> Survey::climb_singly(Columns x, std::span<const int64_t> least_cells,
                                               double tolerance, int64_t most_cells) {
  std::vector<int64_t> rows(x.rows);
  std::vector<TestGroup> groups;
  for (int64_t i = 0; i < x.rows; ++i) {
    rows[i] = i;
    groups.push_back({{&rows[i], 1}, least_cells.empty() ? 0 : least_cells[i]});
  }
  std::vector<CellVariance> results(x.rows);
  ladder_.climb(x, priors_at(x), groups, tolerance, most_cells, results);
  return results;
}

// A few of the training points show how finely the data resolve the function, and how far a
// point's influence reaches.
void Survey::pilot() {
  const Matrix<double> sites(call_.memory, kPilotPoints, tree_.dim());
  for (int64_t k = 0; k < kPilotPoints; ++k) {
    int32_t cell = 0;
    int64_t place = (2 * k + 1) * tree_[0].sites / (2 * kPilotPoints);
    while (tree_[cell].children != 0) {
      cell = tree_[cell].children;
      if (place >= tree_[cell].sites) place -= tree_[cell++].sites;
    }
    std::copy_n(tree_.centroid(cell), tree_.dim(), &sites(k, 0));
  }
  std::vector<CellVariance> found =
      climb_singly(sites, {}, kRungTolerance, std::min(most_cells_, kMostPilotCells));
  std::ranges::sort(found, {}, &CellVariance::cells);
  const int64_t cells = found[kPilotPoints / 2].cells;
  single_cost_ = Ladder::rung_cost(cells, 1);
  std::ranges::sort(found, {}, [](const CellVariance& site) { return std::fmax(site.size, 0); });
  // A point that needs many cells has a wide influence, and they serve its neighbours as well.
  const double width = std::max(static_cast<double>(cells) / kLeastTopRung, 1.0);
  limits_ = {kMostGroupTests, kGroupValues * width * width * width, found[kPilotPoints / 2].size};
}

// What a group leaves unsettled begins again in smaller groups, down to single points.
void Survey::climb_round(std::vector<TestGroup> groups, double tolerance) {
  while (!groups.empty()) {
    const int64_t count = std::min(std::ssize(groups), kRoundGroups);
    std::vector<TestGroup> taken(groups.end() - count, groups.end());
    groups.resize(groups.size() - count);
    for (TestGroup& group : taken) {
      if (group.rows.size() > 1) group.worth = kGroupWorth * single_cost_;
    }
    ladder_.climb(x_, priors_, taken, tolerance, most_cells_, results_);
    for (const TestGroup& group : taken) {
      const std::span<int64_t> left =
          std::ranges::partition(group.rows, [&](int64_t row) { return results_[row].is_settled; });
      settled_ += std::ssize(group.rows) - std::ssize(left);
      if (left.empty() || group.rows.size() == 1 || is_hopeless()) continue;
      GroupLimits limits = limits_;
      limits.tests = ceil_div(std::ssize(group.rows), 4);
      std::ranges::copy(group_tests(call_, tree_, x_, left, limits), std::back_inserter(groups));
    }
  }
}

bool Survey::is_hopeless() {
  const double each = ladder_.cost() / static_cast<double>(settled_ + 1);
  return each > kLeastRivalCost * tree_[0].sites && each > rival_cost_();
}

// Each round takes groups from all over, so that the first shows what the rest will cost.
void Survey::climb_groups(std::span<const TestGroup> groups, double tolerance) {
  std::ranges::fill(results_, CellVariance());
  const int64_t count = std::ssize(groups);
  const int64_t stride = ceil_div(count, kFirstRoundGroups);
  std::vector<TestGroup> order;
  for (int64_t first = 0; first < stride; ++first) {
    for (int64_t k = first; k < count; k += stride) order.push_back(groups[k]);
  }
  settled_ = 0;

  size_t size = kFirstRoundGroups;
  for (std::span<const TestGroup> rest = order; !rest.empty();) {
    const std::span<const TestGroup> round = rest.first(std::min(size, rest.size()));
    rest = rest.subspan(round.size());
    climb_round({round.begin(), round.end()}, tolerance);

    call_.advance_to(static_cast<double>(settled_) / static_cast<double>(x_.rows));
    if (is_hopeless()) return;
    size = std::clamp<size_t>((order.size() - rest.size()), kFirstRoundGroups, kRoundGroups);
  }
}

// Some points from all over, and those that are most likely to be wrong.
std::vector<int64_t> Survey::sample() const {
  std::vector<int64_t> settled;
  std::ranges::copy_if(rows_, std::back_inserter(settled),
                       [&](int64_t row) { return results_[row].is_settled; });
  if (settled.empty()) return {};
  std::vector<int64_t> chosen;
  for (const int64_t place : spread_rows(std::ssize(settled), kSpreadChecks))
    chosen.push_back(settled[place]);
  const auto add_greatest = [&](const auto& measure) {
    chosen.push_back(std::ranges::max(settled, {}, measure));
  };
  add_greatest([&](int64_t row) { return results_[row].change; });
  add_greatest([&](int64_t row) { return results_[row].variance; });
  add_greatest([&](int64_t row) { return -results_[row].variance; });
  // The variance is hardest where the data have half lost their hold.
  add_greatest([&](int64_t row) {
    return results_[row].variance * (priors_[row] - results_[row].variance);
  });
  std::ranges::sort(chosen);
  chosen.erase(std::ranges::unique(chosen).begin(), chosen.end());
  return chosen;
}

// Each point of the sample gets many cells of its own, and a tighter tolerance.
void Survey::check(CellVariances& found) {
  const std::vector<int64_t> rows = sample();
  found.checked = std::ssize(rows);
  found.error = 0;
  if (rows.empty()) return;
  const OwnedTensor points = call_.gather(x_.tensor(), rows);
  std::vector<int64_t> least_cells;
  least_cells.reserve(rows.size());
  for (const int64_t row : rows) {
    const int64_t cells = results_[row].cells;
    least_cells.push_back(std::clamp<int64_t>(2 * cells, kLeastTopRung, 2 * kLeastTopRung));
  }
  const std::vector<CellVariance> richer =
      climb_singly(call_.fetch_matrix(points), least_cells, kRungTolerance / 2, most_cells_);
  for (size_t k = 0; k < rows.size(); ++k) {
    const CellVariance& given = results_[rows[k]];

    const double error = std::abs(richer[k].variance - given.variance) / given.size / 2;
    found.error = std::isnan(error) ? HUGE_VAL : std::max(found.error, error);
  }
}

CellVariances Survey::run() {
  if (x_.rows > 1) pilot();
  const std::vector<TestGroup> groups = group_tests(call_, tree_, x_, rows_, limits_);
  CellVariances found;
  for (int64_t attempt = 0; attempt < 2; ++attempt) {
    const SolverCall::ProgressRange progress(call_, attempt == 0 ? 0.0 : 0.9,
                                             attempt == 0 ? 0.9 : 1.0);
    climb_groups(groups, kRungTolerance / (attempt == 0 ? 1 : 4));
    check(found);
    if (found.error <= kMostCheckedError || is_hopeless()) break;
  }
  for (int64_t row = 0; row < x_.rows; ++row) {
    const CellVariance& result = results_[row];
    found.values.push_back(result.variance);
    if (result.is_settled && found.error <= kMostCheckedError) {
      found.most_cells = std::max(found.most_cells, result.cells);
    } else {
      found.unsettled.push_back(row);
    }
  }
  return found;
}

}  // namespace

int64_t cell_variance_bytes() {
  return 2 * Ladder::bytes(kRoundGroups, kMostGroupTests, kLeastTopRung);
}

CellVariances cell_variances(SolverCall& call, Covariance& covariance, const CellTree& tree,
                             const Ladder::Trend* trend, Columns x,
                             FunctionRef<double()> rival_cost) {
  const int64_t step = std::max<int64_t>(call.memory.available() / (4 * kBytesPerTest), 1);
  CellVariances all;
  for (int64_t first = 0; first < x.rows; first += step) {
    const SolverCall::ProgressRange progress(call, first / step, ceil_div(x.rows, step));
    const Columns part = x.row_range(first, std::min(step, x.rows - first));
    const CellVariances found = Survey(call, covariance, tree, trend, part, rival_cost).run();
    all.values.insert(all.values.end(), found.values.begin(), found.values.end());
    for (const int64_t row : found.unsettled) all.unsettled.push_back(first + row);
    if (found.most_cells == 0) continue;
    all.most_cells = std::max(all.most_cells, found.most_cells);
    all.checked += found.checked;
    all.error = std::max(all.error, found.error);
  }
  return all;
}

}  // namespace kr::solve
