#include "solve/gp/gp_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <map>
#include <numbers>
#include <numeric>
#include <optional>

#include "solve/algebra/dense.h"
#include "solve/gp/given_values.h"
#include "solve/gp/rival_starts.h"
#include "solve/gp/vecchia_climb.h"
#include "solve/model/moments.h"
#include "solve/model/parameter_grid.h"

namespace kr::solve {
namespace {

constexpr int64_t kDefaultSteps = 200;
constexpr int64_t kMostStarts = 4;
// A sum of covariances has many more starts. They all take so many steps, and then the best go on.
constexpr int64_t kQualifyingSteps = 12;
constexpr size_t kMostFinalists = 8;
constexpr int kMostChallenges = 3;
// A step on the likelihood itself, after its approximation, must promise so much.
constexpr double kLeastRefiningGain = 0.5;
// With more parameters than this, the grid is too large to try every noise level at each point.
constexpr size_t kFewParameters = 4;

// These are the sizes of the survey, a sample that shows the data's scales, and of the trials, on
// which the grid is scored. The larger trial is for a signal too faint for the first.
constexpr int64_t kSurveyPoints = 2048;
constexpr int64_t kTrialPoints = 400;
constexpr int64_t kLargerTrialPoints = 1600;
// By how much a trial's likelihood must beat that of pure noise to be believed.
constexpr double kClearEvidence = 20;

// These are shares of the targets' mean square. Data without noise would drive the noise to 0, and
// the weights beyond what can be summed, so it goes below the first floor only where it is seen to
// stop by itself.
constexpr std::array kNoiseLevels = {1e-5, 1e-3, 3e-2, 0.5, 8.0};
constexpr double kNoiseFloor = 1e-6;
constexpr double kLowestNoiseFloor = 1e-10;
// Smooth data would also drive a covariance beyond these multiples of the noise, where a factor no
// longer resolves a predictive variance and iterations no longer converge.
constexpr double kMostSignalIfExact = 1e11;
constexpr double kMostSignalIfIterated = 1e9;

double likelihood_of(const GpMaximum& maximum) { return maximum.report.log_likelihood; }

void sort_by_likelihood(std::vector<GpMaximum>& maxima) {
  std::ranges::stable_sort(maxima, std::greater(), [](const GpMaximum& maximum) {
    return std::round(1e3 * likelihood_of(maximum));
  });
}

// A search would raise the noise until it hides a covariance's negative eigenvalues.
void require_definite(SolverCall& call, Covariance& covariance, Columns points,
                      std::span<const double> parameters) {
  const Matrix<double> entries(call.memory, points.rows, points.rows);
  covariance.set_parameters(parameters);
  covariance.block(points.tensor(), points.tensor(), entries.tensor());
  double largest = 0;
  for (const double entry : entries.elements()) largest = std::max(largest, std::abs(entry));
  for (int64_t k = 0; k < entries.rows; ++k) entries(k, k) += 1e-4 * largest;
  if (largest == 0 || cholesky(call, entries)) return;
  fail(KR_ERR_INDEFINITE, "the kernel is indefinite on these points, so it is no covariance. Use ",
       "a positive definite kernel");
}

// The exact likelihood of some of the points.
struct GpTrial {
  GpTrial(SolverCall& call, const GpProblem& problem, std::span<const double> whole_pattern,
          int64_t count)
      : sample(sample_with_patches(call, problem.x, problem.y, count)),
        likelihood(call, problem.covariance, sample.points.tensor(), sample.targets,
                   Method::Cholesky, problem.trend),
        pattern(noise_of_rows(whole_pattern, sample.rows)) {}

  double value_at(const GpValues& values) {
    try {
      return likelihood.evaluate(values.with(pattern), nullptr).log_likelihood;
    } catch (const Error& error) {
      if (!rules_out_values(error)) throw;
      return -HUGE_VAL;
    }
  }

  double value_of_pure_noise() const {
    return -0.5 * likelihood.observations() *
           (1 + std::log(2 * std::numbers::pi * target_power(sample.targets)));
  }

