#include "far/chebyshev.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/tensor.h"

namespace kr::far {
namespace {

using Pair [[gnu::vector_size(16)]] = double;

// The rows of a transfer's matrices are padded to a multiple of this.
constexpr int64_t kLine = 4;

// Multiplies a strided line by a matrix. A width that is known keeps the sums in registers.
template <int64_t kWidth>
void change_line(const double* matrix, int64_t rows, const double* from, int64_t stride,
                 double* to) {
  std::array<Pair, kWidth / 2> sums{};
  for (int64_t j = 0; j < rows; ++j) {
    const double value = from[j * stride];
    for (int64_t k = 0; k < kWidth / 2; ++k) {
      Pair entries;
      std::memcpy(&entries, matrix + j * kWidth + 2 * k, sizeof entries);
      sums[k] += value * entries;
    }
  }
  std::memcpy(to, sums.data(), sizeof sums);
}

constexpr std::array kLineChanges = {change_line<4>,  change_line<8>,  change_line<12>,
                                     change_line<16>, change_line<20>, change_line<24>};
static_assert(kLineChanges.size() * kLine == kMostOrder);

}  // namespace

Nodes::Nodes(int order) : places(order), scales_(order, 1) {
  for (int k = 0; k < order; ++k) {
    places[k] = std::sin(std::numbers::pi * (2 * k + 1 - order) / (2 * order));
  }
  for (int k = 0; k < order; ++k) {
    for (int other = 0; other < order; ++other) {
      if (other != k) scales_[k] /= places[k] - places[other];
    }
  }
}

// Each is the product of the factors before its own node and of those after it.
void Nodes::evaluate(std::span<const double> at, double* out, int64_t stride) const {
  constexpr int64_t kAtOnce = 64;
  for (int64_t first = 0; first < std::ssize(at); first += kAtOnce) {
    const int64_t count = std::min(kAtOnce, std::ssize(at) - first);
    std::array<double, kAtOnce> own;
    std::array<double, kAtOnce> product;
    std::copy_n(&at[first], count, own.begin());
    product.fill(1);
    for (int k = 0; k < order(); ++k) {
      double* line = out + k * stride + first;
      const double scale = scales_[k];
      const double place = places[k];
      for (int64_t m = 0; m < count; ++m) {
        line[m] = product[m] * scale;
        product[m] *= own[m] - place;
      }
    }
    product.fill(1);
    for (int k = order(); k-- > 0;) {
      double* line = out + k * stride + first;
      const double place = places[k];
      for (int64_t m = 0; m < count; ++m) {
        line[m] *= product[m];
        product[m] *= own[m] - place;
      }
    }
  }
}

Grid::Grid(int order, const Point& half)
    : axes{Nodes(half[0] > 0 ? order : 1), Nodes(half[1] > 0 ? order : 1),
           Nodes(half[2] > 0 ? order : 1)} {}

std::vector<Point> Grid::points() const {
  std::vector<Point> all;
  for (const double x : axes[0].places) {
    for (const double y : axes[1].places) {
      for (const double z : axes[2].places) all.push_back({x, y, z});
    }
  }
  return all;
}

Transfer::Transfer(const Grid& outer, const Grid& inner, int corner)
    : largest_(std::max(outer.size(), inner.size())),
      is_identity_(corner == kSameBox && outer.size() == inner.size()) {
  for (int axis = 0; axis < kMostAxes; ++axis) {
    std::vector<double> at = inner.axes[axis].places;
    if (corner != kSameBox) {
      for (double& place : at) place = (place + ((corner >> axis) % 2 == 1 ? 1 : -1)) / 2;
    }
    const int64_t m = outer.axes[axis].order();
    const int64_t n = std::ssize(at);
    const int64_t wide_m = round_up(m, kLine);
    const int64_t wide_n = round_up(n, kLine);
    inwards_[axis] = {m, n, std::vector<double>(m * wide_n)};
    outer.axes[axis].evaluate(at, inwards_[axis].entries.data(), wide_n);
    outwards_[axis] = {n, m, std::vector<double>(n * wide_m)};
    for (int64_t k = 0; k < m * n; ++k) {
      outwards_[axis].entries[k % n * wide_m + k / n] =
          inwards_[axis].entries[k / n * wide_n + k % n];
    }
  }
}

void Transfer::add_inwards(const double* outer, double* inner, std::vector<double>& scratch) const {
  add(inwards_, outer, inner, scratch);
}

void Transfer::add_outwards(const double* inner, double* outer,
                            std::vector<double>& scratch) const {
  add(outwards_, inner, outer, scratch);
}

// Each pass changes the first axis and makes it the last.
void Transfer::add(const Matrices& matrices, const double* from, double* to,
                   std::vector<double>& scratch) const {
  int64_t size = matrices[0].from * matrices[1].from * matrices[2].from;
  scratch.resize(2 * (largest_ + kLine));
  double* next = scratch.data();
  double* spare = next + largest_ + kLine;
  for (const Matrix& matrix : matrices) {
    if (is_identity_ || matrix.from * matrix.to == 1) continue;
    const int64_t rest = size / matrix.from;
    // A line's padding spills onto the next line, which is written after it.
    for (int64_t m = 0; m < rest; ++m) {
      const auto change = kLineChanges[ceil_div(matrix.to, kLine) - 1];
      change(matrix.entries.data(), matrix.from, from + m, rest, next + m * matrix.to);
    }
    size = rest * matrix.to;
    from = next;
    std::swap(next, spare);
  }
  for (int64_t k = 0; k < size; ++k) to[k] += from[k];
}

}  // namespace kr::far
