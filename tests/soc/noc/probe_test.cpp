#include "acim/soc/noc/probe.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"

namespace acim::soc {
namespace {

using config::NocConfig;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr NocConfig kMesh4{.width = 4, .height = 4};

TrafficFindings probe(const NocConfig& noc, const TrafficExperiment& experiment) {
  test::fresh_kernel();
  return probe_noc(noc, experiment);
}

TEST(NocProbeTest, PatternsTravelTheirMeanDistance) {
  // To (1, 1) the mean is 2 hops, so hotspot is 0.9 * 2.5 + 0.1 * 2.
  for (const auto& [pattern, hops] : {std::pair{TrafficPattern::uniform, 2.5},
                                      {TrafficPattern::transpose, 2.5},
                                      {TrafficPattern::bitcomp, 4.0},
                                      {TrafficPattern::hotspot, 2.45}}) {
    const TrafficFindings found =
        probe(kMesh4, {.pattern = pattern, .rate = 0.1, .packet_flits = 1, .cycles = 30'000});
    EXPECT_EQ(found.status, LoadStatus::ok);
    EXPECT_NEAR(found.mean_hops, hops, 0.025);
    EXPECT_NEAR(found.offered_rate, 0.1, 0.002);
    EXPECT_NEAR(found.accepted_rate, found.offered_rate, 0.0002);
    EXPECT_NEAR(found.flit_hops, found.mean_hops * found.packets, 0.002 * found.flit_hops);
  }
}

TEST(NocProbeTest, LonePacketsTakeExactlyTheZeroLoadLatency) {
  const TrafficFindings found = probe({.width = 5, .height = 3, .buffer_flits = 3},
                                      {.rate = 1e-6, .packet_flits = 10, .cycles = 50'000'000});
  EXPECT_GT(found.packets, 50);
  EXPECT_EQ(found.latency_cycles, found.zero_load_cycles);
  EXPECT_NEAR(found.latency_cycles, 4 * (found.mean_hops + 1) + 2 + 9 + 3 * 2, 1e-9);
}

TEST(NocProbeTest, AnOverloadIsUnstableAndFillsTheHotspotsLink) {
  const TrafficFindings found =
      probe(kMesh4, {.pattern = TrafficPattern::hotspot, .rate = 1, .cycles = 3000});
  EXPECT_EQ(found.status, LoadStatus::unstable);
  EXPECT_NEAR(found.accepted_rate, 1 / (16 * 0.1 + 0.9), 0.03);
}

TEST(NocProbeTest, TheSeedAloneDecidesTheTraffic) {
  const auto latency = [](std::uint64_t seed) {
    return probe(kMesh4, {.warmup_cycles = 100, .cycles = 1000, .seed = seed}).latency_cycles;
  };
  EXPECT_EQ(latency(1), latency(1));
  EXPECT_NE(latency(1), latency(2));
}

TEST(NocProbeTest, RefusesWhatItCannotMeasure) {
  const auto refusal = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([] { probe({}, {.pattern = TrafficPattern::transpose}); }, refusal("square mesh"));
  EXPECT_THAT([] { probe(kMesh4, {.rate = 0}); }, refusal("above 0"));
  EXPECT_THAT([] { probe(kMesh4, {.rate = 1e-30}); }, refusal("no packet"));
}

using Row = std::map<std::string, std::string>;

/// The rows of each of BookSim's curves, by rising load.
std::map<std::string, std::vector<Row>> read_curves() {
  std::ifstream file(test::shared_file("reference/booksim.csv"));
  std::string line;
  std::getline(file, line);
  const std::vector<std::string> columns = split(line, ',');
  std::map<std::string, std::vector<Row>> curves;
  while (std::getline(file, line)) {
    const std::vector<std::string> cells = split(line, ',');
    Row row;
    for (std::size_t i = 0; i < cells.size(); ++i) row[columns[i]] = cells[i];
    curves[row["traffic"] + " " + row["num_vcs"] + "x" + row["vc_buf_flits"]].push_back(row);
  }
  return curves;
}

TEST(NocProbeTest, FollowsBookSimsCurves) {
  SKIP_WITHOUT_SHARED();
  const auto curves = read_curves();
  ASSERT_EQ(curves.size(), 8);
  for (const auto& [name, rows] : curves) {
    SCOPED_TRACE(name);
    const Row& curve = rows.front();
    const auto run_at = [&](double rate) {
      const int side = std::stoi(curve.at("mesh_k"));
      const bool uniform = curve.at("traffic") == "uniform";
      return probe({.width = side,
                    .height = side,
                    .vcs = std::stoi(curve.at("num_vcs")),
                    .buffer_flits = std::stoi(curve.at("vc_buf_flits"))},
                   {.pattern = uniform ? TrafficPattern::uniform : TrafficPattern::transpose,
                    .rate = rate,
                    .warmup_cycles = 1000,
                    .cycles = uniform ? 3000 : 9000});
    };
    const auto load_of = [](const Row& row) {
      return std::stod(row.at("offered_flits_per_node_cycle"));
    };
    const double low = std::stod(curve.at("saturation_lo"));
    const double high = std::stod(curve.at("saturation_hi"));

    // Contention shows most at the heaviest load that is still well below the knee.
    const Row* heaviest = &curve;
    for (const Row& row : rows) {
      if (load_of(row) <= 0.8 * low) heaviest = &row;
    }
    const double expected = std::stod(heaviest->at("packet_latency"));
    EXPECT_NEAR(run_at(load_of(*heaviest)).latency_cycles, expected, 0.03 * expected);
    EXPECT_EQ(run_at(0.95 * high).status, LoadStatus::ok);
    EXPECT_NE(run_at(1.05 * low).status, LoadStatus::ok);
  }
}

}  // namespace
}  // namespace acim::soc
