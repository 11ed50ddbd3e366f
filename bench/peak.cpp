// One core's rate of multiply-adds, from which the limit of every workload follows.
#include <benchmark/benchmark.h>

#include <cstdint>

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

namespace {

constexpr int kChains = 12;  // more than the latency times the number of pipes
constexpr int kSteps = 20000;

// A macro, because a function can use an instruction set only if it is compiled for it.
#define MEASURE_PEAK(state, Vector, multiply_add)                     \
  Vector chains[kChains] = {};                                        \
  Vector factor = {};                                                 \
  benchmark::DoNotOptimize(chains);                                   \
  benchmark::DoNotOptimize(factor);                                   \
  for ([[maybe_unused]] auto iteration : (state)) {                   \
    for (int step = 0; step < kSteps; ++step) {                       \
      _Pragma("GCC unroll 12") for (auto& chain : chains) {           \
        chain = multiply_add(chain, factor, factor);                  \
      }                                                               \
    }                                                                 \
  }                                                                   \
  benchmark::DoNotOptimize(chains);                                   \
  (state).SetItemsProcessed((state).iterations() * kSteps * kChains * \
                            static_cast<int64_t>(sizeof(Vector) / sizeof(float)))

#if defined(__x86_64__)
[[gnu::target("avx512f")]] void peak_avx512(benchmark::State& state) {
  MEASURE_PEAK(state, __m512, _mm512_fmadd_ps);
}

[[gnu::target("avx2,fma")]] void peak_avx2(benchmark::State& state) {
  MEASURE_PEAK(state, __m256, _mm256_fmadd_ps);
}

void peak_sse2(benchmark::State& state) {
  const auto multiply_add = [](__m128 a, __m128 b, __m128 c) { return a * b + c; };
  MEASURE_PEAK(state, __m128, multiply_add);
}
#endif

// Items are float32 multiply-adds.
void multiply_add_peak(benchmark::State& state) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) {
    peak_avx512(state);
  } else if (__builtin_cpu_supports("fma")) {
    peak_avx2(state);
  } else {
    peak_sse2(state);
  }
#else
  MEASURE_PEAK(state, float32x4_t, vfmaq_f32);
#endif
}
BENCHMARK(multiply_add_peak);

}  // namespace