  TrainingSample sample;
  GpLikelihood likelihood;
  std::vector<double> pattern;
};

// Values to start from: some as the user gave them, and the others from a grid.
struct StartingGrid {
  ParameterGrid parameters;
  bool open_noise;
};

class GpSearch {
 public:
  GpSearch(SolverCall& call, const GpProblem& problem)
      : call_(call),
        problem_(problem),
        power_(target_power(problem.y)),
        pattern_(problem.noise.empty() ? std::vector{power_} : problem.noise),
        most_steps_(call.solver.fit_iterations.value_or(kDefaultSteps)),
        survey_(sample_with_patches(call, problem.x, problem.y, affordable_survey())) {
    add_grid(problem.parameters, problem.noise.empty());
    freedom_.noise = !is_held(call, "noise") && std::ranges::max(pattern_) > 0;
    read_bounds();
    set_noise_floor(kNoiseFloor);

    // A given value may be in the wrong unit, so starts from the data alone compete with it. They
    // are positive, and would not keep another sign.
    std::vector<Tensor> held(problem.parameters.begin(), problem.parameters.end());
    bool opens_more = freedom_.noise && !problem.noise.empty();
    for (size_t k = 0; k < held.size(); ++k) {
      if (is_held(call, problem.covariance.parameters()[k].name)) continue;
      const ParameterUnit& unit =
          freedom_.parameters.emplace_back(grids_[0].parameters.units().parameters[k]);
      if (held[k].data == nullptr ||
          unit.magnitude_of(std::ranges::min(call.fetch_vector(held[k]))) <= 0)
        continue;
      held[k].data = nullptr;
      opens_more = true;
    }
    if (opens_more) add_grid(held, freedom_.noise);
  }

  GpSearchResult run(GpLikelihood& whole) {
    const int64_t n = problem_.y.rows;
    most_signal_ = whole.is_exact() ? kMostSignalIfExact : kMostSignalIfIterated;
    std::vector<GpMaximum> maxima;
    {
      const SolverCall::ProgressRange progress(call_, 0.0, 0.0);
      const SolverCall::OnCpu on_cpu(call_);
      int64_t tried = 0;
      maxima = maxima_of_trials(tried);
      freedom_.tied = false;
      if (tried == n && whole.is_exact()) return {maxima[0].values.with(pattern_), maxima[0]};
      if (tried < n) {
        add_given_start(maxima);
        if (maxima.size() > 1 || is_quiet(maxima[0], kNoiseLevels[2])) rank_on_more_points(maxima);
      }
      // Where a climb is cheap, a close second may yet win.
      const double margin = 5 + 0.02 * static_cast<double>(problem_.y.elements().size());
      const double least = likelihood_of(maxima[0]) - margin;
      std::erase_if(maxima, [&](const GpMaximum& other) { return likelihood_of(other) < least; });
      const bool is_cheap = tried < n && n <= kLargerTrialPoints && whole.is_exact();
      maxima.resize(std::min<size_t>(maxima.size(), is_cheap ? 3 : 1));
    }
    if (!whole.is_exact() && may_approximate()) {
      try {
        return approximate(whole, maxima[0].values);
      } catch (const Error& error) {
        if (!rules_out_values(error) || is_large(problem_)) throw;
      }
    }
    for (int64_t k = 0; k < std::ssize(maxima); ++k) {
      const SolverCall::ProgressRange progress(call_, k, std::ssize(maxima));
      maxima[k] = climb(call_, whole, pattern_, freedom_, maxima[k].values, {most_steps_});
    }
    sort_by_likelihood(maxima);
    return {maxima[0].values.with(pattern_), maxima[0]};
  }

 private:
  bool may_approximate() const {
    return call_.solver.method != Method::ConjugateGradients &&
           (is_large(problem_) || vecchia_climb_bytes(problem_) < call_.memory.available() / 2);
  }

  // Where passes over all pairs are affordable, the likelihood itself then takes the last steps.
  GpSearchResult approximate(GpLikelihood& whole, const GpValues& start) {
    if (most_steps_ == 0 || (freedom_.parameters.empty() && !freedom_.noise)) {
      const GpMaximum kept{within_bounds(freedom_, start), {}};
      return {kept.values.with(pattern_), kept, false};
    }
    const bool refines = !is_large(problem_);
    std::optional<SolverCall::ProgressRange> progress(std::in_place, call_, 0.0, refines ? 0.5 : 1);
    GpMaximum best = climb_by_vecchia(call_, problem_, pattern_, freedom_, start, most_steps_);
    std::string approximation = best.report.message;
    if (!refines || best.steps == most_steps_)
      return {best.values.with(pattern_), best, false, approximation};
    progress.emplace(call_, 0.5, 1.0);
    if (!is_spatial(problem_)) whole.precondition_by_cholesky();
    const int64_t steps = best.steps;
    best = climb(call_, whole, pattern_, freedom_, best.values,
                 {most_steps_ - steps, kLeastRefiningGain, std::move(best.curvature), true});
    if (best.steps > 0) approximation += cat(", but for the last ", best.steps);
    best.steps += steps;
    return {best.values.with(pattern_), best, true, approximation};
  }

