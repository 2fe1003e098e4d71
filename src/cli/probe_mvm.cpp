#include <algorithm>
#include <cmath>

#include "acim/analog/characterise.hpp"
#include "acim/analog/effects.hpp"
#include "acim/analog/netlist_file.hpp"
#include "acim/cli/common.hpp"

namespace acim::cli {
namespace {

using Findings = std::vector<Finding>;

Findings each_effect_alone(const config::AnalogConfig& config,
                           const analog::MvmExperiment& experiment) {
  const std::vector<analog::Effect> effects = analog::active_effects(config);
  Findings findings;
  for (const analog::Effect& effect : effects) {
    config::AnalogConfig alone = config;
    for (const analog::Effect& other : effects) {
      if (other.name != effect.name) alone = analog::without(alone, other.name);
    }
    findings.push_back({std::string(effect.name),
                        Findings{{"nrmse_alone", analog::characterise(alone, experiment).nrmse},
                                 {"validated", effect.validated}}});
  }
  return findings;
}

Findings describe(const analog::ProgrammingCost& cost) {
  return {{"cells", cost.cells},
          {"pulses", cost.pulses},
          {"time_s", cost.time_s},
          {"energy_j", cost.energy_j}};
}

Findings describe(const analog::Health& health) {
  return {{"stuck_off_cells", health.stuck_off_cells},
          {"stuck_on_cells", health.stuck_on_cells},
          {"dead_rows", health.dead_rows},
          {"dead_columns", health.dead_columns},
          {"remapped_columns", health.remapped_columns},
          {"unverified_cells", health.unverified_cells}};
}

Findings describe(const analog::FiringTime& time) {
  return {{"phases", Index{time.phases}},
          {"rounds", Index{time.rounds}},
          {"conversions", time.conversions},
          {"interval_cycles", time.interval},
          {"latency_cycles", time.latency}};
}

Findings measure(const config::AnalogConfig& config, const analog::MvmExperiment& experiment) {
  const analog::MvmFindings found = analog::characterise(config, experiment);
  Findings findings = {{"rows", Index{experiment.rows}},
                       {"columns", Index{experiment.columns}},
                       {"nrmse", found.nrmse}};
  if (found.nrmse_standard_error)
    findings.push_back({"nrmse_standard_error", *found.nrmse_standard_error});
  if (found.nrmse > 0) findings.push_back({"snr_db", -20 * std::log10(found.nrmse)});
  findings.insert(findings.end(), {{"gain", found.gain},
                                   {"adc_range", found.adc_range},
                                   {"adc_range_used", found.activity.range_used},
                                   {"saturations", found.activity.saturations},
                                   {"retry_rounds", found.activity.retry_rounds},
                                   {"firing", describe(found.firing)},
                                   {"programming", describe(found.cost)},
                                   {"health", describe(found.health)}});
  if (!experiment.instance.ideal)
    findings.push_back({"effects", each_effect_alone(config, experiment)});
  return findings;
}

}  // namespace

Action probe_mvm(Options& options) {
  const analog::MvmExperiment usual;
  const ChipOptions chip(options);
  const auto& rows = options.optional_integer("--rows", 1, 16384,
                                              "Rows of weights; by default all of the array's");
  const auto& columns =
      options.optional_integer("--columns", 1, 16384, "Columns of weights; by default up to 256");
  const Index& vectors =
      options.integer("--vectors", usual.vectors, 1, 4096, "Input vectors in each trial");
  const Index& trials = options.integer("--trials", usual.trials, 1, 10000,
                                        "Arrays, each with new weights and errors");
  const double& weight_std = options.number("--weight-std", usual.weight_std, 0.01, 100,
                                            "Spread of the weights, whose full scale is 1");
  const bool& signed_inputs = options.flag("--signed", "Draw inputs from -1 to 1, not from 0");
  const bool& real =
      options.flag("--real", "Count the rounding of weights and inputs to their bits as error");
  const bool& ideal = options.flag("--ideal", "Remove all analog error");
  const Index& seed = seed_option(options);
  const std::string& spice =
      options.text("--spice", "FILE", "Also write the first phase's circuit for ngspice");
  return [&, chip, usual] {
    const config::AnalogConfig config = chip.load_part(config::is_analog_key).analog;
    const analog::MvmExperiment experiment{
        .rows = static_cast<int>(rows.value_or(config.array.rows)),
        .columns =
            static_cast<int>(columns.value_or(std::min(usual.columns, config.array.columns))),
        .vectors = static_cast<int>(vectors),
        .trials = static_cast<int>(trials),
        .weight_std = weight_std,
        .signed_inputs = signed_inputs,
        .real_weights = real,
        .real_inputs = real,
        .instance = {static_cast<std::uint64_t>(seed), ideal}};
    Findings findings = measure(config, experiment);
    if (!spice.empty()) {
      const analog::Netlist netlist = analog::first_netlist(config, experiment);
      analog::write_netlist(spice, netlist.spice);
      findings.push_back({"spice_currents_A", netlist.currents_a});
    }
    return print_findings(findings);
  };
}

}  // namespace acim::cli
