#include "api/option_table.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/lists.h"
#include "base/numbers.h"

namespace kr {
namespace {

// Every setter below returns whether it accepted the value.

template <class Number>
bool set_number(Number& field, std::string_view value,
                std::type_identity_t<Number> highest = std::numeric_limits<Number>::max()) {
  const auto number = parse_number<Number>(value);
  if (!number || !(*number >= 0 && *number <= highest)) return false;
  field = *number;
  return true;
}

template <class Number>
bool set_number_or_auto(std::optional<Number>& field, std::string_view value) {
  Number number{};
  if (value != "auto" && !set_number(number, value)) return false;
  field = value == "auto" ? std::nullopt : std::optional(number);
  return true;
}

template <class Number>
std::string get_number_or_auto(const std::optional<Number>& field) {
  return field ? cat(*field) : "auto";
}

constexpr std::array kMethodNames = {"auto", "cholesky", "cg", "vecchia"};
constexpr std::array kPreconditionerNames = {"auto", "pivoted_cholesky", "nystrom", "none"};
constexpr std::array kTrendNames = {"none", "constant", "linear"};

template <class Choice>
bool set_choice(Choice& field, std::span<const char* const> names, std::string_view value) {
  const auto found = std::ranges::find(names, value);
  if (found == names.end()) return false;
  field = static_cast<Choice>(found - names.begin());
  return true;
}

bool set_probes(kr_options& options, std::string_view value) {
  constexpr int64_t kMostProbes = 4096;
  int64_t probes = 0;
  if (!set_number(probes, value, kMostProbes) || probes < 2) return false;
  options.solver.probes = probes;
  return true;
}

std::optional<std::string> parse_name(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

std::optional<solve::ParameterBounds> parse_bounds(std::string_view text) {
  const size_t first = text.find(':');
  const size_t last = text.rfind(':');
  if (first == 0 || first == last) return std::nullopt;
  const auto lowest = parse_number<double>(text.substr(first + 1, last - first - 1));
  const auto highest = parse_number<double>(text.substr(last + 1));
  if (!lowest || !highest || !(*lowest <= *highest)) return std::nullopt;
  return solve::ParameterBounds{std::string(text.substr(0, first)), *lowest, *highest};
}

std::string print_bounds(const solve::ParameterBounds& bounds) {
  return cat(bounds.name, ':', bounds.lowest, ':', bounds.highest);
}

bool set_switch(bool& field, std::string_view value) {
  const bool on = value == "true" || value == "1";
  if (!on && value != "false" && value != "0") return false;
  field = on;
  return true;
}

bool set_prune(kr_options& options, std::string_view value) {
  const bool always = value == "always";
  if (!set_switch(options.prune, always ? "true" : value)) return false;
  options.prune_always = always;
  return true;
}

std::string get_prune(const kr_options& options) {
  if (options.prune_always) return "always";
  return options.prune ? "true" : "false";
}

bool set_standardize(kr_options& options, std::string_view value) {
  bool on = false;
  if (value != "auto" && !set_switch(on, value)) return false;
  options.solver.standardize = value == "auto" ? std::nullopt : std::optional(on);
  return true;
}

std::string get_standardize(const kr_options& options) {
  if (!options.solver.standardize) return "auto";
  return *options.solver.standardize ? "true" : "false";
}

bool set_blocking(kr_options& options, std::string_view value) {
  bool on = false;
  if (value != "auto" && !set_switch(on, value)) return false;
  options.blocking = on ? Blocking::Always : value == "auto" ? Blocking::IfNeeded : Blocking::Never;
  return true;
}

std::string get_blocking(const kr_options& options) {
  constexpr std::array kNames = {"true", "auto", "false"};
  return kNames[static_cast<size_t>(options.blocking)];
}

bool set_instruction_set(kr_options& options, std::string_view value) {
  const auto at = static_cast<size_t>(std::ranges::find(kIsaNames, value) - kIsaNames.begin());
  if (at == kIsaNames.size() && value != "auto") return false;
  options.instruction_set = value == "auto" ? std::nullopt : std::optional(static_cast<Isa>(at));
  return true;
}

std::string get_instruction_set(const kr_options& options) {
  const auto& isa = options.instruction_set;
  return isa ? kIsaNames[static_cast<size_t>(*isa)] : "auto";
}

template <class Item, class Print>
std::string get_list(const std::vector<Item>& items, Print print) {
  std::string text;
  for (const Item& item : items) text += cat(text.empty() ? "" : ",", print(item));
  return text;
}

struct Option {
  NamedEntry entry;
  const char* takes;
  bool (*set)(kr_options&, std::string_view);
  std::string (*get)(const kr_options&);
};

constexpr std::array kOptions = {
    Option{{"threads",
            "The most threads that a call uses. 0 (the default) leaves it to the "
            "setting of the same name."},
           "a whole number, 0 or more",
           [](kr_options& o, std::string_view value) { return set_number(o.threads, value); },
           [](const kr_options& o) { return cat(o.threads); }},
    Option{{"instruction_set",
            "The widest instruction set to generate code for: sse2, avx2, "
            "avx512 or neon. auto (the default) takes the machine's best."},
           "auto, sse2, avx2, avx512 or neon",
           set_instruction_set,
           get_instruction_set},
    Option{{"index_base",
            "The number of the first point, in returned indices and in ranges: 0 "
            "(the default) or 1."},
           "0 or 1",
           [](kr_options& o, std::string_view value) { return set_number(o.index_base, value, 1); },
           [](const kr_options& o) { return cat(o.index_base); }},
    Option{{"offset_i",
            "What IndexI() adds to its count, where the inputs over i are a slice of longer ones. "
            "The default is 0."},
           "a whole number from 0 to 2^61",
           [](kr_options& o, std::string_view value) {
             return set_number(o.offset_i, value, int64_t{1} << 61);
           },
           [](const kr_options& o) { return cat(o.offset_i); }},
    Option{{"offset_j", "The same for IndexJ()."},
           "a whole number from 0 to 2^61",
           [](kr_options& o, std::string_view value) {
             return set_number(o.offset_j, value, int64_t{1} << 61);
           },
           [](const kr_options& o) { return cat(o.offset_j); }},
    Option{{"devices",
            "Where to compute: cpu or cuda:N, between commas. Empty (the default) means "
            "the setting devices, or else where the data is. Several devices share the rows of a "
            "call."},
           kDeviceListForm,
           [](kr_options& o, std::string_view value) {
             return set_list(o.devices, value, parse_device, Repeats::Refuse);
           },
           [](const kr_options& o) { return get_list(o.devices, device_name); }},
    Option{{"stream",
            "The CUDA streams whose work comes before the call's, as decimal handles between "
            "commas, at most one for each device. 0, 1 (legacy) and 2 (per thread) stand for that "
            "stream of every other device. Empty (the default) means the legacy stream."},
           "a list of stream handles, in decimal",
           [](kr_options& o, std::string_view value) {
             return set_list(o.streams, value, parse_number<uintptr_t>, Repeats::Drop);
           },
           [](const kr_options& o) { return get_list(o.streams, std::identity()); }},
    Option{{"blocking",
            "true (the default) returns with the outputs complete. With false, a reduction on the "
            "data of one GPU is left in the stream, and can be captured in a CUDA graph. auto does "
            "that where it can, and otherwise waits."},
           "true, false, 1, 0 or auto",
           set_blocking,
           get_blocking},
    Option{{"memory_budget",
            "The most working memory that a call may take on each device, in bytes. 0 (the "
            "default) means the setting memory_budget, or else no bound on the CPU and most of "
            "what is free on a GPU."},
           "a whole number of bytes, 0 or more",
           [](kr_options& o, std::string_view value) { return set_number(o.memory_budget, value); },
           [](const kr_options& o) { return cat(o.memory_budget); }},
    Option{{"prune",
            "true (the default) skips pairs that cannot change the result, where a sample says "
            "that it pays. always does so wherever the formula allows."},
           "true, false, 1, 0 or always",
           set_prune,
           get_prune},
    Option{{"tolerance",
            "Lets pruning add to each sum an error of at most this times the sum of the magnitudes "
            "of its terms. 0 (the default) skips only what is exactly 0 or below rounding."},
           "a finite number, 0 or more",
           [](kr_options& o, std::string_view value) { return set_number(o.tolerance, value); },
           [](const kr_options& o) { return cat(o.tolerance); }},
    Option{{"accuracy",
            "Lets the far field do a sum in linear time, with at most this relative error in the "
            "2-norm over the rows of each component. 0 (the default) means exact."},
           "a finite number, 0 or more",
           [](kr_options& o, std::string_view value) { return set_number(o.accuracy, value); },
           [](const kr_options& o) { return cat(o.accuracy); }},
    Option{{"solve_tolerance",
            "The residual that a solver aims for, relative to each right-hand side. auto (the "
            "default) depends on the solver and the dtype."},
           "auto, or a finite number, 0 or more",
           [](kr_options& o, std::string_view value) {
             return set_number_or_auto(o.solver.tolerance, value);
           },
           [](const kr_options& o) { return get_number_or_auto(o.solver.tolerance); }},
    Option{{"max_iterations",
            "The most iterations of conjugate gradients for one system. auto (the default) leaves "
            "it to the solver."},
           "auto, or a whole number, 0 or more",
           [](kr_options& o, std::string_view value) {
             return set_number_or_auto(o.solver.max_iterations, value);
           },
           [](const kr_options& o) { return get_number_or_auto(o.solver.max_iterations); }},
    Option{{"method",
            "cholesky stores the matrix and factorises it, cg never stores it, and vecchia "
            "also works from nearest neighbours. auto (the "
            "default) chooses by size and memory."},
           "auto, cholesky, cg or vecchia",
           [](kr_options& o, std::string_view value) {
             return set_choice(o.solver.method, kMethodNames, value);
           },
           [](const kr_options& o) {
             return cat(kMethodNames[static_cast<size_t>(o.solver.method)]);
           }},
    Option{{"preconditioner",
            "pivoted_cholesky picks each point by what is left of the diagonal, nystrom picks them "
            "uniformly, and none turns it off. auto is the default."},
           "auto, pivoted_cholesky, nystrom or none",
           [](kr_options& o, std::string_view value) {
             return set_choice(o.solver.preconditioner, kPreconditionerNames, value);
           },
           [](const kr_options& o) {
             return cat(kPreconditionerNames[static_cast<size_t>(o.solver.preconditioner)]);
           }},
    Option{{"preconditioner_rank",
            "The most points in the preconditioner. auto (the default) adds them while that saves "
            "time."},
           "auto, or a whole number, 0 or more",
           [](kr_options& o, std::string_view value) {
             return set_number_or_auto(o.solver.preconditioner_rank, value);
           },
           [](const kr_options& o) { return get_number_or_auto(o.solver.preconditioner_rank); }},
    Option{
        {"probes",
         "How many random vectors estimate a log-determinant and its gradient; 15 by default, "
         "and fewer in a large fit."},
        "a whole number from 2 to 4096",
        set_probes,
        [](const kr_options& o) { return cat(o.solver.probes.value_or(solve::kDefaultProbes)); }},
    Option{{"seed", "Decides the probes, pivots, centres and samples of solvers; 0 by default."},
           "a whole number, 0 or more",
           [](kr_options& o, std::string_view value) { return set_number(o.solver.seed, value); },
           [](const kr_options& o) { return cat(o.solver.seed); }},
    Option{{"fixed",
            "The parameters that the fit of a Gaussian process leaves as they are, between commas; "
            "noise may be one. Empty by default."},
           "a list of names",
           [](kr_options& o, std::string_view value) {
             return set_list(o.solver.fixed, value, parse_name, Repeats::Drop);
           },
           [](const kr_options& o) { return get_list(o.solver.fixed, std::identity()); }},
    Option{{"fit_iterations",
            "The most steps that the fit of a Gaussian process takes from one start. auto (the "
            "default) leaves it to the solver."},
           "auto, or a whole number, 0 or more",
           [](kr_options& o, std::string_view value) {
             return set_number_or_auto(o.solver.fit_iterations, value);
           },
           [](const kr_options& o) { return get_number_or_auto(o.solver.fit_iterations); }},
    Option{{"standardize",
            "true fits about the mean of each target, and in its own spread. auto (the default) is "
            "true, except for Nystrom regression with all its parameters and targets near 0."},
           "auto, true, false, 1 or 0",
           set_standardize,
           get_standardize},
    Option{{"bounds",
            "The ranges that the fit of a Gaussian process keeps parameters in, such as "
            "scale:0.1:10,noise:0:1. Empty by default."},
           "a list of name:lowest:highest, with no name twice and no lowest above its highest",
           [](kr_options& o, std::string_view value) {
             return set_list(o.solver.bounds, value, parse_bounds, Repeats::Refuse);
           },
           [](const kr_options& o) { return get_list(o.solver.bounds, print_bounds); }},
    Option{
        {"trend",
         "A constant or linear mean for a Gaussian process, whose uncertainty is part of every "
         "variance. none is the default."},
        "none, constant or linear",
        [](kr_options& o, std::string_view value) {
          return set_choice(o.solver.trend, kTrendNames, value);
        },
        [](const kr_options& o) { return cat(kTrendNames[static_cast<size_t>(o.solver.trend)]); }},
    Option{{"include_noise",
            "true adds the noise to the variances, covariances and samples of a Gaussian process. "
            "false is the default."},
           "true, false, 1 or 0",
           [](kr_options& o, std::string_view value) {
             return set_switch(o.solver.include_noise, value);
           },
           [](const kr_options& o) { return cat(o.solver.include_noise ? "true" : "false"); }},
};

const Option& find_option(std::string_view name) {
  for (const Option& option : kOptions) {
    if (name == option.entry.name) return option;
  }
  fail(KR_ERR_OPTION, "there is no option named \"", name, "\"", suggestion(name, option_list()));
}

}  // namespace

std::span<const NamedEntry> option_list() {
  static constexpr auto kEntries = [] {
    std::array<NamedEntry, kOptions.size()> entries{};
    std::ranges::transform(kOptions, entries.begin(), &Option::entry);
    return entries;
  }();
  return kEntries;
}

void set_option(kr_options& options, std::string_view name, std::string_view value) {
  const Option& option = find_option(name);
  if (!option.set(options, value)) {
    fail(KR_ERR_OPTION, "the option ", named(name), " takes ", option.takes, ", not \"", value,
         "\"");
  }
}

std::string get_option(const kr_options& options, std::string_view name) {
  return find_option(name).get(options);
}

}  // namespace kr
