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

// Every setter below answers whether it took the value.

template <class Number>
bool set_number(Number& field, std::string_view value,
                std::type_identity_t<Number> highest = std::numeric_limits<Number>::max()) {
  const auto number = parse_number<Number>(value);
  if (!number || !(*number >= 0 && *number <= highest)) return false;
  field = *number;
  return true;
}

bool set_prune(Options& options, std::string_view value) {
  const bool on = value == "true" || value == "1";
  if (!on && value != "false" && value != "0") return false;
  options.prune = on;
  return true;
}

bool set_instruction_set(Options& options, std::string_view value) {
  const auto at = static_cast<size_t>(std::ranges::find(kIsaNames, value) - kIsaNames.begin());
  if (at == kIsaNames.size() && value != "auto") return false;
  options.instruction_set = value == "auto" ? std::nullopt : std::optional(static_cast<Isa>(at));
  return true;
}

std::string get_instruction_set(const Options& options) {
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
  bool (*set)(Options&, std::string_view);
  std::string (*get)(const Options&);
};

constexpr std::array kOptions = {
    Option{{"threads",
            "The most threads that a call uses. 0 (the default) leaves it to the "
            "setting of the same name."},
           "a whole number, 0 or more",
           [](Options& o, std::string_view value) { return set_number(o.threads, value); },
           [](const Options& o) { return cat(o.threads); }},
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
           [](Options& o, std::string_view value) { return set_number(o.index_base, value, 1); },
           [](const Options& o) { return cat(o.index_base); }},
    Option{{"devices",
            "Where to compute: cpu or cuda:N, between commas. Empty (the default) means "
            "the setting devices, or else where the data is. Several devices share the rows of a "
            "call."},
           kDeviceListForm,
           [](Options& o, std::string_view value) {
             return set_list(o.devices, value, parse_device, Repeats::Refuse);
           },
           [](const Options& o) { return get_list(o.devices, device_name); }},
    Option{{"stream",
            "The CUDA streams whose work comes before the call's, as decimal handles between "
            "commas, at most one for each device. 0, 1 (legacy) and 2 (per thread) stand for that "
            "stream of every other device. Empty (the default) means the legacy stream."},
           "a list of stream handles, in decimal",
           [](Options& o, std::string_view value) {
             return set_list(o.streams, value, parse_number<uintptr_t>, Repeats::Drop);
           },
           [](const Options& o) { return get_list(o.streams, std::identity()); }},
    Option{{"memory_budget",
            "The most working memory that a call may take on each device, in bytes. 0 (the "
            "default) means the setting memory_budget, or else no bound on the CPU and most of "
            "what is free on a GPU."},
           "a whole number of bytes, 0 or more",
           [](Options& o, std::string_view value) { return set_number(o.memory_budget, value); },
           [](const Options& o) { return cat(o.memory_budget); }},
    Option{{"prune",
            "true (the default) permits skipping pairs that cannot change the result. "
            "This release evaluates every pair."},
           "true, false, 1 or 0",
           set_prune,
           [](const Options& o) { return cat(o.prune ? "true" : "false"); }},
    Option{{"tolerance",
            "The error that skipping pairs is permitted to cause; 0 by default. This "
            "release evaluates every pair."},
           "a finite number, 0 or more",
           [](Options& o, std::string_view value) { return set_number(o.tolerance, value); },
           [](const Options& o) { return cat(o.tolerance); }},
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

void set_option(Options& options, std::string_view name, std::string_view value) {
  const Option& option = find_option(name);
  if (!option.set(options, value)) {
    fail(KR_ERR_OPTION, "the option ", name, " takes ", option.takes, ", not \"", value, "\"");
  }
}

std::string get_option(const Options& options, std::string_view name) {
  return find_option(name).get(options);
}

}  // namespace kr
