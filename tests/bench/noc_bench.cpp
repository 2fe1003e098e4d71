#include <benchmark/benchmark.h>

#include "acim/soc/noc/probe.hpp"
#include "soc/noc/bench.hpp"
#include "support/kernel_test.hpp"

namespace acim::soc {
namespace {

void count_flit_hops(benchmark::State& state, Index flit_hops) {
  state.counters["flit_hops"] = {static_cast<double>(flit_hops), benchmark::Counter::kIsRate};
}

/// BookSim's speed test: uniform traffic of 4-flit packets on 8x8.
void uniform_traffic(benchmark::State& state) {
  const config::NocConfig noc{.width = 8,
                              .height = 8,
                              .vcs = static_cast<int>(state.range(0)),
                              .buffer_flits = static_cast<int>(state.range(1))};
  const double rate = static_cast<double>(state.range(2)) / 100;
  Index flit_hops = 0;
  while (state.KeepRunning()) {
    test::fresh_kernel();
    flit_hops += probe_noc(noc, {.rate = rate, .cycles = 600'000 / state.range(2)}).total_flit_hops;
  }
  count_flit_hops(state, flit_hops);
}

/// One stream along a row of a mesh that is otherwise idle, whose size should not matter.
void lone_stream(benchmark::State& state) {
  constexpr int kHops = 7;
  constexpr Index kPackets = 20'000;
  constexpr Index kFlits = 9;
  const int side = static_cast<int>(state.range(0));
  test::fresh_kernel();
  test::MeshBench bench({.width = side, .height = side});
  for (Index packet = 0; packet < kPackets; ++packet) bench.send(0, {kHops}, kFlits);
  bench.context.run_until(1);
  while (state.KeepRunning()) bench.context.run();  // a single iteration
  count_flit_hops(state, kPackets * kFlits * kHops);
}

BENCHMARK(uniform_traffic)
    ->Name("noc/uniform")
    ->ArgNames({"vcs", "buffer", "load_percent"})
    ->ArgsProduct({{2}, {4}, {2, 10, 30}})
    ->ArgsProduct({{4}, {8}, {2, 10, 30}})
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);
BENCHMARK(lone_stream)
    ->Name("noc/stream")
    ->ArgName("side")
    ->Arg(8)
    ->Arg(32)
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace acim::soc
