#include "acim/cli/trace_flags.hpp"

#include "acim/base/error.hpp"

namespace acim::cli {

TraceFlags::TraceFlags(Options& options)
    : timeline_(options.text("--trace", "FILE", "Write a timeline that Perfetto opens")),
      vcd_(options.text("--vcd", "FILE", "Write waveforms")),
      blocks_(options.repeated("--trace-blocks", "GLOB", "Trace only these blocks or tiles")),
      cycles_(options.text("--trace-cycles", "A:B", "Trace only from cycle A until cycle B")) {}

TraceOptions TraceFlags::read(bool simulates_chip) const {
  TraceOptions trace{.timeline = timeline_, .vcd = vcd_, .blocks = blocks_};
  require(trace.wanted() || (blocks_.empty() && cycles_.empty()),
          "--trace-blocks and --trace-cycles need a file; add --trace FILE or --vcd FILE");
  require(simulates_chip || !trace.wanted(),
          "this engine has no blocks to trace; use --engine cycle or --engine timing");
  if (!cycles_.empty()) {
    trace.cycles = within("--trace-cycles", [this] { return parse_cycle_range(cycles_); });
  }
  return trace;
}

}  // namespace acim::cli
