#include "acim/base/error.hpp"
#include "acim/config/analog.hpp"

namespace acim::config {
namespace {

/// Refuses a setting that is `given` when what it `needs` does not hold.
void needs(std::string_view setting, bool given, bool holds, std::string_view condition) {
  require(!given || holds, "{} has no effect without {}; set that too, or leave {} as it was",
          setting, condition, setting);
}

void check_weights(const WeightsConfig& weights) {
  using enum WeightsConfig::Subtraction;
  require(weights.cell_bits.value_or(1) <= weights.stored_bits(),
          "weights.cell_bits is {}, but cells hold only {} bits of a weight; lower it or unset it",
          weights.cell_bits.value_or(1), weights.stored_bits());
  require(weights.paired() || weights.subtraction != analog,
          "weights.encoding=offset has no second cell to subtract in analog; set "
          "weights.subtraction to digital or reference_column");
  require(!weights.paired() || weights.subtraction != reference_column,
          "weights.subtraction=reference_column needs weights.encoding=offset");
  needs("weights.combine_slices", weights.combine_slices,
        weights.slices() > 1 && weights.subtraction == analog,
        "weights.cell_bits and weights.subtraction=analog");
  needs("weights.empty_cells", weights.empty_cells != WeightsConfig{}.empty_cells, weights.paired(),
        "a paired weights.encoding (an offset cell must always be programmed)");
}

void check_input(const InputConfig& input) {
  const bool pulsed = input.modulation == InputConfig::Modulation::pulse_width;
  require(input.bits_per_phase <= input.bits,
          "input.bits_per_phase is {}, but input.bits is only {}; lower it", input.bits_per_phase,
          input.bits);
  require(input.phases_per_conversion <= input.phases_per_pass(),
          "input.phases_per_conversion is {}, but an input has only {} phases; lower it",
          input.phases_per_conversion, input.phases_per_pass());
  needs("input.pulse_cycles", input.pulse_cycles != InputConfig{}.pulse_cycles, pulsed,
        "input.modulation=pulse_width");
  needs("input.inl_lsb", input.inl_lsb > 0, input.bits_per_phase > 1,
        "input.bits_per_phase above 1");
}

void check_adc(const AdcConfig& adc) {
  using enum AdcConfig::Model;
  const AdcConfig usual;
  const bool staged = adc.model == pipeline || adc.model == cyclic;
  needs("adc.range_percentile", adc.range_percentile != usual.range_percentile,
        adc.range_method == AdcConfig::RangeMethod::percentile, "adc.range_method=percentile");
  require(!adc.range || adc.range_method == usual.range_method,
          "adc.range_method has no effect when adc.range fixes the range; set only one");
  needs("adc.retries", adc.retries > 0, adc.clipping, "adc.clipping=true");
  needs("adc.overlap", adc.overlap, adc.hold, "adc.hold=true");

  needs("adc.capacitor_sigma", adc.capacitor_sigma > 0,
        staged || adc.model == sar || adc.model == ramp, "adc.model=sar, ramp, pipeline or cyclic");
  needs("adc.amplifier_gain_db", adc.amplifier_gain_db.has_value(), staged,
        "adc.model=pipeline or cyclic");
}

void check_device(const AnalogConfig& config) {
  const DeviceConfig& device = config.device;
  const FaultsConfig& faults = config.faults;
  needs("device.programming_alpha", device.programming_alpha.has_value(), device.programming_error,
        "device.programming_error=true");
  needs("device.read_alpha", device.read_alpha.has_value(), device.read_noise,
        "device.read_noise=true");
  needs("device.read_noise_mode", device.read_noise_mode != DeviceConfig{}.read_noise_mode,
        device.read_noise, "device.read_noise=true");
  require(faults.stuck_off + faults.stuck_on <= 1,
          "faults.stuck_off and faults.stuck_on add up to more than 1; lower them");
  needs("faults.disturb_per_read", faults.disturb_per_read > 0, faults.reads > 0, "faults.reads");
  needs("faults.reads", faults.reads > 0, faults.disturb_per_read > 0, "faults.disturb_per_read");
  needs("write.tolerance", config.write.tolerance.has_value(), device.programming_error,
        "device.programming_error=true");
  needs("write.max_attempts", config.write.max_attempts != WriteConfig{}.max_attempts,
        config.write.tolerance.has_value(), "write.tolerance");
}

void check_wires(const AnalogConfig& config) {
  using enum WiresConfig::Circuit;
  const WiresConfig& wires = config.wires;
  const InputConfig& input = config.input;
  constexpr std::string_view kResistance = "a resistance such as wires.column_ohm";
  needs("wires.circuit", wires.circuit != driven_rows, wires.resistive(), kResistance);
  needs("wires.interleaved", wires.interleaved, wires.resistive(), kResistance);
  require(!wires.interleaved || (config.weights.subtraction == WeightsConfig::Subtraction::analog &&
                                 wires.circuit != gated_source_lines),
          "wires.interleaved needs weights.subtraction=analog, and driven or gated rows");
  require(!wires.resistive() || !config.device.nonlinear,
          "wires are solved for linear cells only; unset device.nonlinear or the resistances");
  if (wires.circuit == driven_rows) return;
  require(input.modulation == InputConfig::Modulation::amplitude,
          "gated cells are solved for steady inputs only; set input.modulation=amplitude");
  const bool exact_drive =
      !input.time_constant_cycles && input.gain_sigma + input.noise_lsb + input.coupling == 0;
  require(wires.circuit != gated_source_lines || (input.bits_per_phase == 1 && exact_drive),
          "with wires.circuit=gated_source_lines an input is only a switch; set "
          "input.bits_per_phase=1 and no input errors");
}

void check_compensation(const AnalogConfig& config) {
  const CompensationConfig& compensation = config.compensation;
  needs("compensation.zero_point", !compensation.zero_point,
        config.input.sign == InputConfig::Sign::offset, "input.sign=offset");
  needs("compensation.interval_s", compensation.interval_s.has_value(),
        compensation.drift != CompensationConfig::Drift::none, "compensation.drift");
  needs("compensation.probes", compensation.probes != CompensationConfig{}.probes,
        compensation.columns, "compensation.columns=true");
}

}  // namespace

void AnalogConfig::check() const {
  check_weights(weights);
  check_input(input);
  check_adc(adc);
  check_device(*this);
  check_wires(*this);
  check_compensation(*this);
}

}  // namespace acim::config
