#include "acim/report/bottleneck.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "acim/base/text.hpp"
#include "acim/report/table.hpp"
#include "report/firing_advice.hpp"

namespace acim::report {
namespace {

using result::Layer;
using result::Result;

/// Below this share of the steady state, a faster block would gain little.
constexpr double kSaturated = 0.8;
/// Above this share of an array's busy time, its waits under the power cap set the pace.
constexpr double kCapped = 0.2;

enum class Unit { array, converters, systolic, output_lanes, simd, sram, controller, link, other };

/// Something that can set the pace, and the counter of the cycles that it was taken.
struct Resource {
  std::string_view counter;  ///< a glob over generic paths
  Unit unit;
  std::string_view subject;  ///< before the place
  std::string_view cure;
};

constexpr auto kResources = std::to_array<Resource>({
    {"*.array.busy_cycles", Unit::array, "The array of", ""},
    {"*.adc.busy_cycles", Unit::converters, "The ADC bank of", ""},
    {"*.systolic.feed_time", Unit::systolic, "The systolic array of", ""},
    {"*.systolic.output_operations", Unit::output_lanes, "The output unit of",
     "raise digital.output_lanes"},
    {"*.simd.busy_cycles", Unit::simd, "The SIMD unit of", "raise simd.lanes"},
    {"host.simd.busy_cycles", Unit::simd, "The processor of the",
     "raise host.operations_per_s or host.link_bytes_per_s, or lower host.link_latency_s"},
    {"*.sram.words_read", Unit::sram, "The SRAM of", "raise sram.banks or sram.word_bytes"},
    {"*.sram.busiest_port_time", Unit::other, "An SRAM port of", "raise sram.word_bytes"},
    {"*.controller.busy_cycles", Unit::controller, "The controller of",
     "raise controller.queue_commands, or lower the controller's cycle costs"},
    {"*.dma.busy_cycles", Unit::other, "The DMA of", "raise sram.word_bytes or noc.packet_bytes"},
    {"*.tensor_dma.busy_cycles", Unit::other, "The tensor DMA of", "raise dma.burst_bytes"},
    {"*.router.flits_east", Unit::link, "The network link going east from", "raise noc.flit_bytes"},
    {"*.router.flits_west", Unit::link, "The network link going west from", "raise noc.flit_bytes"},
    {"*.router.flits_north", Unit::link, "The network link going north from",
     "raise noc.flit_bytes"},
    {"*.router.flits_south", Unit::link, "The network link going south from",
     "raise noc.flit_bytes"},
    {"*.router.flits_local", Unit::link, "The port from the network into", "raise noc.flit_bytes"},
    {"*.interface.flits_sent", Unit::link, "The port into the network from",
     "raise noc.flit_bytes, or send fewer and fuller packets"},
    {"*.to_chip_occupancy", Unit::link, "The link from the", "raise host.link_bytes_per_s"},
    {"*.to_host_occupancy", Unit::link, "The link to the", "raise host.link_bytes_per_s"},
    {"chip.south_link.occupancy", Unit::link, "The link to the next chip from",
     "raise system.link_bytes_per_s"},
    {"chip.north_link.occupancy", Unit::link, "The link to the previous chip from",
     "raise system.link_bytes_per_s"},
    {"dram_channels.occupancy", Unit::link, "The data bus of", "raise dram.bytes_per_s"},
});

struct Load {
  const Resource* resource = nullptr;
  std::string block;
  double cycles = 0;

