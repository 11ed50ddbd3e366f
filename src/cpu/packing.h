#pragma once

// Copies the caller's arrays, whatever their strides, into the one layout that kernels read.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace kr::cpu {

// Transposes squares of one 16-byte register a side, which every supported CPU has.
template <class T>
struct Square {
  static constexpr int kSide = 16 / sizeof(T);
  using Line [[gnu::vector_size(16)]] = T;
  Line lines[kSide];

  Square(const T* const* from, int64_t offset) {
    Line in[kSide];
    for (int k = 0; k < kSide; ++k) std::memcpy(&in[k], from[k] + offset, sizeof(Line));
    if constexpr (kSide == 2) {
      lines[0] = __builtin_shufflevector(in[0], in[1], 0, 2);
      lines[1] = __builtin_shufflevector(in[0], in[1], 1, 3);
    } else {
      const Line low[2] = {__builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
                           __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5)};
      const Line high[2] = {__builtin_shufflevector(in[0], in[1], 2, 6, 3, 7),
                            __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7)};
      lines[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
      lines[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
      lines[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
      lines[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
    }
  }
};

// How one input's vectors lie in the caller's memory, and how far apart their copies go.
struct Strides {
  int64_t dim;
  int64_t component;
  int64_t column;
  int64_t packed_column;
};

// to[column][component] for `count` columns.
template <class T>
void pack_columns(T* to, const T* from, int64_t count, Strides s) {
  constexpr int64_t kWorthACall = 8;
  if (s.component == 1 && s.dim >= kWorthACall) {
    for (int64_t j = 0; j < count; ++j) {
      std::memcpy(to + j * s.packed_column, from + j * s.column, s.dim * sizeof(T));
    }
    return;
  }
  for (int64_t c = 0; c < s.dim; ++c) {
    for (int64_t j = 0; j < count; ++j) {
      to[j * s.packed_column + c] = from[j * s.column + c * s.component];
    }
  }
}

// to[component][lane], from one vector per lane.
template <class T>
void pack_lanes(T* to, const T* const* from, int lanes, int64_t dim, int64_t component_stride) {
  constexpr int kSide = Square<T>::kSide;
  // A stretch of the copy stays in L1 while all the lanes visit it.
  constexpr int64_t kStretch = 64;
  const int64_t squares_end = component_stride == 1 ? dim / kSide * kSide : 0;
  for (int64_t first = 0; first < squares_end; first += kStretch) {
    for (int lane = 0; lane < lanes; lane += kSide) {
      for (int64_t c = first; c < std::min(first + kStretch, squares_end); c += kSide) {
        const Square<T> square(from + lane, c);
        for (int k = 0; k < kSide; ++k) {
          std::memcpy(to + (c + k) * lanes + lane, &square.lines[k], sizeof square.lines[k]);
        }
      }
    }
  }
  for (int64_t c = squares_end; c < dim; ++c) {
    for (int lane = 0; lane < lanes; ++lane)
      to[c * lanes + lane] = from[lane][c * component_stride];
  }
}

// to[column][component][lane], from a run of counts[lane] columns per lane. Up to `longest`, the
// rest is zeros.
template <class T>
void pack_runs(T* to, const T* const* from, const int32_t* counts, int lanes, int64_t longest,
               Strides s) {
  constexpr int kSide = Square<T>::kSide;
  const bool contiguous = s.component == 1 && s.column == s.dim;
  for (int first = 0; first < lanes; first += kSide) {
    const int64_t common =
        contiguous ? *std::min_element(counts + first, counts + first + kSide) : 0;
    std::array<const T*, kSide> sources;
    std::copy_n(from + first, kSide, sources.begin());
    T* place = to + first;
    int64_t component = 0;
    const auto step = [&] {
      place += lanes;
      if (++component < s.dim) return;
      component = 0;
      place += s.packed_column - s.dim * lanes;
    };
    const int64_t transposed = common * s.dim / kSide * kSide;
    for (int64_t element = 0; element < transposed; element += kSide) {
      // The next tile usually follows this one, in an order that the hardware cannot guess.
      __builtin_prefetch(sources[0] + lanes * longest * s.dim + element * kSide);
      const Square<T> square(sources.data(), element);
      for (const auto& line : square.lines) {
        std::memcpy(place, &line, sizeof line);
        step();
      }
    }
    if (transposed == longest * s.dim) continue;
    for (int64_t j = transposed / s.dim; j < longest; j += component == 0 ? 1 : 0) {
      for (int k = 0; k < kSide; ++k) {
        place[k] = j < counts[first + k] ? sources[k][j * s.column + component * s.component] : 0;
      }
      step();
    }
  }
}

}  // namespace kr::cpu
