#include "solve/nystrom/training_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "solve/algebra/report.h"

namespace kr::solve {
namespace {

// Moments are measured on so many elements at a time, which stay in the cache.
constexpr int64_t kMomentElements = int64_t{1} << 14;

}  // namespace

TrainingRows::TrainingRows(SolverCall& call, int64_t rows, const std::optional<Tensor>& weights)
    : call_(call), count_(rows) {
  if (!call.any_shard(rows > 0)) {
    fail(KR_ERR_SHAPE, named("x"), " has no ", either_order("rows", "columns"),
         ", but a fit needs at least one point");
  }
  if (weights) keep_positive(*weights);
  total_ = static_cast<int64_t>(call.total_over_shards(static_cast<double>(count_)));
  if (call.shards != nullptr) first_ = call.shards->sum_before(count_);
}

void TrainingRows::keep_positive(const Tensor& weights) {
  call_.require_finite(weights, "sample_weight");
  weights_ = call_.fetch_matrix(weights);
  const std::span<double> all = weights_.elements();
  double largest = 0;
  for (int64_t i = 0; i < count_; ++i) {
    if (all[i] < 0) {
      fail(KR_ERR_ARGUMENT, named("sample_weight"), " holds ", rounded(all[i]), " at ",
           place_text({&i, 1}, {&count_, 1}), ", but weights must not be negative");
    }
    largest = std::max(largest, all[i]);
  }
  largest = call_.most_over_shards(largest);
  if (largest == 0) fail(KR_ERR_ARGUMENT, named("sample_weight"), " is zero for every point");

  has_gaps_ = call_.any_shard(std::ranges::count(all, 0) > 0);
  if (has_gaps_) places_ = Matrix<int64_t>(call_.memory, count_, 1);
  count_ = 0;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (all[i] == 0) continue;
    if (has_gaps_) places_(count_, 0) = i;
    // The floor keeps the inverse of a weight finite.
    all[count_++] = std::max(all[i] / largest, 1e-100);
  }
  const std::span<double> kept = all.first(count_);
  is_uneven_ = call_.any_shard(std::ranges::count(kept, 1) < count_);
  const double mean = call_.total_over_shards(std::accumulate(kept.begin(), kept.end(), 0.0)) /
                      call_.total_over_shards(static_cast<double>(count_));
  for (double& weight : kept) weight /= mean;
}

OwnedTensor TrainingRows::take(const Tensor& data, int64_t begin, int64_t count) const {
  if (!has_gaps_ || count == 0) return OwnedTensor(rows_of(data, begin, count));
  const std::span<const int64_t> places = places_.elements().subspan(begin, count);
  if (places.back() - places.front() >= count) return call_.gather(data, places);
  return OwnedTensor(rows_of(data, places.front(), count));
}

OwnedTensor TrainingRows::gather(const Tensor& data, std::span<const int64_t> rows) const {
  if (!has_gaps_) return call_.gather_over_shards(data, first_, rows);
  std::vector<int64_t> places(rows.size(), -1);
  for (size_t k = 0; k < rows.size(); ++k) {
    if (rows[k] >= first_ && rows[k] < first_ + count_) places[k] = places_(rows[k] - first_, 0);
  }
  return call_.gather_over_shards(data, 0, places);
}

std::vector<double> TrainingRows::gather_weights(std::span<const int64_t> rows) const {
  std::vector<double> weights(rows.size());
  for (size_t k = 0; k < rows.size(); ++k) {
    if (rows[k] >= first_ && rows[k] < first_ + count_) weights[k] = weight(rows[k] - first_);
  }
  call_.sum_over_shards(weights);
  return weights;
}

std::vector<int64_t> TrainingRows::draw(int64_t count) const {
  if (count == total_) {
    std::vector<int64_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  if (is_uneven_) return draw_by_weight(count).first;
  // Floyd's algorithm: every subset is as likely, and nothing is stored for the other rows.
  Random random(call_.solver.seed);
  std::set<int64_t> drawn;
  for (int64_t last = total_ - count; last < total_; ++last) {
    if (!drawn.insert(random.below(last + 1)).second) drawn.insert(last);
  }
  return {drawn.begin(), drawn.end()};
}

// A row stands for its weight over its chance of being drawn. That is alike for light rows, but a
// heavy one is drawn only once.
std::vector<double> TrainingRows::shares_of_draw(int64_t count) const {
  const auto [drawn, last_key] =
      count == total_ ? std::pair(draw(count), HUGE_VAL) : draw_by_weight(count);
  std::vector<double> shares = gather_weights(drawn);
  for (double& share : shares) share /= -std::expm1(-last_key * share);
  const double mean =
      std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(count);
  for (double& share : shares) share /= mean;
  return shares;
}

// Takes the rows with the lowest keys: exponential variates, each divided by its weight.
std::pair<std::vector<int64_t>, double> TrainingRows::draw_by_weight(int64_t count) const {
  std::priority_queue<std::pair<double, int64_t>> lowest;
  const auto offer = [&](double key, int64_t row) {
    if (std::ssize(lowest) == count && key > lowest.top().first) return;
    lowest.emplace(key, row);
    if (std::ssize(lowest) > count) lowest.pop();
  };
  Random random(call_.solver.seed);
  random.skip(first_);  // A row's variate does not depend on how rows are sharded.
  for (int64_t i = 0; i < count_; ++i) offer(-std::log(random.uniform()) / weight(i), first_ + i);
  if (call_.shards != nullptr) {
    auto own = std::exchange(lowest, {});
    for (int rank = 0; rank < call_.shards->size(); ++rank) {
      std::vector<double> pairs(2 * count);
      for (size_t at = 0; rank == call_.shards->rank() && !own.empty(); own.pop(), at += 2) {
        pairs[at] = own.top().first;
        pairs[at + 1] = static_cast<double>(own.top().second);
      }
      call_.sum_over_shards(pairs);
      for (size_t at = 0; at < pairs.size() && pairs[at] > 0; at += 2) {
        offer(pairs[at], static_cast<int64_t>(pairs[at + 1]));
      }
    }
  }
  const double last_key = lowest.top().first;
  std::vector<int64_t> drawn;
  for (; !lowest.empty(); lowest.pop()) drawn.push_back(lowest.top().second);
  std::ranges::sort(drawn);
  return {std::move(drawn), last_key};
}

Moments TrainingRows::moments(const Tensor& data) const {
  const int64_t columns = data.shape[1];
  const int64_t step = std::max<int64_t>(kMomentElements / columns, 1);
  const Matrix<double> block(call_.memory, std::min(step, count_), columns);
  const auto mean_of = [&](const auto& term) {
    std::vector<double> sums(columns);
    for (int64_t begin = 0; begin < count_; begin += step) {
      const int64_t rows = std::min(step, count_ - begin);
      call_.copy(block.row_range(0, rows).tensor(), take(data, begin, rows));
      for (int64_t i = 0; i < rows; ++i) {
        const double share = weight(begin + i) / static_cast<double>(total_);
        const double* values = &block(i, 0);
        for (int64_t j = 0; j < columns; ++j) sums[j] += share * term(values[j], j);
      }
    }
    call_.sum_over_shards(sums);
    return sums;
  };
  return moments_from(mean_of);
}

}  // namespace kr::solve
