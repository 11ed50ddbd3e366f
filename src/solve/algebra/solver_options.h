#pragma once

// The options that only solvers read.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kr::solve {

constexpr int64_t kDefaultProbes = 15;

enum class Method : uint8_t { Auto, Cholesky, ConjugateGradients, Vecchia };
enum class Preconditioning : uint8_t { Auto, PivotedCholesky, Nystrom, None };
enum class Trend : uint8_t { None, Constant, Linear };

// What a fit keeps every component of a parameter within.
struct ParameterBounds {
  std::string name;
  double lowest;
  double highest;

  bool operator==(const ParameterBounds& other) const { return name == other.name; }
};

// The values have been checked. An empty one is left to the solver.
struct SolverOptions {
  std::optional<double> tolerance;
  std::optional<int64_t> max_iterations;
  Method method = Method::Auto;
  Preconditioning preconditioner = Preconditioning::Auto;
  std::optional<int64_t> preconditioner_rank;
  std::optional<int64_t> probes;
  uint64_t seed = 0;
  std::vector<std::string> fixed;
  std::optional<int64_t> fit_iterations;
  std::optional<bool> standardize;
  std::vector<ParameterBounds> bounds;
  Trend trend = Trend::None;
  bool include_noise = false;
};

}  // namespace kr::solve
