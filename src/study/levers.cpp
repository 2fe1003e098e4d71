#include "study/levers.hpp"

#include <algorithm>
#include <map>

#include "acim/analog/timing.hpp"
#include "acim/base/error.hpp"
#include "acim/config/io.hpp"

namespace acim::study {
namespace {

/// A flag is turned on by either.
enum class Turn { up, down };

struct Lever {
  std::string_view key;
  Turn turn = Turn::up;
};

config::Value turned(const config::Value& value, Turn turn) {
  if (const auto* count = std::get_if<Index>(&value))
    return turn == Turn::up ? *count * 2 : *count / 2;
  if (const auto* amount = std::get_if<double>(&value))
    return turn == Turn::up ? *amount * 2 : *amount / 2;
  return std::holds_alternative<bool>(value) ? config::Value(true) : value;
}

/// Leaves out those that change nothing, and those that the chip refuses.
std::vector<std::string> settings_for(const config::Chip& chip, const std::vector<Lever>& levers) {
  const std::vector<config::Parameter> parameters = config::parameters(chip);
  std::vector<std::string> settings;
  for (const Lever& lever : levers) {
    const auto parameter = std::ranges::find(parameters, lever.key, &config::Parameter::key);
    ensure(parameter != parameters.end(), "a lever names a parameter");
    const config::Value value = turned(parameter->value, lever.turn);
    if (value == parameter->value) continue;
    std::string setting = fmt::format("{}={}", lever.key, config::spell(value));
    try {
      config::with_settings(chip, {setting});
    } catch (const InputError&) {
      continue;
    }
    settings.push_back(std::move(setting));
  }
  return settings;
}

/// By what each saves of the widest firing of the array's heaviest task. The precision stays.
std::vector<std::string> firing_levers(const artifact::Program& program, const perf::Load& load) {
  const artifact::Task& task =
      program.tasks[std::ranges::max(load.shares, {}, &perf::Share::cycles).task];
  Index columns = 1;
  for (const artifact::Region& region : task.regions)
    columns = std::max(columns, program.tensors[region.weights].shape[1]);
  const auto interval_on = [&](const config::Chip& chip) {
    return analog::firing_time(chip.analog_for(program.layers[task.layer].name),
                               static_cast<int>(columns))
        .interval;
  };
  const Cycle now = interval_on(program.chip);
  std::multimap<Cycle, std::string> by_interval;
  for (std::string& setting : settings_for(program.chip, {{"adc.count"},
                                                          {"adc.step_cycles", Turn::down},
                                                          {"adc.sample_cycles", Turn::down},
                                                          {"input.settle_cycles", Turn::down},
                                                          {"input.pulse_cycles", Turn::down},
                                                          {"input.integrate_cycles", Turn::down},
                                                          {"adc.hold"},
                                                          {"adc.overlap"}})) {
    const Cycle interval = interval_on(config::with_settings(program.chip, {setting}));
    if (interval < now) by_interval.emplace(interval, std::move(setting));
  }
  std::vector<std::string> settings;
  for (auto& entry : by_interval) settings.push_back(std::move(entry.second));
  return settings;
}

bool is_short_of_sram(const result::Result& result) {
  return result.summary.phases || std::ranges::any_of(result.sram, [](const result::SramUse& use) {
           return use.name.starts_with("tile") && 3 * use.bytes > 2 * use.capacity_bytes;
         });
}

/// What may have kept the mapper from sharing a saturated array's work among the others.
std::optional<Lever> replica_lever(const result::Result& result, const result::Layer& layer) {
  const config::Chip& chip = result.chip;
  const Index arrays = Index{chip.analog_tiles()} * chip.analog.array.count;
  if (!chip.mapper.replicate) return Lever{"mapper.replicate"};
  if (chip.mapper.max_replicas == layer.replicas) return Lever{"mapper.max_replicas"};
  const bool has_spare_arrays = 4 * result.summary.arrays.value_or(arrays) <= 3 * arrays;
  if (has_spare_arrays && is_short_of_sram(result)) return Lever{"sram.bytes"};
  return std::nullopt;
}

}  // namespace

std::vector<std::string> levers_on(const artifact::Program& program, const perf::Load& load) {
  using enum perf::Resource;
  const config::Chip& chip = program.chip;
  switch (load.resource) {
    case array: return firing_levers(program, load);
    case simd:
      if (load.place != "host") return settings_for(chip, {{"simd.lanes"}});
      return settings_for(chip, {{"host.operations_per_s"},
                                 {"host.link_bytes_per_s"},
                                 {"host.link_latency_s", Turn::down}});
    case sequencer_reads:
    case simd_reads:
    case simd_writes:
    case dma_writes: return settings_for(chip, {{"sram.word_bytes"}});
    case dma_reads: return settings_for(chip, {{"sram.word_bytes"}, {"noc.packet_bytes"}});
    case banks: return settings_for(chip, {{"sram.banks"}, {"sram.word_bytes"}});
    case injection:
    case ejection:
    case link: return settings_for(chip, {{"noc.flit_bytes"}});
    case chip_link: return settings_for(chip, {{"system.link_bytes_per_s"}});
    case host_link_in:
    case host_link_out: return settings_for(chip, {{"host.link_bytes_per_s"}});
    case dram: return settings_for(chip, {{"dram.bytes_per_s"}});
    case systolic: return settings_for(chip, {{"digital.output_lanes"}, {"sram.word_bytes"}});
    case controller: return settings_for(chip, {{"controller.queue_commands"}});
  }
  return {};
}

std::vector<std::string> levers_on(const config::Chip& chip, Wait wait) {
  switch (wait) {
    case Wait::commands:
      return settings_for(chip,
                          {{"controller.queue_commands"}, {"adc.latency_cycles", Turn::down}});
    case Wait::operands: return settings_for(chip, {{"dma.tags"}, {"sram.word_bytes"}});
    case Wait::drain: return settings_for(chip, {{"digital.output_lanes"}, {"sram.word_bytes"}});
    case Wait::tags: return settings_for(chip, {{"dma.tags"}});
    case Wait::slots: return settings_for(chip, {{"host.ring_samples"}});
    default: return settings_for(chip, {{"dma.tags"}, {"host.link_latency_s", Turn::down}});
  }
}

std::optional<std::string> mapping_lever(const result::Result& result,
                                         const artifact::Program& program, const Busy& busiest,
                                         bool is_saturated) {
  using enum perf::Resource;
  const config::Chip& chip = program.chip;
  const perf::Resource resource = busiest.load.resource;
  const std::optional<int> layer = heaviest_layer(program, busiest.load);
  std::optional<Lever> lever;
  if (!is_saturated || resource == dram) {
    if (is_short_of_sram(result)) lever = Lever{"sram.bytes"};
  } else if (resource == array && layer) {
    lever = replica_lever(result, result.layers[*layer]);
  } else if (resource == systolic) {
    lever = Lever{"digital.columns"};
  } else if (resource == host_link_out &&
             chip.quantiser.output_format == config::OutputFormat::float32) {
    return "quantiser.output_format=uint8";
  }
  if (!lever) return std::nullopt;
  const std::vector<std::string> settings = settings_for(chip, {*lever});
  return settings.empty() ? std::nullopt : std::optional(settings.front());
}

std::vector<std::string> unmodelled_levers(const config::Chip& chip) {
  std::vector<std::string> settings;
  if (chip.costs.power.analog_cap_w) settings.emplace_back("power.analog_cap_w=none");
  if (chip.memory.iommu.mode != config::IommuConfig::Mode::off)
    settings.emplace_back("iommu.mode=off");
  if (chip.controller.firmware != config::ControllerConfig::kBuiltinFirmware)
    settings.emplace_back("controller.firmware=builtin");
  if (chip.stress.delay_cycles) settings.emplace_back("stress.delay_cycles=none");
  return settings;
}

}  // namespace acim::study
