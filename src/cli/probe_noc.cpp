#include <array>

#include "acim/base/error.hpp"
#include "acim/base/log.hpp"
#include "acim/cli/common.hpp"
#include "acim/soc/noc/probe.hpp"

namespace acim::cli {
namespace {

bool shapes_network(std::string_view key) {
  return key.starts_with("noc.") || key.starts_with("system.") || key == "stress.delay_cycles" ||
         key == "clock_hz";
}

int print_traffic(const soc::TrafficFindings& findings) {
  if (findings.status != soc::LoadStatus::ok) {
    log_note(fmt::format(
        "the load is {}: {:.4f} flits a node and cycle were offered and {:.4f} accepted, so the "
        "latency depends on the length of the run; lower --rate",
        findings.status == soc::LoadStatus::unstable ? "unstable" : "past saturation",
        findings.offered_rate, findings.accepted_rate));
  }
  constexpr std::array kStatuses{"ok", "past_knee", "unstable"};
  return print_findings({{"status", std::string(kStatuses[static_cast<int>(findings.status)])},
                         {"latency_cycles", findings.latency_cycles},
                         {"worst_latency_cycles", findings.worst_latency_cycles},
                         {"zero_load_latency_cycles", findings.zero_load_cycles},
                         {"offered_rate", findings.offered_rate},
                         {"accepted_rate", findings.accepted_rate},
                         {"packets", findings.packets},
                         {"mean_hops", findings.mean_hops},
                         {"flit_hops", findings.flit_hops},
                         {"total_cycles", findings.total_cycles},
                         {"total_flit_hops", findings.total_flit_hops}});
}

}  // namespace

Action probe_noc(Options& options) {
  constexpr Index kMostCycles = 1'000'000'000;
  const soc::TrafficExperiment usual;
  const ChipOptions chip_options(options);
  const int& pattern = options.choice("--traffic", {"uniform", "transpose", "bitcomp", "hotspot"},
                                      "Where each node sends its packets");
  const double& rate =
      options.number("--rate", usual.rate, 0, 1, "Flits that each node offers in a cycle");
  const Index& flits =
      options.integer("--packet-flits", usual.packet_flits, 1, 65536, "Flits in each packet");
  const Index& cycles = options.integer("--cycles", usual.cycles, 1, kMostCycles,
                                        "Cycles whose packets are measured");
  const Index& warmup = options.integer("--warmup-cycles", usual.warmup_cycles, 0, kMostCycles,
                                        "Cycles of traffic before the measured ones");
  const Index& seed = seed_option(options);
  return [chip_options, &pattern, &rate, &flits, &cycles, &warmup, &seed] {
    const config::Chip chip = chip_options.load_part(shapes_network);
    return print_traffic(
        soc::probe_noc(chip.noc, {.pattern = static_cast<soc::TrafficPattern>(pattern),
                                  .rate = rate,
                                  .packet_flits = flits,
                                  .warmup_cycles = warmup,
                                  .cycles = cycles,
                                  .seed = static_cast<std::uint64_t>(seed),
                                  .stress_cycles = chip.stress.delay_cycles.value_or(0),
                                  .clock_hz = chip.clock_hz}));
  };
}

}  // namespace acim::cli
