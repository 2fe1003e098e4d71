#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "acim/cli/common.hpp"
#include "acim/soc/memory/dma_probe.hpp"

namespace acim::cli {
namespace {

using soc::DmaExperiment;

constexpr Index kLargestExtent = Index{1} << 30;

DmaExperiment::Extents parse_extents(std::string_view option, const std::string& text, Index least,
                                     DmaExperiment::Extents extents) {
  if (text.empty()) return extents;
  within(option, [&] {
    const std::vector<std::string> parts = split(text, 'x');
    require(parts.size() == extents.size(), "'{}' is not height x width x channels, like 8x8x64",
            text);
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      extents[axis] = parse_integer(parts[axis], least, kLargestExtent);
    }
  });
  return extents;
}

bool shapes_memory(std::string_view key) {
  return key == "clock_hz" || std::ranges::count(config::parameters(config::MemoryConfig{}), key,
                                                 &config::Parameter::key) > 0;
}

int print_outcome(const soc::DmaOutcome& outcome) {
  std::vector<Finding> counters;
  counters.reserve(outcome.counters.size());
  for (const result::Reading& reading : outcome.counters) {
    counters.push_back({reading.path(), reading.value});
  }
  return print_findings({{"bandwidth_bytes_per_s", outcome.bytes_per_s},
                         {"useful_bytes_per_s", outcome.useful_bytes_per_s},
                         {"fetched_bytes", outcome.fetched_bytes},
                         {"useful_bytes", outcome.useful_bytes},
                         {"bursts", outcome.bursts},
                         {"cycles", outcome.cycles},
                         {"descriptor_cycles", outcome.descriptor_cycles},
                         {"counters", counters}});
}

}  // namespace

Action probe_dma(Options& options) {
  const ChipOptions chip_options(options);
  const auto& surface = options.text("--surface", "HxWxC", "The surface (default 56x56x64)");
  const auto& tile = options.text("--tile", "HxWxC", "The part to move (default all of it)");
  const auto& origin = options.text("--origin", "HxWxC", "The tile's corner (default 0x0x0)");
  const int& layout = options.choice("--layout", {"nhwc", "nchw"}, "The surface's order in memory");
  const Index& batch =
      options.integer("--batch", 1, 1, kLargestExtent, "Surfaces, each with a tile");
  const Index& element = options.integer("--element-bytes", 1, 1, 4096, "Size of an element");
  const int& place = options.choice("--memory", {"dram", "host"}, "Where the surface lies");
  const bool& stores = options.flag("--store", "Write the tile instead of reading it");
  const bool& fixed = options.flag("--fixed-latency", "DRAM takes no time for rows or refresh");
  const auto& burst = options.optional_integer("--burst-bytes", 1, 4096, "Sets dma.burst_bytes");
  const auto& tags = options.optional_integer("--outstanding", 1, 65536, "Sets dma.tags");
  return [&, chip_options] {
    config::Chip chip = chip_options.load_part(shapes_memory);
    const auto memory = static_cast<DmaExperiment::Place>(place);
    require(!fixed || memory == DmaExperiment::Place::dram, "--fixed-latency needs --memory dram");
    if (fixed) chip.memory.dram.fix_latency();
    config::DmaConfig& dma = chip.memory.dma;
    dma.burst_bytes = static_cast<int>(burst.value_or(dma.burst_bytes));
    dma.tags = static_cast<int>(tags.value_or(dma.tags));
    const DmaExperiment::Extents whole = parse_extents("--surface", surface, 1, {56, 56, 64});
    return print_outcome(
        soc::run_dma_experiment(chip, {.surface = whole,
                                       .tile = parse_extents("--tile", tile, 1, whole),
                                       .origin = parse_extents("--origin", origin, 0, {}),
                                       .batch = batch,
                                       .element_bytes = element,
                                       .layout = static_cast<DmaExperiment::Layout>(layout),
                                       .place = memory,
                                       .stores = stores}));
  };
}

}  // namespace acim::cli