  void add_grid(std::span<const Tensor> given, bool open_noise) {
    grids_.push_back(
        {{call_, problem_.covariance, given, survey_, problem_.y.rows, power_}, open_noise});
  }

  void read_bounds() {
    const auto bounds_of = [&](std::string_view name) {
      const auto found = std::ranges::find(problem_.bounds, name, &ParameterBounds::name);
      return found == problem_.bounds.end() ? Bounds{-HUGE_VAL, HUGE_VAL}
                                            : Bounds{found->lowest, found->highest};
    };
    for (const Variable& parameter : problem_.covariance.parameters()) {
      freedom_.bounds.insert(freedom_.bounds.end(), parameter.dim, bounds_of(parameter.name));
    }
    if (is_held(call_, "noise") && !problem_.noise.empty()) return;
    const auto [lowest, highest] = bounds_of("noise");
    const auto [least, largest] = std::ranges::minmax(pattern_);
    const Bounds factors{lowest > 0 ? lowest / least : 0, highest / largest};
    if (factors.lowest > factors.highest || factors.lowest == HUGE_VAL) {
      fail(KR_ERR_OPTION, "no factor brings the noise that was given within its bounds");
    }
    freedom_.noise_factor_bounds = factors;
  }

  int64_t affordable_survey() const {
    const int64_t row_bytes = 8 * (problem_.x.shape[1] + problem_.y.columns);
    return std::clamp<int64_t>(call_.memory.available() / (16 * row_bytes), 16, kSurveyPoints);
  }

  // Gives the most points, up to `count`, for which a factor and its inverse fit in memory.
  int64_t affordable_trial(int64_t count) const {
    if (problem_.trend == Trend::Linear) count = std::max(count, 2 * problem_.x.shape[1]);
    while (count > 16 && 4 * RidgeSystem::factor_bytes(count) > call_.memory.available()) {
      count = count * 3 / 4;
    }
    return std::min(count, problem_.y.rows);
  }

  void set_noise_floor(double share) {
    if (freedom_.noise) freedom_.least_noise_factor = share * power_ / std::ranges::max(pattern_);
  }

  // Finds the best balance of signal and noise for these parameters, as far as either is open.
  std::pair<double, GpValues> balance(GpTrial& trial, const StartingGrid& grid,
                                      const std::vector<double>& parameters) {
    const bool can_amplify = grid.parameters.can_amplify();
    const CovarianceUnits& units = grid.parameters.units();
    const double noise = std::ranges::max(pattern_);
    const bool has_levels = grid.open_noise || (can_amplify && noise > 0);
    std::pair<double, GpValues> best{-HUGE_VAL, {parameters, 1}};
    const auto improves = [&](size_t index) {
      const double level = kNoiseLevels.at(index);
      GpValues values{parameters, grid.open_noise ? level * power_ / noise : 1};
      if (has_levels && !grid.open_noise) units.amplify(values.parameters, 0.01 / level);
      double value = trial.value_at(values);
      // The best factor on the whole covariance is known in closed form.
      const double factor = trial.likelihood.misfit() / trial.likelihood.observations();
      if (can_amplify && (grid.open_noise || noise == 0) && factor > 0 && value > -HUGE_VAL) {
        value += 0.5 * trial.likelihood.observations() * (factor - 1 - std::log(factor));
        units.amplify(values.parameters, factor);
        if (grid.open_noise)
          values.noise_factor = std::max(level * factor, kNoiseFloor) * power_ / noise;
      }
      if (!(value > best.first + 1e-4)) return false;
      best = {value, std::move(values)};
      level_ = index;
      return true;
    };
    if (!has_levels || units.parameters.size() <= kFewParameters) {
      for (size_t index = 0; index < (has_levels ? kNoiseLevels.size() : 1); ++index)
        improves(index);
    } else {
      const size_t first = level_;
      improves(first);
      for (size_t index = first + 1; index < kNoiseLevels.size() && improves(index);) ++index;
      for (size_t index = first; level_ == index && index > 0;) improves(--index);
    }
    return best;
  }

