#pragma once

// Converts stored elements to the type T that a kernel computes in, a register at a time.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/tensor.h"

namespace kr::cpu {

template <class Element, int kLanes>
struct VectorOf {
  using Type [[gnu::vector_size(kLanes * sizeof(Element))]] = Element;
};

// Every supported CPU has registers of 16 bytes.
template <class T>
using Register = typename VectorOf<T, 16 / sizeof(T)>::Type;

// Four elements of 8 or 16 bits, each in the upper end of a word. Interleaving is one instruction,
// where compilers would convert so short a vector element by element.
template <class Stored>
[[gnu::always_inline]] inline Register<uint32_t> load_upper_ends(const Stored* from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, 4 * sizeof(Stored));
  auto shorts = __builtin_bit_cast(Register<uint16_t>, (Register<uint64_t>{bits, 0}));
  if constexpr (sizeof(Stored) == 1) {
    shorts = __builtin_bit_cast(
        Register<uint16_t>,
        __builtin_shufflevector(Register<uint8_t>{}, __builtin_bit_cast(Register<uint8_t>, shorts),
                                0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
  }
  return __builtin_bit_cast(
      Register<uint32_t>,
      __builtin_shufflevector(Register<uint16_t>{}, shorts, 0, 8, 1, 9, 2, 10, 3, 11));
}

#ifdef __x86_64__
// Every processor with AVX2 has the instruction that widens float16.
inline const bool kHasF16c = (__builtin_cpu_init(), __builtin_cpu_supports("avx2") != 0);
#endif

[[gnu::always_inline]] inline Register<float> load_float16(const Float16* from) {
#ifdef __x86_64__
  if (kHasF16c) [[likely]] {
    uint64_t bits = 0;
    std::memcpy(&bits, from, sizeof bits);
    Register<float> values;
    asm volatile("vcvtph2ps %1, %0" : "=x"(values) : "x"(Register<uint64_t>{bits, 0}));
    return values;
  }
#endif
  return __builtin_bit_cast(Register<float>,
                            widened_float16<Register<float>>(load_upper_ends(from) >> 16U));
}

template <class T, class Stored>
[[gnu::always_inline]] inline Register<T> load_register(const Stored* from) {
  Register<T> values{};
  if constexpr (std::is_same_v<T, Stored>) {
    std::memcpy(&values, from, sizeof values);
  } else if constexpr (!std::is_same_v<T, float> || sizeof(Stored) > 2) {
    for (size_t k = 0; k < sizeof values / sizeof(T); ++k) values[k] = static_cast<T>(from[k]);
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    values = __builtin_bit_cast(Register<T>, load_upper_ends(from));
  } else if constexpr (std::is_same_v<Stored, Float16>) {
    values = load_float16(from);
  } else if constexpr (std::is_same_v<Stored, Boolean>) {
    values = load_upper_ends(from) != 0 ? Register<T>{} + 1 : Register<T>{};
  } else {
    using Words = Register<std::conditional_t<std::is_signed_v<Stored>, int32_t, uint32_t>>;
    const Words words =
        __builtin_bit_cast(Words, load_upper_ends(from)) >> (32 - 8 * sizeof(Stored));
    values = __builtin_convertvector(__builtin_bit_cast(Register<int32_t>, words), Register<T>);
  }
  return values;
}

// Converts neighbouring elements, at least a register's worth. The last two registers may overlap.
template <class T, class Stored>
[[gnu::always_inline]] inline void widen(T* to, const Stored* from, int64_t count) {
  constexpr int64_t kLanes = sizeof(Register<T>) / sizeof(T);
  const auto widen_at = [&](int64_t first) {
    const Register<T> values = load_register<T>(from + first);
    std::memcpy(to + first, &values, sizeof values);
  };
  for (int64_t first = 0; first < count - kLanes; first += kLanes) widen_at(first);
  widen_at(count - kLanes);
}

}  // namespace kr::cpu
