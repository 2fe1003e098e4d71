#include "acim/analog/timing.hpp"

#include <algorithm>

#include "acim/base/error.hpp"
#include "analog/encoding.hpp"

namespace acim::analog {
namespace {

using Model = config::AdcConfig::Model;

/// Leaves room in a Cycle for the firings of an array to be added up, a million times over.
constexpr Cycle kMostFiringCycles = 1'000'000'000'000;

/// Steps before a converter can take another sample.
Cycle conversion_steps(const config::AnalogConfig& config) {
  const Cycle codes = Cycle{1} << config.adc.bits;
  switch (config.adc.model) {
    case Model::sar:
    case Model::cyclic: return config.adc.bits;
    case Model::ramp: return codes;
    case Model::oscillator:  // It counts while a pulse lasts, and then has only to be read.
      return is_pulsed(config.input) ? 1 : codes;
    default: return 1;
  }
}

/// Driving `phases` phases that are added in analog.
Cycle drive_cycles(const config::InputConfig& input, int phases) {
  const Cycle longest_pulse = (Cycle{1} << input.bits_per_phase) - 1;
  const Cycle each =
      input.settle_cycles + (is_pulsed(input) ? longest_pulse * input.pulse_cycles : 0);
  Cycle cycles = phases * each;
  for (int phase = 0; phase < phases; ++phase) {
    cycles += Cycle{input.integrate_cycles} << (phase * input.bits_per_phase);
  }
  return cycles;
}

}  // namespace

FiringTime firing_time(const config::AnalogConfig& config, int columns) {
  const config::InputConfig& input = config.input;
  const config::AdcConfig& adc = config.adc;
  const Index sums =
      Index{columns + config.weights.reference_columns()} * config.weights.sums_per_weight();
  const auto rounds = static_cast<int>(ceil_div(sums, adc.count));

  FiringTime time;
  time.drives = adc.hold ? 1 : rounds;
  time.round_cycles = adc.sample_cycles + conversion_steps(config) * adc.step_cycles;
  const Cycle converting = rounds * time.round_cycles;
  Cycle sampled = 0;  // when the converters took over the latest sums
  for (int pass = 0; pass < input.passes(); ++pass) {
    for (int left = input.phases_per_pass(); left > 0; left -= input.phases_per_conversion) {
      const int phases = std::min(left, input.phases_per_conversion);
      const Cycle driving = time.drives * drive_cycles(input, phases);
      time.phases += time.drives * phases;
      time.rounds += rounds;
      time.conversions += sums;
      time.drive_cycles += driving;
      time.interval += adc.overlap ? std::max(driving, converting) : driving + converting;
      sampled = std::max((adc.overlap ? sampled : time.latency) + driving, time.latency);
      time.latency = sampled + converting;
      require(time.latency <= kMostFiringCycles,
              "a firing of {} columns would take more than the limit of {} cycles; raise "
              "adc.count, or lower adc.bits, adc.step_cycles or the input.*_cycles",
              columns, kMostFiringCycles);
    }
  }
  time.retry_cycles = time.round_cycles + (adc.hold ? 0 : ceil_div(time.drive_cycles, time.rounds));
  const Cycle later_stages = adc.model == Model::pipeline ? adc.bits - 1 : 0;
  time.interval = std::max<Cycle>(time.interval, 2);
  time.latency =
      std::max(time.latency, time.interval) + later_stages * adc.step_cycles + adc.latency_cycles;
  return time;
}

std::string_view value_dependent_timing(const config::AnalogConfig& config) {
  return config.adc.retries > 0 ? "adc.retries" : "";
}

}  // namespace acim::analog
