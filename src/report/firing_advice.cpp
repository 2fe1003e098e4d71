#include "report/firing_advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "acim/analog/timing.hpp"
#include "acim/base/error.hpp"
#include "acim/base/text.hpp"

namespace acim::report {
namespace {

using config::AnalogConfig;

/// A change is named if it saves this share of what the best one does.
constexpr double kWorthNaming = 1.0 / 3;

void halve(auto& value, int least) { value = value / 2 > least ? value / 2 : least; }

/// Turns a parameter by a factor of two, or as far as its range allows, so that savings compare.
struct Lever {
  std::string_view verb;
  std::string_view key;
  void (*turn)(AnalogConfig&);
};

constexpr auto kLevers = std::to_array<Lever>({
    {"lower", "input.settle_cycles", [](AnalogConfig& c) { halve(c.input.settle_cycles, 1); }},
    {"lower", "input.pulse_cycles", [](AnalogConfig& c) { halve(c.input.pulse_cycles, 1); }},
    {"lower", "input.integrate_cycles",
     [](AnalogConfig& c) { halve(c.input.integrate_cycles, 0); }},
    {"lower", "input.bits_per_phase", [](AnalogConfig& c) { halve(c.input.bits_per_phase, 1); }},
    {"lower", "adc.sample_cycles", [](AnalogConfig& c) { halve(c.adc.sample_cycles, 0); }},
    {"lower", "adc.step_cycles", [](AnalogConfig& c) { halve(c.adc.step_cycles, 1); }},
    {"lower", "adc.bits", [](AnalogConfig& c) { halve(c.adc.bits, 1); }},
    {"raise", "adc.count", [](AnalogConfig& c) { c.adc.count *= 2; }},
    {"raise", "input.bits_per_phase",
     [](AnalogConfig& c) {
       c.input.bits_per_phase = std::min({2 * c.input.bits_per_phase, c.input.bits, 8});
     }},
    {"turn on", "adc.hold", [](AnalogConfig& c) { c.adc.hold = true; }},
    {"turn on", "adc.overlap", [](AnalogConfig& c) { c.adc.overlap = true; }},
});

int columns_converted(const AnalogConfig& analog, Index conversions) {
  const int references = analog.weights.reference_columns();
  const Index each = analog::firing_time(analog, 1).conversions / (1 + references);
  return static_cast<int>(std::max<Index>(1, conversions / each - references));
}

bool is_consistent(const AnalogConfig& analog) {
  try {
    analog.check();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

struct Saving {
  const Lever* lever = nullptr;
  double cycles = 0;
};

/// The largest first.
std::vector<Saving> list_savings(const AnalogConfig& analog, int columns) {
  const Cycle now = analog::firing_time(analog, columns).interval;
  std::vector<Saving> savings;
  for (const Lever& lever : kLevers) {
    AnalogConfig turned = analog;
    lever.turn(turned);
    const Cycle saved = now - analog::firing_time(turned, columns).interval;
    if (saved > 0 && is_consistent(turned)) savings.push_back({&lever, static_cast<double>(saved)});
  }
  std::ranges::stable_sort(savings, std::greater(), &Saving::cycles);
  return savings;
}

}  // namespace

std::string shorten_firing(const AnalogConfig& analog, Index conversions) {
  const std::vector<Saving> savings = list_savings(analog, columns_converted(analog, conversions));
  std::vector<std::string> clauses;
  std::map<std::string_view, std::size_t> clause_of;  // by verb
  for (const Saving& saving : savings) {
    if (saving.cycles < kWorthNaming * savings.front().cycles) break;
    const Lever& lever = *saving.lever;
    const auto [entry, is_first] = clause_of.try_emplace(lever.verb, clauses.size());
    if (is_first) clauses.emplace_back(lever.verb);
    clauses[entry->second] += fmt::format("{} {}", is_first ? "" : " or", lever.key);
  }
  return join(clauses, ", or ");
}

}  // namespace acim::report