  std::vector<GpMaximum> starts_of(GpTrial& trial) {
    std::vector<GpMaximum> starts;
    for (StartingGrid& grid : grids_) {
      std::map<std::vector<double>, GpValues> balanced;
      const auto score = [&](const std::vector<double>& parameters) {
        auto [value, values] = balance(trial, grid, parameters);
        balanced[parameters] = std::move(values);
        return value;
      };
      for (const auto& peak : grid.parameters.peaks(score, most_steps_ > 0 ? kMostStarts : 1)) {
        starts.emplace_back().values = balanced.at(peak.parameters);
      }
    }
    return starts;
  }

  // Gives where these climbs end, from the best down. It throws only if they all fail.
  std::vector<GpMaximum> climb_each(GpTrial& trial, std::span<const GpMaximum> starts,
                                    int64_t steps) {
    std::vector<GpMaximum> maxima;
    std::exception_ptr first_failure;
    for (const GpMaximum& start : starts) {
      try {
        GpMaximum maximum =
            climb(call_, trial.likelihood, trial.pattern, freedom_, start.values, {steps});
        require_definite(call_, problem_.covariance, trial.sample.points,
                         maximum.values.parameters);
        maximum.steps += start.steps;
        maxima.push_back(std::move(maximum));
      } catch (const Error& error) {
        if (!rules_out_values(error)) throw;
        if (!first_failure) first_failure = std::current_exception();
      }
    }
    if (maxima.empty()) std::rethrow_exception(first_failure);
    sort_by_likelihood(maxima);
    const auto repeats = std::ranges::unique(maxima, [](const GpMaximum& a, const GpMaximum& b) {
      return likelihood_of(a) - likelihood_of(b) < 0.01;
    });
    maxima.erase(repeats.begin(), repeats.end());
    return maxima;
  }

  std::vector<GpMaximum> maxima_of(GpTrial& trial) {
    std::vector<GpMaximum> starts = starts_of(trial);
    if (starts.size() <= kMostFinalists || most_steps_ <= kQualifyingSteps)
      return climb_each(trial, starts, most_steps_);
    starts = climb_each(trial, starts, kQualifyingSteps);
    starts.resize(std::min(starts.size(), kMostFinalists));
    return climb_each(trial, starts, most_steps_ - kQualifyingSteps);
  }

  // Puts in front whatever clearly beats the best maximum from a start beside it.
  void challenge_best(GpTrial& trial, std::vector<GpMaximum>& maxima) {
    for (int round = 0; round < kMostChallenges && most_steps_ > kQualifyingSteps; ++round) {
      std::vector<GpMaximum> rivals = rival_starts(freedom_, maxima[0].values);
      if (rivals.empty()) return;
      try {
        rivals = climb_each(trial, rivals, kQualifyingSteps);
        if (likelihood_of(rivals[0]) < likelihood_of(maxima[0]) + 0.5) return;
        maxima.insert(maxima.begin(),
                      climb_each(trial, {rivals.data(), 1}, most_steps_ - kQualifyingSteps)[0]);
      } catch (const Error& error) {
        if (!rules_out_values(error)) throw;
        return;
      }
    }
  }

  // A flat ridge would lead a climb to where the weights can hardly be solved for, and gain
  // nothing.
  void look_above_signal_cap(GpTrial& trial, GpMaximum& best) {
    freedom_.most_signal_to_noise = most_signal_;
    const double signal = trial.likelihood.signal_to_noise(best.values.with(trial.pattern));
    if (most_signal_ == kMostSignalIfIterated || signal < 0.1 * kMostSignalIfIterated) return;
    GpMaximum higher = climb(call_, trial.likelihood, trial.pattern, freedom_, best.values,
                             {std::max<int64_t>(most_steps_ - best.steps, 0)});
    if (higher.steps == 0) return;
    if (higher.gain < kLeastRefiningGain) {
      freedom_.most_signal_to_noise = kMostSignalIfIterated;
      return;
    }
    higher.steps += best.steps;
    best = std::move(higher);
  }

