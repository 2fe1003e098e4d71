#include "study/bottleneck.hpp"

#include <algorithm>
#include <array>

#include "acim/base/text.hpp"
#include "acim/report/table.hpp"

namespace acim::study {
namespace {

using perf::Resource;

/// Above this share of an array's busy time, its waits under the power cap set the pace.
constexpr double kCapped = 0.2;

/// The cycles of a counter for each sample; none if the engine does not count it.
std::optional<double> per_sample(const result::Result& result, const std::string& path,
                                 Index less = 0) {
  const auto found = result.counters.find(path);
  if (found == result.counters.end()) return std::nullopt;
  return static_cast<double>(found->second - less) / static_cast<double>(result.summary.samples);
}

/// The resource model knows the traffic on the chip, but only a run shows what values, conflicts,
/// descriptors and firmware add to the time of the others.
double measured_cycles(const result::Result& result, const perf::Load& load) {
  const auto of = [&](const char* counter) { return per_sample(result, load.place + counter); };
  std::optional<double> cycles;
  switch (load.resource) {
    case Resource::array:
      cycles = std::max(of(".array.busy_cycles"), of(".adc.busy_cycles"));
      break;
    case Resource::simd: cycles = of(".simd.busy_cycles"); break;
    case Resource::systolic:
      // Its load includes the waits for DRAM, which are no work of its own.
      cycles = std::max(
          of(".systolic.feed_time").value_or(0),
          of(".systolic.output_operations").value_or(0) / result.chip.digital.output_lanes);
      break;
    case Resource::host_link_in: cycles = of(".link.to_chip_occupancy"); break;
    case Resource::host_link_out: cycles = of(".link.to_host_occupancy"); break;
    case Resource::dram: cycles = per_sample(result, "dram_channels.occupancy"); break;
    case Resource::controller:
      // Its start-up fills most of the time before the launch.
      cycles = per_sample(result, load.place + ".controller.busy_cycles",
                          result.summary.launch_cycles.value_or(0));
      break;
    default: break;
  }
  return cycles.value_or(load.cycles);
}

/// The part of a resource's measured time that no interval can be shorter than.
double least_cycles(const result::Result& result, const perf::Load& load, double measured) {
  const auto of = [&](const char* counter) {
    return per_sample(result, load.place + counter).value_or(0);
  };
  if (load.resource == Resource::controller) return 0;
  if (load.resource != Resource::array) return measured;
  // An array is also busy while its codes wait for the SIMD unit.
  return std::max(measured - of(".adc.output_blocked_cycles"), of(".adc.busy_cycles"));
}

std::string node_of(const perf::Load& load) { return load.place.substr(0, load.place.find('.')); }

struct Naming {
  std::string subject;
  std::string block;  ///< as in the counters
};

/// `place` is "chip_0_to_1".
Naming name_chip_link(const std::string& place) {
  const std::vector<std::string> words = split(place, '_');
  const bool goes_on = std::stoi(words.at(1)) < std::stoi(words.at(3));
  return {fmt::format("The link from chip {} to chip {}", words[1], words[3]),
          fmt::format("chip_{}.{}_link", words[1], goes_on ? "south" : "north")};
}

Naming naming_of(const perf::Load& load) {
  using enum Resource;
  const std::string& place = load.place;
  switch (load.resource) {
    case array: return {"The array of " + place, place + ".array"};
    case simd:
      return {place == "host" ? "The processor of the host" : "The SIMD unit of " + place,
              place + ".simd"};
    case sequencer_reads:
    case simd_reads:
    case simd_writes: return {"An SRAM port of " + place, place + ".sram"};
    case dma_reads:
    case dma_writes: return {"The DMA of " + place, place + ".dma"};
    case injection: return {"The port into the network from " + place, place + ".interface"};
    case ejection: return {"The port from the network into " + place, place + ".interface"};
    case link:
      return {fmt::format("The network link going {} from {}", place.substr(place.find('.') + 1),
                          node_of(load)),
              node_of(load) + ".router"};
    case chip_link: return name_chip_link(place);
    case host_link_in: return {"The link from the host", "host.link"};
    case host_link_out: return {"The link to the host", "host.link"};
    case dram: return {"The data bus of dram_channels", "dram_channels"};
    case systolic: return {"The systolic array of " + place, place + ".systolic"};
    case banks: return {"The SRAM of " + place, place + ".sram"};
    case controller: return {"The controller of " + place, place + ".controller"};
  }
  return {};
}

std::string_view wait_text(Wait wait) {
  constexpr std::array<std::string_view, 10> kTexts{
      "",
      ": it waits for commands",
      ": it waits for operands to reach its scratchpad",
      ": it waits for its sums to leave",
      ": it waits for room for its results",
      ": it waits for its inputs",
      ": the host's DMA waits for address translation",
      ": the host's DMA waits for tags",
      ": samples wait for slots in the host's memory",
      ": it waits for power"};
  return kTexts.at(static_cast<std::size_t>(wait));
}

}  // namespace

Bottleneck find_bottleneck(const result::Result& result, std::span<const perf::Load> loads) {
  Bottleneck found;
  for (const perf::Load& load : loads) {
    const double cycles = measured_cycles(result, load);
    found.pace.least = std::max(found.pace.least, least_cycles(result, load, cycles));
    const auto kind = std::ranges::find(found.kinds, load.resource,
                                        [](const Busy& busy) { return busy.load.resource; });
    if (kind == found.kinds.end()) {
      found.kinds.push_back({load, cycles});
    } else if (cycles > kind->cycles) {
      *kind = {load, cycles};
    }
  }
  std::ranges::stable_sort(found.kinds, std::greater<>(), &Busy::cycles);
  found.pace.busiest = found.busiest().cycles;
  found.pace.most_in_flight = result.chip.memory.host.ring_samples;
  return found;
}

std::optional<int> heaviest_layer(const artifact::Program& program, const perf::Load& load) {
  if (load.shares.empty()) return std::nullopt;
  std::vector<double> by_layer(program.layers.size());
  for (const perf::Share& share : load.shares)
    by_layer[program.tasks[share.task].layer] += share.cycles;
  return static_cast<int>(std::ranges::max_element(by_layer) - by_layer.begin());
}

Wait longest_wait(const result::Result& result, const Busy& busy) {
  const perf::Load& load = busy.load;
  const auto of = [&](const std::string& path) { return per_sample(result, path).value_or(0); };
  if (of(load.place + ".array.power_stall_cycles") > kCapped * busy.cycles) return Wait::power;
  const double half_the_run = static_cast<double>(result.summary.run_cycles.value_or(0)) /
                              static_cast<double>(2 * result.summary.samples);
  if (of("host.tensor_dma.translation_stall_cycles") > half_the_run) return Wait::translation;
  if (of("host.tensor_dma.tag_stall_cycles") > half_the_run) return Wait::tags;
  const result::Summary& summary = result.summary;
  if (summary.interval_cycles && summary.latency_cycles) {
    const double in_flight =
        static_cast<double>(*summary.latency_cycles) / *summary.interval_cycles;
    if (in_flight > kSaturated * static_cast<double>(result.chip.memory.host.ring_samples))
      return Wait::slots;
  }

  const bool is_analog = load.resource == Resource::array;
  std::string engine = node_of(load) + (is_analog ? ".sequencer" : ".simd");
  if (load.resource == Resource::systolic) engine = load.place + ".systolic";
  const std::optional<double> idle =
      per_sample(result, engine + ".idle_cycles", result.summary.launch_cycles.value_or(0));
  const std::array<std::pair<Wait, double>, 6> waits{{
      {Wait::unknown, 0},
      {Wait::inputs, of(engine + ".input_starved_cycles")},
      {Wait::room, of(engine + ".output_blocked_cycles")},
      {Wait::commands, is_analog && result.engine != "estimate" ? idle.value_or(0) : 0},
      {Wait::operands, of(engine + ".load_wait_cycles")},
      {Wait::drain, of(engine + ".drain_wait_cycles")},
  }};
  return std::ranges::max(waits, {}, &std::pair<Wait, double>::second).first;
}

void name_bottleneck(result::Result& result, const artifact::Program& program,
                     const Bottleneck& bottleneck) {
  result::Summary& summary = result.summary;
  const Busy& busy = bottleneck.busiest();
  Naming naming = naming_of(busy.load);
  const double share = busy.cycles * static_cast<double>(summary.samples) /
                       static_cast<double>(summary.run_cycles.value_or(1));
  std::string sentence = fmt::format("{} is the busiest block, in use for {} of the run",
                                     naming.subject, report::percent(share, 0));
  const double steady_share = busy.cycles / summary.interval_cycles.value_or(busy.cycles);
  if (summary.interval_cycles) {
    sentence +=
        fmt::format(" and {} of the steady state", report::percent(std::min(steady_share, 1.0), 0));
  }
  if (const std::optional<int> layer = heaviest_layer(program, busy.load))
    sentence += fmt::format("; its heaviest layer is '{}'", program.layers[*layer].name);
  const Wait wait = longest_wait(result, busy);
  if (wait == Wait::power) {
    sentence += ". It waits for power";
  } else if (result.scenario && result.scenario->latency && share < kSaturated) {
    sentence += ". This load saturates no block";
  } else if (steady_share < kSaturated) {
    sentence += fmt::format(". No block is saturated{}", wait_text(wait));
  }
  summary.bottleneck = sentence + ".";
  summary.bottleneck_block = std::move(naming.block);
  summary.bottleneck_busy = share;
}

}  // namespace acim::study
