// Vecchia's likelihood: its value where it is exact, and its gradient where it is not.

#include <cmath>

#include "cpu/loader/host.h"
#include "groups.h"
#include "solve/gp/gp_likelihood.h"
#include "solve/gp/vecchia_likelihood.h"

namespace kr {
namespace {

using solve::Hyperparameters;

// Two targets on random points in the plane, with a noise for each point.
struct Regression {
  Regression(int64_t count, std::optional<Isa> isa)
      : options{.instruction_set = isa, .devices = {}, .streams = {}},
        call(options, solver, {}, {}),
        covariance(call, plan),
        x(call.memory, count, 2),
        y(call.memory, count, 2) {
    Random random(1);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < 2; ++j) x(i, j) = random.uniform();
      for (int64_t t = 0; t < 2; ++t) y(i, t) = std::sin(4 * x(i, t)) + 0.3 * random.normal();
      at.noise.push_back(0.05 + 0.1 * random.uniform());
    }
  }

  static Recipe cauchy() {
    Recipe recipe;
    recipe.formula = "v / (1 + SqNorm2((x-y) * g))";
    recipe.aliases = "x=Vi(2), y=Vj(2), g=Pm(2), v=Pm(1)";
    return recipe;
  }

  Options options;
  solve::SolverOptions solver;
  solve::SolverCall call;
  Plan plan{cauchy()};
  solve::Covariance covariance;
  solve::Matrix<double> x, y;
  Hyperparameters at{{1.5, 2.5, 0.8}, {}};
};

void assert_near(double found, double expected, double share) {
  assert_true(std::abs(found - expected) <= share * (1 + std::abs(expected)));
}

void it_is_exact_if_every_point_sees_all_those_before_it(void** /*state*/) {
  for (const solve::Trend trend : {solve::Trend::None, solve::Trend::Linear}) {
    Regression problem(29, std::nullopt);
    solve::VecchiaLikelihood sparse(problem.call, problem.covariance, problem.x, problem.y, trend,
                                    problem.at, true);
    solve::GpLikelihood dense(problem.call, problem.covariance, problem.x.tensor(), problem.y,
                              solve::Method::Cholesky, trend);
    Hyperparameters found;
    Hyperparameters expected;
    assert_near(sparse.evaluate(problem.at, &found).log_likelihood,
                dense.evaluate(problem.at, &expected).log_likelihood, 1e-11);
    for (size_t k = 0; k < 3; ++k) assert_near(found.parameters[k], expected.parameters[k], 1e-10);
    for (size_t k = 0; k < 29; ++k) assert_near(found.noise[k], expected.noise[k], 1e-10);
  }
}

void check_gradient(std::optional<Isa> isa, solve::Trend trend, bool has_landmarks) {
  constexpr double kStep = 1e-5;
  Regression problem(1203, isa);
  solve::VecchiaLikelihood likelihood(problem.call, problem.covariance, problem.x, problem.y, trend,
                                      problem.at, has_landmarks);
  Hyperparameters gradient;
  const solve::Report report = likelihood.evaluate(problem.at, &gradient);
  assert_true(report.message.ends_with(" 0 landmarks") != has_landmarks);
  const auto slope = [&](double& value) {
    value += kStep;
    const double above = likelihood.evaluate(problem.at, nullptr).log_likelihood;
    value -= 2 * kStep;
    const double below = likelihood.evaluate(problem.at, nullptr).log_likelihood;
    value += kStep;
    return (above - below) / (2 * kStep);
  };
  for (size_t k = 0; k < 3; ++k)
    assert_near(gradient.parameters[k], slope(problem.at.parameters[k]), 1e-5);
  assert_near(gradient.noise[7], slope(problem.at.noise[7]), 1e-5);
}

void its_gradient_matches_differences(void** /*state*/) {
  check_gradient(std::nullopt, solve::Trend::None, false);
  for (const Isa isa : {Isa::Sse2, Isa::Avx2, Isa::Avx512, Isa::Neon}) {
    if (cpu::machine_runs(isa)) check_gradient(isa, solve::Trend::Linear, true);
  }
}

}  // namespace

int test_vecchia() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(it_is_exact_if_every_point_sees_all_those_before_it),
      cmocka_unit_test(its_gradient_matches_differences),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}

}  // namespace kr