  void look_below_noise_floor(GpTrial& trial, GpMaximum& best) {
    if (!freedom_.noise || best.values.noise_factor > 1.01 * freedom_.least_noise_factor ||
        best.outcome != Ascent::Converged) {
      return;
    }
    set_noise_floor(kLowestNoiseFloor);
    GpMaximum lower =
        climb(call_, trial.likelihood, trial.pattern, freedom_, best.values, {most_steps_});
    const double margin = lower.values.noise_factor / freedom_.least_noise_factor;
    if (lower.outcome == Ascent::Converged && margin > 3 &&
        likelihood_of(lower) > likelihood_of(best) + kClearEvidence) {
      lower.steps += best.steps;
      best = std::move(lower);
      set_noise_floor(std::max(kLowestNoiseFloor * margin / 10, kLowestNoiseFloor));
    } else {
      set_noise_floor(kNoiseFloor);
    }
  }

  std::vector<GpMaximum> maxima_of_trials(int64_t& tried) {
    std::vector<GpMaximum> maxima;
    for (const int64_t wanted : {kTrialPoints, kLargerTrialPoints}) {
      const int64_t count = affordable_trial(wanted);
      if (count < 2 * tried) break;
      tried = count;
      // A sample would switch off some coordinates by chance, and no gradient brings those back.
      freedom_.tied = count < problem_.y.rows;
      GpTrial trial(call_, problem_, pattern_, count);
      freedom_.most_signal_to_noise = kMostSignalIfIterated;
      maxima = maxima_of(trial);
      challenge_best(trial, maxima);
      look_above_signal_cap(trial, maxima[0]);
      look_below_noise_floor(trial, maxima[0]);
      if (most_steps_ == 0 || (freedom_.parameters.empty() && !freedom_.noise)) break;
      if (std::abs(likelihood_of(maxima[0]) - trial.value_of_pure_noise()) > kClearEvidence) break;
    }
    return maxima;
  }

  // Values from an earlier fit suit all of the points better than a trial's do.
  void add_given_start(std::vector<GpMaximum>& maxima) {
    const auto is_open = [](const Tensor& parameter) { return parameter.data == nullptr; };
    if (grids_.size() == 1 || problem_.noise.empty() ||
        std::ranges::any_of(problem_.parameters, is_open))
      return;
    problem_.covariance.set_parameters(problem_.parameters);
    const auto given = problem_.covariance.parameter_values();
    maxima.emplace_back().values.parameters.assign(given.begin(), given.end());
  }

  bool is_quiet(const GpMaximum& maximum, double level) const {
    return freedom_.noise &&
           maximum.values.noise_factor * std::ranges::max(pattern_) < level * power_;
  }

  void rank_on_more_points(std::vector<GpMaximum>& maxima) {
    GpTrial trial(call_, problem_, pattern_, affordable_trial(kMostExactPoints));
    for (GpMaximum& maximum : maxima)
      maximum.report.log_likelihood = trial.value_at(maximum.values);
    sort_by_likelihood(maxima);
    // A sparse sample cannot tell noise from detail. With too little noise, iterations are slow and
    // its gradient vanishes, so the climb starts from above wherever that is nearly as likely.
    for (const double level : {kNoiseLevels[2], kNoiseLevels[1]}) {
      if (!is_quiet(maxima[0], level)) break;
      const GpValues noisier{maxima[0].values.parameters,
                             level * power_ / std::ranges::max(pattern_)};
      if (trial.value_at(noisier) > likelihood_of(maxima[0]) - kClearEvidence)
        maxima[0].values = noisier;
    }
  }

  SolverCall& call_;
  const GpProblem& problem_;
  double power_;
  std::vector<double> pattern_;
  int64_t most_steps_;
  TrainingSample survey_;
  std::vector<StartingGrid> grids_;
  GpFreedom freedom_;
  double most_signal_ = 0;
  size_t level_ = 1;  // of the noise, at the last point of a grid
};

}  // namespace

GpSearchResult search_gp(SolverCall& call, const GpProblem& problem, GpLikelihood& likelihood) {
  return GpSearch(call, problem).run(likelihood);
}

}  // namespace kr::solve
