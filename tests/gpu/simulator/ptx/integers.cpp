// Integer arithmetic and logic. Only the low bits of a 16-bit register mean anything.

#include <algorithm>

#include "statement.h"

namespace ptx {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <class T>
T high_product(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
  return Wide(a) * Wide(b) >> kBits<T>;
}

// What is the same for either sign. T is uint32_t or uint64_t.
template <class T>
bool decode_signless(Statement& s, Type type) {
  if (s.is("add")) {
    s.map([](T a, T b) { return a + b; }, type);
  } else if (s.is("sub")) {
    s.map([](T a, T b) { return a - b; }, type);
  } else if (s.is("neg")) {
    s.map([](T a) { return -a; }, type);
  } else if (s.is("mul") && s.take("lo")) {
    s.map([](T a, T b) { return a * b; }, type);
  } else if (s.is("mad") && s.take("lo")) {
    s.map([](T a, T b, T c) { return a * b + c; }, type);
  } else if (s.is("and")) {
    s.map([](T a, T b) { return a & b; }, type);
  } else if (s.is("or")) {
    s.map([](T a, T b) { return a | b; }, type);
  } else if (s.is("xor")) {
    s.map([](T a, T b) { return a ^ b; }, type);
  } else if (s.is("not")) {
    s.map([](T a) { return ~a; }, type);
  } else if (s.is("shl")) {
    s.map([](T a, uint32_t n) { return n < kBits<T> ? a << n : 0; }, type);
  } else {
    return false;
  }
  return true;
}

template <class T>
T extract_field(T a, uint32_t position, uint32_t length) {
  position &= 0xff;
  length &= 0xff;
  if (length == 0) return 0;
  const uint32_t last = std::min(position + length, kBits<T>) - 1;
  const uint32_t above = kBits<T> - 1 - last;
  if (position > last) return a < 0 ? T(-1) : 0;
  return T(a << above) >> (above + position);
}

template <class T>
T insert_field(T field, T base, uint32_t position, uint32_t length) {
  position &= 0xff;
  length &= 0xff;
  if (position >= kBits<T>) return base;
  const T mask = (length < kBits<T> ? (T{1} << length) - 1 : ~T{0}) << position;
  return (base & ~mask) | (field << position & mask);
}

template <class T>
T reverse_bits(T a) {
  T reversed = 0;
  for (uint32_t k = 0; k < kBits<T>; ++k, a >>= 1) reversed = reversed << 1 | (a & 1);
  return reversed;
}

uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selectors) {
  uint32_t result = 0;
  for (int k = 0; k < 4; ++k, selectors >>= 4) {
    const uint8_t byte = (uint64_t{b} << 32 | a) >> 8 * (selectors & 7);
    result |= uint32_t(selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * k;
  }
  return result;
}

void decode_funnel_shift(Statement& s, Type type) {
  const int right = s.take_one_of({"l", "r"});
  const int clamps = s.take_one_of({"wrap", "clamp"});
  if (right < 0 || clamps < 0) s.refuse("unknown form");
  const auto shift = [](uint32_t low, uint32_t high, uint32_t n, uint32_t mode) -> uint32_t {
    n = mode & 2 ? std::min(n, 32U) : n & 31;
    return (uint64_t{high} << 32 | low) >> (mode & 1 ? n : 32 - n);
  };
  s.compute_into(s.destination(0, type), shift, s.source(1, type), s.source(2, type),
                 s.source(3, type), s.constant(right + 2 * clamps, kU32));
}

template <class T>
bool decode_bit_operation(Statement& s, Type type) {
  if (s.is("clz")) {
    s.map([](T a) -> uint32_t { return std::countl_zero(a); }, type);
  } else if (s.is("popc")) {
    s.map([](T a) -> uint32_t { return std::popcount(a); }, type);
  } else if (s.is("bfind") && !type.is_signed() && s.take("shiftamt")) {
    s.map([](T a) -> uint32_t { return a ? std::countl_zero(a) : -1; }, type);
  } else if (s.is("bfind") && !type.is_signed()) {
    s.map([](T a) -> uint32_t { return std::bit_width(a) - 1; }, type);
  } else if (s.is("brev")) {
    s.map([](T a) { return reverse_bits(a); }, type);
  } else if (s.is("bfi")) {
    s.map([](T a, T b, uint32_t c, uint32_t d) { return insert_field(a, b, c, d); }, type);
  } else if (s.is("prmt")) {
    s.map([](uint32_t a, uint32_t b, uint32_t c) { return permute_bytes(a, b, c); }, type);
  } else if (s.is("shf")) {
    decode_funnel_shift(s, type);
  } else {
    return false;
  }
  return true;
}

template <class T>
void decode_product(Statement& s, Type type) {
  using Unsigned = std::make_unsigned_t<T>;
  using Wide = std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>;
  const int part = s.take_one_of({"hi", "wide"});
  if (part < 0 || (part == 1 && type.wide())) s.refuse("unknown form");
  if (s.is("mul") && part == 0) s.map([](T a, T b) { return high_product(a, b); }, type);
  if (s.is("mul") && part == 1) s.map([](T a, T b) { return Wide(a) * Wide(b); }, type);
  if (s.is("mad") && part == 0)
    s.map([](T a, T b, Unsigned c) -> T { return high_product(a, b) + c; }, type);
  if (s.is("mad") && part == 1) s.map([](T a, T b, Wide c) { return Wide(a) * Wide(b) + c; }, type);
}

// Dividing by zero gives some value on a GPU, and no fault.
template <class T>
bool decode_signed(Statement& s, Type type) {
  using Unsigned = std::make_unsigned_t<T>;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (s.is("mul") || s.is("mad")) {
    decode_product<T>(s, type);
  } else if (s.is("div")) {
    s.map(
        [](T a, T b) -> T {
          return b == 0 ? T(-1) : kSigned && b == T(-1) ? T(-Unsigned(a)) : a / b;
        },
        type);
  } else if (s.is("rem")) {
    s.map([](T a, T b) -> T { return b == 0 ? T(-1) : kSigned && b == T(-1) ? 0 : a % b; }, type);
  } else if (s.is("min")) {
    s.map([](T a, T b) { return a < b ? a : b; }, type);
  } else if (s.is("max")) {
    s.map([](T a, T b) { return a > b ? a : b; }, type);
  } else if (s.is("abs")) {
    s.map([](T a) -> T { return a > 0 ? a : -Unsigned(a); }, type);
  } else if (s.is("shr")) {
    s.map([](T a, uint32_t n) -> T { return n < kBits<T> ? a >> n : a >> (kBits<T> - 1) >> 1; },
          type);
  } else if (s.is("bfe")) {
    s.map([](T a, uint32_t b, uint32_t c) { return extract_field(a, b, c); }, type);
  } else {
    return false;
  }
  return true;
}

enum Carry { kCarryIn = 1, kCarryOut = 2, kSubtract = 4 };

void add_with_carry(Warp& warp, const Instruction& instruction, Mask mask) {
  const auto& operands = instruction.operands;
  for_lanes(mask, [&](int lane) {
    const __uint128_t a = warp.get(operands[1], lane);
    const __uint128_t b = __uint128_t{warp.get(operands[2], lane)} +
                          (instruction.mode & kCarryIn ? warp.carry[lane] : 0);
    const __uint128_t result = instruction.mode & kSubtract ? a - b : a + b;
    warp.set(operands[0], lane, result);
    if (instruction.mode & kCarryOut) warp.carry[lane] = result >> (operands[0].wide ? 64 : 32) & 1;
  });
}

void decode_carry(Statement& s, Type type, int mode) {
  Register a = s.source(1, type);
  Register b = s.source(2, type);
  if (s.is("mad") || s.is("madc")) {
    const int high = s.take_one_of({"lo", "hi"});
    if (high < 0) s.refuse("unknown form");
    with_integer(s, type, [&]<class T>() {
      a = high ? s.compute([](T x, T y) { return high_product(x, y); }, a, b)
               : s.compute([](T x, T y) -> T { return uint64_t(x) * uint64_t(y); }, a, b);
    });
    b = s.source(3, type);
  }
  if (s.is("sub") || s.is("subc")) mode |= kSubtract;
  s.emit(add_with_carry, std::array{s.destination(0, type), a, b}).mode = mode;
}

template <class T>
bool decode_word(Statement& s, Type type) {
  return decode_signless<T>(s, type) || decode_bit_operation<T>(s, type);
}

}  // namespace

bool decode_integer(Statement& s) {
  if (!s.last_type()) return false;
  const Type type = s.take_type();
  const bool carry_in = s.is("addc") || s.is("subc") || s.is("madc");
  const bool carry_out = (carry_in || s.is("add") || s.is("sub") || s.is("mad")) && s.take("cc");
  if (carry_in || carry_out) {
    decode_carry(s, type, carry_in * kCarryIn + carry_out * kCarryOut);
    return true;
  }
  bool known = type.wide() ? decode_word<uint64_t>(s, type) : decode_word<uint32_t>(s, type);
  if (!known) with_integer(s, type, [&]<class T>() { known = decode_signed<T>(s, type); });
  return known;
}

}  // namespace ptx
