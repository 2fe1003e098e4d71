#include "acim/cli/common.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/peak.hpp"

namespace acim::cli {
namespace {

std::vector<Finding> by_block(const result::Breakdown& breakdown) {
  std::vector<Finding> findings;
  for (std::size_t part = 0; part < breakdown.parts.size(); ++part) {
    findings.push_back({std::string(result::kComponentNames[part]), breakdown.parts[part]});
  }
  return findings;
}

}  // namespace

Action probe_peak(Options& options) {
  const ChipOptions chip_options(options);
  const Index& seed = seed_option(options);
  return [chip_options, &seed] {
    const config::Chip chip = chip_options.load();
    const study::Peak peak = study::measure_peak(chip, seed, soc::simulate);
    return print_findings({{"tops", peak.tops},
                           {"tops_per_w", peak.tops / peak.power_w.total()},
                           {"analog_tops_per_w", peak.tops / peak.analog_power_w},
                           {"power_w", peak.power_w.total()},
                           {"analog_power_w", peak.analog_power_w},
                           {"area_mm2", peak.area_mm2.total()},
                           {"analog_area_mm2", peak.analog_area_mm2},
                           {"firing_interval_s", peak.interval_s},
                           {"firing_latency_s", peak.latency_s},
                           {"tiles", Index{chip.tiles()}},
                           {"simulated_tiles", Index{peak.simulated_tiles}},
                           {"power_by_block_w", by_block(peak.power_w)},
                           {"area_by_block_mm2", by_block(peak.area_mm2)}});
  };
}

}  // namespace acim::cli
