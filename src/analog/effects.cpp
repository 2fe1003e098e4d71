#include "acim/analog/effects.hpp"

#include <algorithm>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "analog/cell_model.hpp"
#include "analog/compensation.hpp"

namespace acim::analog {
namespace {

using Config = config::AnalogConfig;

struct Switch {
  Effect effect;
  void (*turn_off)(Config&);
  /// Whether the device has the effect; if so, it is active when turning it off changes a setting.
  bool (*possible)(const CellModel&) = [](const CellModel&) { return true; };
};

void no_programming_error(Config& config) {
  config.device.programming_error = false;
  config.device.programming_alpha.reset();
  config.write.tolerance.reset();
  config.write.max_attempts = config::WriteConfig{}.max_attempts;
}

void no_read_noise(Config& config) {
  config.device.read_noise = false;
  config.device.read_alpha.reset();
  config.device.read_noise_mode = config::DeviceConfig{}.read_noise_mode;
}

void no_dac_error(Config& config) {
  config.input.gain_sigma = 0;
  config.input.inl_lsb = 0;
  config.input.noise_lsb = 0;
}

void no_adc_nonlinearity(Config& config) {
  config.adc.inl_lsb = 0;
  config.adc.dnl_lsb = 0;
  config.adc.capacitor_sigma = 0;
  config.adc.amplifier_gain_db.reset();
}

constexpr Switch kSwitches[] = {
    {{"programming_error", "Cells miss their targets", true},
     no_programming_error,
     [](const CellModel& m) { return m.has_programming_error || m.device->shift_us; }},
    {{"read_noise", "Cells fluctuate in each read, or from epoch to epoch", true},
     no_read_noise,
     [](const CellModel& m) { return m.noisy(); }},
    {{"ageing", "Cells drift and relax after programming", true},
     [](Config& c) { c.device.age_s.reset(); },
     [](const CellModel& m) { return m.aged(); }},
    {{"temperature", "Cells are read at another temperature"},
     [](Config& c) { c.device.temperature_k.reset(); },
     [](const CellModel& m) { return m.conditions.temperature_k != m.device->temperature_k; }},
    {{"nonlinear_cells", "Current is not proportional to voltage"},
     [](Config& c) { c.device.nonlinear = false; }},
    {{"stuck_cells", "Cells are stuck at either end of their range"},
     [](Config& c) { c.faults.stuck_off = c.faults.stuck_on = 0; }},
    {{"dead_lines", "Rows and columns carry no current"},
     [](Config& c) { c.faults.dead_rows = c.faults.dead_columns = 0; }},
    {{"read_disturb", "Reads push cells towards g_max"},
     [](Config& c) {
       c.faults.disturb_per_read = 0;
       c.faults.reads = 0;
     }},
    {{"wires", "Rows, columns, drivers and sense circuits have resistance", true},
     [](Config& c) { c.wires = {}; }},
    {{"dac_error", "Row drivers have gain errors, uneven levels and noise"}, no_dac_error},
    {{"settling", "Rows are sampled before they settle"},
     [](Config& c) { c.input.time_constant_cycles.reset(); }},
    {{"row_coupling", "Rows pull on their neighbours"}, [](Config& c) { c.input.coupling = 0; }},
    {{"adc_rounding", "Sums are rounded to codes", true},
     [](Config& c) { c.adc.rounding = false; }},
    {{"adc_clipping", "Sums beyond the range saturate", true},
     [](Config& c) {
       c.adc.clipping = false;
       c.adc.retries = 0;
     }},
    {{"adc_offset", "Each converter has its own offset"}, [](Config& c) { c.adc.offset_lsb = 0; }},
    {{"adc_gain", "Each converter has its own gain"}, [](Config& c) { c.adc.gain_sigma = 0; }},
    {{"adc_nonlinearity", "Each converter has uneven codes"}, no_adc_nonlinearity},
    {{"adc_noise", "Converters add noise"}, [](Config& c) { c.adc.noise_lsb = 0; }},
};

const Switch& find_switch(std::string_view name) {
  std::vector<std::string> known;
  for (const Switch& each : kSwitches) {
    if (each.effect.name == name) return each;
    known.emplace_back(each.effect.name);
  }
  fail<InputError>("there is no effect '{}'; use one of {}", name, join(known));
}

/// Whether cells could differ from when they were fresh. A sweep over age may well start at zero.
bool can_drift(const Config& config, const Device& device) {
  return device.valid_ages_s.back().most > device.valid_ages_s.front().least ||
         device.at_temperature_us || config.faults.reads > 0;
}

bool shapes_values(const Config& config, std::string_view key) {
  if (key == "device.read_voltage_v") return config.device.nonlinear;
  if (key == "input.settle_cycles" || key == "input.pulse_cycles")
    return config.input.time_constant_cycles.has_value();
  if (key.starts_with("write.")) return key == "write.tolerance" || key == "write.max_attempts";
  if (key.starts_with("array.")) return key == "array.spare_columns";
  if (key.ends_with("_cycles")) return key == "input.time_constant_cycles";
  return key != "adc.count" && key != "adc.hold" && key != "adc.overlap";
}

}  // namespace

void check(const Config& config) {
  config.check();
  const auto model = CellModel::of(config.device, config.weights);
  const Device& device = *model->device;
  require(!config.write.tolerance || device.sigma_us,
          "write.tolerance has no effect: {} has no programming error; unset it", device.name);
  if (config.compensation.drift == config::CompensationConfig::Drift::none) return;
  require(can_drift(config, device),
          "compensation.drift has no effect: {} does not drift; set it to none, or choose another "
          "device.model",
          device.name);
  within("the last measurement under compensation.interval_s",
         [&] { conditions_of(device, when_last_measured(config).device); });
}

std::optional<double> floor_in_ranges(const Config& config) {
  if (subtracts_in_analog(config.weights) || config.adc.range) return std::nullopt;
  return CellModel::of(config.device, config.weights)->floor_levels;
}

void check_floor(double calibrated, const Config& config) {
  require(floor_in_ranges(config).value_or(calibrated) == calibrated,
          "its ADC ranges were calibrated for another ratio of g_min to g_max than {} has now; "
          "compile the model again, or give --calib C.npy",
          config.device.model);
}

void check_ranges(const Config& calibrated, const Config& config) {
  if (config.device == calibrated.device || !floor_in_ranges(config)) return;
  const auto before = CellModel::of(calibrated.device, calibrated.weights);
  const auto after = CellModel::of(config.device, config.weights);
  require(
      before->floor_levels == after->floor_levels,
      "its ADC ranges were calibrated for cells of {} to {} uS and do not fit {} to {} uS, since "
      "only weights.subtraction=analog keeps g_min out of the sums; give each device a run of "
      "its own, with --set and --calib C.npy",
      before->conditions.g_min_us, before->conditions.g_max_us, after->conditions.g_min_us,
      after->conditions.g_max_us);
}

std::vector<config::Parameter> value_changes(const Config& config, const Config& other) {
  const std::vector<config::Parameter> own = config::parameters(config);
  const std::vector<config::Parameter> others = config::parameters(other);
  std::vector<config::Parameter> changes;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i].value != others[i].value && shapes_values(config, own[i].key))
      changes.push_back(own[i]);
  }
  return changes;
}

bool solves_each_phase(const Config& config) {
  return config.device.read_noise_mode == config::DeviceConfig::ReadNoiseMode::per_cell ||
         config.wires.circuit != config::WiresConfig::Circuit::driven_rows;
}

std::vector<Effect> active_effects(const Config& config) {
  const auto model = CellModel::of(config.device, config.weights);
  std::vector<Effect> effects;
  for (const Switch& each : kSwitches) {
    Config off = config;
    each.turn_off(off);
    if (off != config && each.possible(*model)) effects.push_back(each.effect);
  }
  return effects;
}

Config without(Config config, std::string_view effect) {
  find_switch(effect).turn_off(config);
  if (!can_drift(config, *find_device(config.device.model))) {
    config.compensation.drift = config::CompensationConfig::Drift::none;
    config.compensation.interval_s.reset();
  }
  return config;
}

Config with_only(Config config, std::string_view effect) {
  const Switch& kept = find_switch(effect);
  for (const Switch& each : kSwitches) {
    if (&each != &kept) config = without(config, each.effect.name);
  }
  return config;
}

}  // namespace acim::analog
