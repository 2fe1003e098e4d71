#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <tuple>

#include "acim/base/files.hpp"
#include "acim/base/text.hpp"
#include "acim/base/trace.hpp"
#include "acim/config/routes.hpp"
#include "acim/perf/cost.hpp"
#include "soc/noc/bench.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"

namespace acim::soc {
namespace {

using config::NocConfig;
using config::Routing;
using test::Arrival;
using test::MeshBench;
using testing::HasSubstr;
using testing::ThrowsMessage;

using MeshTest = test::KernelTest;

/// From the first packet's leaving its interface in cycle 1.
Cycle first_latency(MeshBench& bench, int terminal) {
  return bench[terminal].arrivals.at(0).cycle - MeshBench::kEndpointCycles;
}

TEST_F(MeshTest, ZeroLoadLatencyIsBookSimsFormula) {
  constexpr Cycle kApart = 500;
  for (const Index buffer : {1, 2, 3, 4, 5, 8}) {
    test::fresh_kernel();
    const NocConfig noc{.width = 4, .height = 3, .buffer_flits = static_cast<int>(buffer)};
    MeshBench bench(noc);
    std::vector<Cycle> expected;
    for (const auto& [source, hops] : {std::pair{11, 0}, {10, 1}, {5, 3}, {0, 5}}) {
      for (const Index flits : {1, 2, 4, 5, 9, 33}) {
        const Cycle start = kApart * std::ssize(expected);
        const Cycle formula = 4 * Cycle{hops + 1} + 2 + (flits - 1) +
                              (flits - 1) / buffer * std::max<Cycle>(0, 5 - buffer);
        EXPECT_EQ(noc.zero_load_cycles(hops, flits), formula);
        bench.send(source, {11}, flits, start);
        expected.push_back(start + formula + MeshBench::kEndpointCycles);
      }
    }
    bench.run();
    std::vector<Cycle> arrived;
    for (const Arrival& arrival : bench[11].arrivals) arrived.push_back(arrival.cycle);
    EXPECT_EQ(arrived, expected) << "with buffers of " << buffer;
  }
}

TEST_F(MeshTest, EveryDelayAddsAsTheClosedFormSays) {
  std::mt19937 random(1);
  const auto between = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  for (int trial = 0; trial < 60; ++trial) {
    test::fresh_kernel();
    const NocConfig noc{.width = 3,
                        .height = 2,
                        .buffer_flits = between(1, 12),
                        .routing_cycles = between(0, 2),
                        .vc_allocation_cycles = between(0, 2),
                        .switch_cycles = between(1, 3),
                        .link_cycles = between(0, trial % 10 == 0 ? 100 : 3),
                        .credit_cycles = between(1, 3)};
    MeshBench bench(noc);
    const int source = between(0, noc.terminals() - 1);
    const int destination = between(0, noc.terminals() - 1);
    const int flits = between(1, 30);
    bench.send(source, {destination}, flits);
    bench.run();
    EXPECT_EQ(first_latency(bench, destination),
              noc.zero_load_cycles(config::hops_between(noc, source, destination), flits))
        << "trial " << trial;
  }
}

TEST_F(MeshTest, MulticastCrossesEachLinkOnce) {
  const NocConfig noc{.width = 5, .height = 1};
  MeshBench bench(noc);
  bench.send(0, {1, 2, 3, 4}, 1);
  bench.run();
  for (int tile = 0; tile < 5; ++tile) {
    const std::string router = noc.terminal_name(tile) + ".router.";
    EXPECT_EQ(bench.counter(router + "flits_east"), tile < 4 ? 1 : 0);
    EXPECT_EQ(bench.counter(router + "flits_west"), 0);
    EXPECT_EQ(bench.counter(router + "flits_local"), tile > 0 ? 1 : 0);
  }
}

TEST_F(MeshTest, BranchesOfAMulticastAreAsFastAsUnicasts) {
  const NocConfig noc{.width = 3, .height = 3};
  MeshBench bench(noc);
  bench.send(4, {0, 1, 2, 3, 4, 5, 6, 7, 8, 8, noc.host_terminal(), noc.dram_terminal()}, 8);
  bench.run();
  for (int terminal = 0; terminal < noc.terminals(); ++terminal) {
    ASSERT_EQ(bench[terminal].arrivals.size(), 1);
    EXPECT_EQ(first_latency(bench, terminal),
              noc.zero_load_cycles(config::hops_between(noc, 4, terminal), 8));
  }
}

TEST_F(MeshTest, AStreamFillsItsLinks) {
  MeshBench bench({.width = 4, .height = 1});
  for (int packet = 0; packet < 100; ++packet) bench.send(0, {3}, 9);
  bench.run();
  EXPECT_EQ(bench[3].arrivals.back().cycle - bench[3].arrivals.front().cycle, 99 * 9);
  EXPECT_EQ(bench.counter("tile_1_0.router.busy_cycles"), 900);
  EXPECT_EQ(bench.counter("tile_3_0.interface.flits_received"), 900);
}

TEST_F(MeshTest, ASlowEndpointBacksDataUpButNotControl) {
  for (const int networks : {1, 2}) {
    test::fresh_kernel();
    const NocConfig noc{.width = 3, .height = 1, .vcs = 3 - networks, .networks = networks};
    MeshBench bench(noc);
    bench[2].takes_data_from = 10'000;
    for (int packet = 0; packet < 40; ++packet) bench.send(0, {2}, 4);
    bench.send(0, {2}, 1, 5'000, TrafficClass::control);
    bench.run();
    EXPECT_EQ(first_latency(bench, 2), 5'000 + noc.zero_load_cycles(2, 1));
    EXPECT_EQ(bench[2].arrivals.size(), 41);
    EXPECT_EQ(bench.counter("tile_1_0.router.most_queued_west"), noc.buffer_flits);
    for (const char* stall :
         {"tile_2_0.interface.endpoint_stall_cycles", "tile_1_0.router.link_stall_cycles",
          "tile_1_0.router.blocked_east", "tile_0_0.interface.network_stall_cycles"}) {
      EXPECT_NEAR(bench.counter(stall), 10'000, 100) << stall;
    }
    if (networks == 2) {
      EXPECT_EQ(bench.counter("tile_1_0.control_router.flits_east"), 1);
    }
  }
}

TEST_F(MeshTest, RefusesBothRoutingsOnOneVirtualChannel) {
  EXPECT_THAT([] { MeshBench({.width = 2, .height = 2, .vcs = 2}, {.both_routings = true}); },
              ThrowsMessage<InputError>(HasSubstr("set noc.vcs to 3")));
}

TEST_F(MeshTest, RefusesPacketsThatCouldDeadlock) {
  {
    MeshBench bench({.width = 2, .height = 2, .buffer_flits = 8});
    bench.send(0, {1, 2}, 9);
    EXPECT_THAT([&] { bench.run(); }, ThrowsMessage<std::logic_error>(HasSubstr("does not fit")));
  }
  test::fresh_kernel();
  MeshBench bench({.width = 2, .height = 2});
  bench.send(0, {3}, 1).routing = Routing::yx;
  EXPECT_THAT([&] { bench.run(); }, ThrowsMessage<std::logic_error>(HasSubstr("noc.routing")));
}

TEST_F(MeshTest, ATraceDrawsAnArrowToEachChosenDestination) {
  const test::ScratchFolder folder;
  const NocConfig noc{.width = 3, .height = 1};
  MeshBench bench(noc);
  bench.send(0, {1, 2}, 2);
  bench.context.start_trace(
      {.timeline = folder / "trace.json", .blocks = {"tile_0_0", "tile_2_0"}});
  bench.run();
  bench.context.finish_trace(bench.end);
  std::vector<std::string> ends;
  for (const std::string& line : split(read_file(folder / "trace.json"), '\n')) {
    if (line.find(R"("id":)") != std::string::npos) ends.push_back(line);
  }
  const std::string arrival = fmt::format(R"("ts":0.{:03},)", 1 + noc.zero_load_cycles(2, 2));
  EXPECT_THAT(ends, testing::ElementsAre(HasSubstr(R"("ts":0.001,)"), HasSubstr(arrival)));
}

TEST_F(MeshTest, AChipLinkAddsItsFlightAndTheTimeOfTheBytes) {
  for (const Cycle flit_cycles : {1, 2, 8}) {
    for (const Index flits : {1, 5, 33}) {
      test::fresh_kernel();
      NocConfig noc{.width = 2, .height = 2, .vc_allocation_cycles = 0};
      noc.system = {3, 32e9 / static_cast<double>(flit_cycles), 70e-9};
      MeshBench bench(noc);
      bench.send(0, {11}, flits);
      bench.run();
      const Cycle added = 2 * (70 + flit_cycles) + (flits - 1) * (flit_cycles - 1);
      EXPECT_EQ(first_latency(bench, 11), noc.zero_load_cycles(6, flits) + added);
      EXPECT_EQ(perf::chip_link_cycles(noc, 1e9, 0, 11, flits), added);
    }
  }
}

TEST_F(MeshTest, AChipLinksBandwidthIsTheTotalHoweverManyColumnsUseIt) {
  for (const auto& [columns, bytes_per_cycle] : {std::pair{1, 20}, {4, 20}, {4, 80}}) {
    test::fresh_kernel();
    NocConfig noc{.width = 4, .height = 1};
    noc.system = {2, bytes_per_cycle * 1e9, 300e-9};
    MeshBench bench(noc);
    for (int packet = 0; packet < 400; ++packet) {
      bench.send(packet % columns, {4 + packet % columns}, 8).lane = 0;
    }
    bench.run();
    const Index bytes = 400 * 8 * 32;
    EXPECT_EQ(bench.counter("chip_0.south_link.crossed_bytes"), bytes);
    EXPECT_EQ(bench.counter("chip_0.south_link.occupancy"), bytes / bytes_per_cycle);
    EXPECT_EQ(bench.counter("chip_1.north_link.crossed_bytes"), 0);
    const Cycle expected = 300 + bytes / bytes_per_cycle;
    EXPECT_NEAR(bench[4].arrivals.back().cycle, expected, 30);
  }
}

TEST_F(MeshTest, AMulticastCrossesEachChipLinkOnce) {
  MeshBench bench({.width = 3, .height = 2, .system = {.chips = 3}});
  bench.send(1, {0, 5, 6, 8, 11, 12, 16, 17}, 4);
  bench.run();
  EXPECT_EQ(bench.counter("chip_0.south_link.crossed_bytes"), 4 * 32);
  EXPECT_EQ(bench.counter("chip_1.south_link.crossed_bytes"), 4 * 32);
  EXPECT_EQ(bench[17].arrivals.size(), 1);
}

TEST(NocConfigTest, ABufferMustHoldMoreThanAHeader) {
  NocConfig{}.check();
  EXPECT_THAT(([] { NocConfig{.buffer_flits = 2, .flit_bytes = 4}.check(); }),
              ThrowsMessage<InputError>(HasSubstr("noc.header_bytes")));
}

/// Heavy traffic of every kind on a chip drawn from the seed.
class RandomTraffic {
 public:
  RandomTraffic(unsigned seed, bool backwards) : random_(seed) {
    test::fresh_kernel();
    noc_ = {.width = between(1, 4),
            .height = between(1, 4),
            .vcs = seed % 8 == 0 ? 16 : between(1, 4),
            .buffer_flits = between(1, 6),
            .routing = static_cast<Routing>(between(0, 1)),
            .networks = between(1, 2),
            .interface_packets = between(1, 3),
            .routing_cycles = between(0, 1),
            .vc_allocation_cycles = between(0, 2),
            .link_cycles = between(0, 2)};
    if (seed % 3 == 0) noc_.system = {between(2, 3), between(10, 90) * 1e9, between(0, 20) * 1e-9};
    const bool both_routings = noc_.vcs + noc_.networks >= 4 && between(0, 1) == 1;
    bench_ = std::make_unique<MeshBench>(noc_, TrafficMix{.both_routings = both_routings},
                                         between(0, 1) * 9, backwards);
    for (int terminal = 0; terminal < noc_.terminals(); ++terminal) {
      (*bench_)[terminal].takes_data_from = between(0, 300);
      for (int flow = 0; flow < 4; ++flow) add_flow(terminal, both_routings);
    }
    // Waking a block for no reason must change nothing.
    for (Block* block : bench_->context.blocks()) {
      for (Cycle cycle = 1; backwards && cycle < 60; cycle += 1 + cycle % 3) block->wake_at(cycle);
    }
    bench_->context.blocks().front()->wake_at(100);
    bench_->run();
  }

  void expect_delivery_in_lane_order() {
    for (int terminal = 0; terminal < noc_.terminals(); ++terminal) {
      std::vector<Index> arrived;
      std::map<int, Index> last_of_flow;
      for (const Arrival& arrival : (*bench_)[terminal].arrivals) {
        const Header& header = arrival.packet.header;
        arrived.push_back(header.value);
        if (!arrival.packet.lane) continue;
        EXPECT_LE(std::exchange(last_of_flow[header.subject], header.value), header.value);
      }
      std::ranges::sort(arrived);
      EXPECT_EQ(arrived, expected_[terminal]);
    }
  }

  void expect_counters_to_add_up() const {
    std::map<std::string, Cycle> state_cycles;
    std::map<std::string, Index> link_flits;
    for (const result::Reading& reading : bench_->counters) {
      if (reading.kind.unit == "cycles") state_cycles[reading.block] += reading.value;
      if (reading.block.ends_with("router") && reading.kind.name.starts_with("flits_") &&
          reading.value > 0) {
        link_flits[reading.path()] = reading.value;
      }
    }
    for (const auto& [block, cycles] : state_cycles) EXPECT_EQ(cycles, bench_->end) << block;
    EXPECT_EQ(link_flits, link_flits_);
  }

  std::vector<Index> counter_values() const {
    std::vector<Index> values;
    for (const result::Reading& reading : bench_->counters) values.push_back(reading.value);
    return values;
  }

 private:
  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }

  void add_flow(int source, bool both_routings) {
    std::vector<int> destinations(between(0, 1) == 0 ? 1 : between(2, 8));
    for (int& destination : destinations) destination = between(0, noc_.terminals() - 1);
    const auto traffic_class = between(0, 3) == 0 ? TrafficClass::control : TrafficClass::data;
    const bool control = traffic_class == TrafficClass::control;
    const Routing routing =
        both_routings && !control ? static_cast<Routing>(between(0, 1)) : noc_.routing;
    const std::optional<int> lane =
        between(0, 1) == 0 ? std::optional(between(0, 5)) : std::nullopt;
    const char* router = control && noc_.networks == 2 ? "control_router" : "router";
    ++flows_;
    for (int count = 0; count < 4; ++count) {
      const int flits = between(1, destinations.size() > 1 ? noc_.buffer_flits : 12);
      Packet& packet = bench_->send(source, destinations, flits, 0, traffic_class);
      packet.routing = routing;
      packet.lane = lane;
      packet.header.subject = flows_;
      for (const int terminal : destinations) {
        std::vector<Index>& expected = expected_[terminal];
        if (expected.empty() || expected.back() != packet.header.value) {
          expected.push_back(packet.header.value);
        }
      }
      for (const config::Link link : config::route_links(noc_, source, destinations, routing)) {
        link_flits_[fmt::format("{}.{}.flits_{}", noc_.terminal_name(link.router), router,
                                config::port_name(link.port))] += flits;
      }
    }
  }

  std::mt19937 random_;
  NocConfig noc_;
  std::unique_ptr<MeshBench> bench_;
  int flows_ = 0;
  std::map<int, std::vector<Index>> expected_;
  std::map<std::string, Index> link_flits_;
};

TEST_F(MeshTest, RandomTrafficArrivesOnceInOrderWhateverTheProcessOrder) {
  for (unsigned seed = 0; seed < 80 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::vector<Index> forwards;
    {
      RandomTraffic traffic(seed, /*backwards=*/false);
      traffic.expect_delivery_in_lane_order();
      traffic.expect_counters_to_add_up();
      forwards = traffic.counter_values();
    }
    EXPECT_EQ(RandomTraffic(seed, /*backwards=*/true).counter_values(), forwards);
  }
}

}  // namespace
}  // namespace acim::soc
