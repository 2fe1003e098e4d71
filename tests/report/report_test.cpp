#include <gmock/gmock.h>

#include <cmath>

#include "acim/base/files.hpp"
#include "acim/config/io.hpp"
#include "acim/report/summary.hpp"
#include "acim/report/table.hpp"
#include "acim/result/file.hpp"
#include "acim/result/latencies.hpp"
#include "acim/result/statistics.hpp"
#include "support/files.hpp"

namespace acim::report {
namespace {

using result::Result;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Ten samples in 1,000 cycles, on a tile that holds two layers.
Result timed_run(const result::Readings& readings, const std::vector<std::string>& settings = {}) {
  Result result;
  config::apply_settings(result.chip, config::parse_settings(settings));
  result.engine = "timing";
  result.summary.samples = 10;
  result.summary.launch_cycles = 5000;
  result.summary.run_cycles = 1000;
  result.summary.interval_cycles = 95;
  for (const char* name : {"light", "heavy"}) {
    result::Layer& layer = result.layers.emplace_back();
    layer.name = name;
    layer.nodes = {"tile_3_1"};
    layer.arrays = {"tile_3_1.ace_5"};
    layer.array_cycles = layer.simd_cycles = 300 * std::ssize(result.layers);
  }
  result.add_counters(readings);
  return result;
}

result::Reading reading(const char* block, const char* name, Index value) {
  return {block, {name, "cycles", "A test's"}, value};
}

TEST(ResultFile, ReadsBackAndOmitsWhatIsUnknown) {
  Result result = timed_run({reading("tile_3_1.simd", "busy_cycles", 900)});
  result.experiments.emplace().chip.output_error = result::summarise({0.1, 0.3});
  result.scenario.emplace().latency = result::describe_latencies({5, 9, 700}, 10, 1e9);
  result.scenario->search = {{{1e3, 0.5, 2, "met", 1000}}};
  result.assignment.emplace().layers = {{"heavy", 0.25, true, 0.9}};
  result.bounds = {{"simd", "tile_3_1", "heavy", 90}};
  result.sram = {{"tile_3_1", 100, 4096}};
  result.advice = {{{"simd.lanes=128"}, "interval", 1.5, false}};
  result.chip.analog.device.model = "/data/cell.csv";
  const std::string text = result::format_result(result);
  EXPECT_THAT(text,
              AllOf(HasSubstr(R"("tile_3_1.simd.busy_cycles": 900)"), HasSubstr("simd.lanes=128"),
                    HasSubstr(R"("capacity_bytes": 4096)"), HasSubstr(R"("resource": "simd")"),
                    HasSubstr(R"("tile.simd.busy_cycles": {"unit": "cycles")"),
                    Not(HasSubstr("top1")), Not(HasSubstr("/data"))));
  const test::ScratchFolder folder;
  write_file(folder / "result.json", text);
  EXPECT_EQ(result::format_result(result::read_result(folder / "result.json")), text);
}

TEST(Summary, FoldsManyLayersAroundTheBusiest) {
  Result result = timed_run({});
  result.layers.resize(200);
  result.layers[150].name = "needle";
  result.layers[150].busy = 0.9;
  const std::string folded = summary_text(result);
  EXPECT_THAT(folded, HasSubstr("needle"));
  EXPECT_LT(std::ranges::count(folded, '\n'), 40);
  EXPECT_GT(std::ranges::count(summary_text(result, Layers::all), '\n'), 200);
}

TEST(Summary, SaysWhenTheFirstSampleWasNotAlone) {
  Result result = timed_run({});
  result.summary.latency_s = 2e-6;
  result.summary.latency_cycles = 2000;
  EXPECT_THAT(summary_text(result), HasSubstr("2 us (2,000 cycles) for the first sample, among"));
  result.summary.samples = 1;
  EXPECT_THAT(summary_text(result), HasSubstr("2 us (2,000 cycles)\n"));
}

TEST(Numbers, ReadWell) {
  EXPECT_EQ(grouped(-123456), "-123,456");
  EXPECT_EQ(with_prefix(1.25e-3, "s"), "1.25 ms");
  EXPECT_EQ(with_prefix(999.7e-6, "s"), "1 ms");
}

}  // namespace
}  // namespace acim::report