  std::string node() const { return block.substr(0, block.find('.')); }
  /// The tile, or the array's place in it.
  std::string site() const { return block.substr(0, block.rfind('.')); }
};

Index counter(const Result& result, const std::string& path) {
  const auto found = result.counters.find(path);
  return found == result.counters.end() ? 0 : found->second;
}

double cycles_taken(const Result& result, Unit unit, const std::string& block, Index count) {
  if (unit == Unit::sram) {
    const Index words = count + counter(result, block + ".words_written");
    return static_cast<double>(words) / (result.chip.sram.banks * result.chip.sram.ports);
  }
  if (unit == Unit::output_lanes)
    return static_cast<double>(count) / result.chip.digital.output_lanes;
  // A controller's start-up fills most of the time before the launch.
  if (unit == Unit::controller) count -= result.summary.launch_cycles.value_or(0);
  return static_cast<double>(count);
}

/// Whether a sample's work there is a hard limit on the interval.
bool limits_interval(Unit unit) {
  return unit == Unit::array || unit == Unit::converters || unit == Unit::systolic ||
         unit == Unit::simd || unit == Unit::link;
}

/// An array is also busy while its codes wait for the SIMD unit, which is no work of its own.
Load without_waits(const Result& result, Load load) {
  if (load.resource->unit == Unit::array)
    load.cycles -= static_cast<double>(counter(result, load.site() + ".adc.output_blocked_cycles"));
  return load;
}

struct Busiest {
  Load any;
  Load limiting;  ///< of those that limit the interval
};

Busiest find_busiest(const Result& result) {
  std::map<std::string, const Resource*> resources;
  for (const auto& definition : result.definitions) {
    for (const Resource& resource : kResources) {
      if (matches_glob(resource.counter, definition.first)) resources[definition.first] = &resource;
    }
  }
  Busiest most;
  for (const auto& [path, count] : result.counters) {
    // No load but an SRAM's is above its count, which spares most counters the look-up.
    if (static_cast<double>(count) <= most.limiting.cycles && !path.ends_with("words_read"))
      continue;
    const auto found = resources.find(result::generic_path(path));
    if (found == resources.end()) continue;
    const Unit unit = found->second->unit;
    Load load{found->second, path.substr(0, path.rfind('.'))};
    load.cycles = cycles_taken(result, unit, load.block, count);
    if (load.cycles > most.any.cycles) most.any = load;
    if (!limits_interval(unit)) continue;
    load = without_waits(result, std::move(load));
    if (load.cycles > most.limiting.cycles) most.limiting = load;
  }
  return most;
}

bool is_analog(Unit unit) { return unit == Unit::array || unit == Unit::converters; }
bool is_digital(Unit unit) { return unit == Unit::systolic || unit == Unit::output_lanes; }

/// Of the layers at the load's place, the one with the most work there.
const Layer* main_layer(const Result& result, const Load& load) {
  const Unit unit = load.resource->unit;
  if (unit == Unit::link) return nullptr;  // a link carries other tiles' layers too
  const Layer* heaviest = nullptr;
  std::optional<Cycle> most = 0;
  for (const Layer& layer : result.layers) {
    const auto& places = is_analog(unit) ? layer.arrays : layer.nodes;
    std::optional<Cycle> cycles = is_analog(unit) ? layer.array_cycles : layer.simd_cycles;
    if (is_digital(unit)) cycles = layer.systolic_cycles;
    if (std::ranges::count(places, is_analog(unit) ? load.site() : load.node()) > 0 &&
        cycles > most) {
      heaviest = &layer;
      most = cycles;
    }
  }
  return heaviest;
}

config::AnalogConfig analog_of(const Result& result, const Layer* layer) {
  return layer == nullptr ? result.chip.analog : result.chip.analog_for(layer->name);
}

/// Absent if the engine does not count it.
std::optional<double> fullest_sram(const Result& result) {
  std::optional<Index> most;
  for (const auto& [path, count] : result.counters) {
    if (path.ends_with(".sram.allocated_bytes") && path.starts_with("tile"))
      most = std::max(most.value_or(0), count);
  }
  if (!most) return std::nullopt;
  return static_cast<double>(*most) / static_cast<double>(result.chip.sram.bytes);
}

/// Why the mapper left arrays unused that could have shared a saturated one's work, if it shows.
std::string replica_cure(const Result& result, const Layer* layer) {
  constexpr double kSpare = 0.25;
  constexpr double kCrowded = 2.0 / 3;  // a replica would buffer its input again
  const config::Chip& chip = result.chip;
  const Index arrays = Index{chip.analog_tiles()} * chip.analog.array.count;
  const Index unused = arrays - result.summary.arrays.value_or(arrays);
  if (layer == nullptr || static_cast<double>(unused) < kSpare * static_cast<double>(arrays))
    return "";
  const std::string spare = fmt::format("{} of {} arrays are unused", unused, arrays);
  if (!chip.mapper.replicate) return spare + ", so turn on mapper.replicate";
  if (chip.mapper.max_replicas == layer->replicas) return spare + ", so raise mapper.max_replicas";
  const std::optional<double> full = fullest_sram(result);
  if (full > kCrowded) {
    return fmt::format(
        "{} while a tile's SRAM is {} full, so raise sram.bytes for the mapper to replicate and "
        "pack more",
        spare, percent(full, 0));
  }
  const bool has_steps_to_share =
      layer->firings > result.summary.samples * std::ssize(layer->arrays);
  if (!full && layer->replicas == 1 && has_steps_to_share)
    return spare + " and that layer has no replica, for which sram.bytes may be too small";
  return "";
}

std::string analog_cure(const Result& result, const Load& load, const Layer* layer) {
  if (2 * static_cast<double>(counter(result, load.site() + ".adc.output_blocked_cycles")) >
      load.cycles) {
    return "its codes wait for the SIMD unit, so raise simd.lanes";
  }
  const Index firings = std::max<Index>(1, counter(result, load.site() + ".array.firings"));
  std::string shorter = shorten_firing(analog_of(result, layer),
                                       counter(result, load.site() + ".adc.conversions") / firings);
  std::string replicas = replica_cure(result, layer);
  if (shorter.empty())
    return replicas.empty() ? "its firings can be no shorter, so raise array.count" : replicas;
  return replicas.empty() ? shorter : fmt::format("{}; or {}", replicas, shorter);
}

std::string systolic_cure(const Layer* layer) {
  constexpr double kWellFilled = 0.5;
  if (layer == nullptr || layer->utilisation.value_or(1) >= kWellFilled)
    return "raise digital.tiles, digital.rows or digital.columns";
  return fmt::format(
      "that layer keeps only {} of the cells at work, so try another digital.dataflow, a larger "
      "digital.tile, or more tiles with smaller arrays",
      percent(layer->utilisation));
}

/// The layer that takes most of the DRAM's bytes, if digital tiles do.
std::string dram_cure(const Result& result, const Load& load) {
  const auto heaviest = std::ranges::max_element(result.layers, {}, &Layer::dram_bytes);
  if (heaviest == result.layers.end() || heaviest->dram_bytes.value_or(0) == 0)
    return std::string(load.resource->cure);
  return fmt::format(
      "{}, or have '{}', which does {:.3g} operations for each byte, move less: a narrower "
      "digital.format, or larger blocks with digital.tile and digital.scratchpad_bytes",
      load.resource->cure, heaviest->name,
      2 * static_cast<double>(heaviest->macs) / static_cast<double>(*heaviest->dram_bytes));
}

std::string cure(const Result& result, const Load& load, const Layer* layer) {
  const Unit unit = load.resource->unit;
  if (is_analog(unit)) return analog_cure(result, load, layer);
  if (unit == Unit::systolic) return systolic_cure(layer);
  return load.node().starts_with("dram") ? dram_cure(result, load)
                                         : std::string(load.resource->cure);
}

/// A task has only so many commands out, and gets another when one completes.
std::string command_cure(const Result& result, const Load& load, const Layer* layer) {
  constexpr int kDeepestQueue = 64;
  const config::ControllerConfig& controller = result.chip.controller;
  std::vector<std::string> cures;
  if (controller.firmware != config::ControllerConfig::kBuiltinFirmware)
    cures.emplace_back("have the firmware queue more steps ahead");
  if (controller.queue_commands < kDeepestQueue)
    cures.emplace_back("raise controller.queue_commands");
  const Index firings = counter(result, load.site() + ".array.firings");
  if (static_cast<double>(firings * analog_of(result, layer).adc.latency_cycles) > load.cycles)
    cures.emplace_back("lower adc.latency_cycles");
  if (cures.empty()) cures.emplace_back("lower the controller's cycle costs");
  return "it waits for commands, so " + join(cures, ", or ");
}

/// What the engine at a load that is not saturated waits for most.
std::string stall_cure(const Result& result, const Load& load, const Layer* layer) {
  std::string engine = load.node() + (is_analog(load.resource->unit) ? ".sequencer" : ".simd");
  if (is_digital(load.resource->unit)) engine = load.block;
  const Index starved = counter(result, engine + ".input_starved_cycles");
  const Index blocked = counter(result, engine + ".output_blocked_cycles");
  const Index idle =
      counter(result, engine + ".idle_cycles") - result.summary.launch_cycles.value_or(0);
  if (is_analog(load.resource->unit) && idle > std::max(starved, blocked))
    return command_cure(result, load, layer);
  const Index loading = counter(result, engine + ".load_wait_cycles");
  const Index draining = counter(result, engine + ".drain_wait_cycles");
  if (loading > std::max({draining, starved, blocked})) {
    return "it waits for operands to reach its scratchpad, so raise dma.tags or "
           "digital.scratchpad_bytes, and keep digital.double_buffer on";
  }
  if (draining > std::max(starved, blocked))
    return "it waits for its sums to leave, so raise digital.output_lanes or sram.word_bytes";
  const Index half_the_run = result.summary.run_cycles.value_or(0) / 2;
  if (counter(result, "host.tensor_dma.translation_stall_cycles") > half_the_run)
    return "the host's DMA waits for address translation, so pin the pages or enlarge them";
  if (counter(result, "host.tensor_dma.tag_stall_cycles") > half_the_run)
    return "the host's DMA waits for tags, so raise dma.tags";
  if (blocked > starved)
    return "it waits for room for its results, so raise sram.bytes, or remove barriers";
  const bool ring_can_fill = result.chip.memory.host.ring_samples < result.summary.samples;
  return fmt::format(
      "it waits for its inputs, so raise sram.bytes{}, or shorten the delays of the network and "
      "the host",
      ring_can_fill ? " or host.ring_samples" : "");
}

}  // namespace

result::Pace pace_of(const Result& result) {
  const Busiest most = find_busiest(result);
  const auto samples = static_cast<double>(result.summary.samples);
  return {most.limiting.cycles / samples, most.any.cycles / samples,
          result.chip.memory.host.ring_samples};
}

void name_bottleneck(Result& result) {
  result::Summary& summary = result.summary;
  const Load load = find_busiest(result).any;
  if (load.resource == nullptr) return;
  const Unit unit = load.resource->unit;
  const Layer* layer = main_layer(result, load);
  const double share = load.cycles / static_cast<double>(summary.run_cycles.value_or(1));
  std::string sentence =
      fmt::format("{} {} is the busiest block, in use for {} of the run", load.resource->subject,
                  is_analog(unit) ? load.site() : load.node(), percent(share, 0));
  const double per_sample = load.cycles / static_cast<double>(summary.samples);
  const double steady_share = per_sample / summary.interval_cycles.value_or(per_sample);
  if (summary.interval_cycles) {
    sentence += fmt::format(" and {} of the steady state", percent(std::min(steady_share, 1.0), 0));
  }
  if (layer != nullptr) sentence += fmt::format("; its heaviest layer is '{}'", layer->name);
  const auto capped =
      static_cast<double>(counter(result, load.site() + ".array.power_stall_cycles"));
  if (capped > kCapped * load.cycles) {
    sentence += fmt::format(". It waits for power for {} of the run, so raise power.analog_cap_w",
                            percent(share * capped / load.cycles, 0));
  } else if (result.scenario && result.scenario->latency && share < kSaturated) {
    sentence += ". This load saturates no block";
  } else if (steady_share < kSaturated) {
    sentence += fmt::format(". No block is saturated: {}", stall_cure(result, load, layer));
  } else {
    sentence += fmt::format(". To go faster: {}", cure(result, load, layer));
  }
  summary.bottleneck = sentence + ".";
  summary.bottleneck_block = load.block;
  summary.bottleneck_busy = share;
}

}  // namespace acim::report
