// The Gaussian product through the C API, without the cost of a binding.
#include <benchmark/benchmark.h>
#include <kreduce/kreduce.h>

#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace {

class Array {
 public:
  explicit Array(std::vector<int64_t> shape) : shape_(std::move(shape)) {
    int64_t count = 1;
    for (const int64_t extent : shape_) count *= extent;
    std::mt19937 random(static_cast<unsigned>(count));
    std::uniform_real_distribution<float> uniform;
    for (int64_t k = 0; k < count; ++k) values_.push_back(uniform(random));
  }

  kr_buffer buffer() {
    return {values_.data(),
            KR_DEVICE_CPU,
            0,
            static_cast<int32_t>(shape_.size()),
            KR_DTYPE_FLOAT,
            32,
            1,
            shape_.data(),
            nullptr,
            0};
  }

 private:
  std::vector<int64_t> shape_;
  std::vector<float> values_;
};

// The arguments are M = N, and D. Items are pairs.
void gaussian_product(benchmark::State& state) {
  const int64_t n = state.range(0);
  const int64_t dim = state.range(1);
  const std::string size = std::to_string(dim);
  const std::string aliases = "x=Vi(" + size + "), y=Vj(" + size + "), b=Vj(1), g=Pm(1)";
  std::array arrays = {Array({n, dim}), Array({n, dim}), Array({n, 1}), Array({1}), Array({n, 1})};
  const std::array inputs = {arrays[0].buffer(), arrays[1].buffer(), arrays[2].buffer(),
                             arrays[3].buffer()};
  const kr_buffer output = arrays[4].buffer();

  kr_plan* plan = nullptr;
  kr_error* error = nullptr;
  const auto run = [&] {
    return kr_plan_run(plan, inputs.data(), 4, nullptr, &output, 1, nullptr, &error);
  };
  if (kr_plan_create("Exp(-g*SqDist(x,y))*b", aliases.c_str(), "Sum", 1, 0, nullptr, &plan,
                     &error) == KR_OK &&
      run() == KR_OK) {
    for ([[maybe_unused]] auto iteration : state) {
      if (run() != KR_OK) break;
    }
    state.SetItemsProcessed(state.iterations() * n * n);
  }
  if (error != nullptr) state.SkipWithError(kr_error_message(error));
  kr_error_free(error);
  kr_plan_destroy(plan);
}
BENCHMARK(gaussian_product)->Args({10, 3})->Args({20000, 3})->Args({10000, 64})->UseRealTime();

}  // namespace
