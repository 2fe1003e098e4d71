// Which points a sweep takes, and which of them it puts on the front.

#include <cmath>
#include <map>

#include "acim/result/file.hpp"
#include "cli/sweep_fixture.hpp"

namespace acim::sweep_test {
namespace {

TEST_F(Sweep, DynamicDimensionsAreGivenOrVaried) {
  test::OnnxBuilder model;
  model.output(model.conv(model.input({1, 2, -1, -1}), 2, 8, 3));
  model.save(folder_ / "model.onnx");
  EXPECT_THAT(sweep("--vary dim.size2=4,8"), says("--dim size3=N", 2));
  ASSERT_THAT(sweep("--engine estimate --vary dim.size2=4,8 --dim size3=5"), says("2 ok"));
  EXPECT_THAT(numbers("macs"), ElementsAre(4 * 5 * 144, 8 * 5 * 144));
  write_file(folder_ / "sweep.json", R"({"model": "model.onnx", "chip": "tiny", "samples": 8,
    "engine": "estimate", "dim": {"size3": 6}, "vary": {"dim.size2": {"from": 4, "to": 5}}})");
  ASSERT_THAT(shell("\"$A\" sweep sweep.json --replace --out out"), says("2 run now"));
  EXPECT_THAT(numbers("macs"), ElementsAre(4 * 6 * 144, 5 * 6 * 144));
}

TEST_F(Sweep, ADimensionKeepsItsCapitals) {
  test::OnnxBuilder model;
  model.output(model.conv(model.input({1, 2, -1, 5}), 2, 8, 3));
  std::string bytes = read_file(model.save(folder_ / "model.onnx"));
  write_file(folder_ / "model.onnx", bytes.replace(bytes.find("size2"), 5, "Lines"));
  ASSERT_THAT(sweep("--engine estimate --vary dim.Lines=4,8"), says("2 ok"));
  EXPECT_THAT(numbers("macs"), ElementsAre(4 * 5 * 144, 8 * 5 * 144));
}

TEST_F(Sweep, ASettingWithNoEffectIsRefusedInAnyLetterCase) {
  write_file(folder_ / "sweep.json", R"({"model": "model.onnx", "set": {"DRAM.Channels": 8}})");
  EXPECT_THAT(shell("\"$A\" sweep sweep.json --vary seed=1 --out out"), says("dram.attached", 2));
}

TEST_F(Sweep, AValueThatAnAxisReplacesIsNoted) {
  const std::string words = "both given and varied";
  EXPECT_THAT(sweep("--engine estimate --set adc.bits=6 --vary adc.bits=4"), says(words));
  EXPECT_THAT(sweep("--engine estimate --vary chip=tiny --replace"), says(words));
  EXPECT_THAT(sweep("--engine estimate --set simd.lanes=8 --vary simd.lanes=4 --replace"),
              says(words));
}

TEST_F(Sweep, ALatinHypercubeHasOnePointInEachSlice) {
  write_file(folder_ / "sweep.json", R"({"model": "model.onnx", "constraints": ["1 > 2"],
    "sampling": "latin_hypercube", "points": 8,
    "vary": {"sram.banks": {"from": 1, "to": 8}, "noc.routing": ["xy", "yx"],
             "clock_hz": {"from": 1e3, "to": 1e11, "scale": "log"}}})");
  shell("\"$A\" sweep sweep.json --out out; \"$A\" sweep sweep.json --sampling-seed 1 --out other");
  EXPECT_THAT(numbers("sram.banks"), testing::UnorderedElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_EQ(std::ranges::count(column("noc.routing"), "xy"), 4);
  std::vector<double> decades = numbers("clock_hz");
  for (double& value : decades) value = std::floor(std::log10(value));
  EXPECT_THAT(decades, testing::UnorderedElementsAre(3, 4, 5, 6, 7, 8, 9, 10));
  EXPECT_NE(column("sram.banks"), column("sram.banks", "other"));
}

TEST_F(Sweep, TheFrontHoldsTheFeasiblePointsThatNoneDominates) {
  ASSERT_THAT(sweep("--vary adc.count=4,16,64 --vary simd.lanes=2,64 --vary sram.banks=1,8 "
                    "--minimise latency_cycles --minimise area_mm2 --where 'area_mm2 > 0' "
                    "--where 'adc.count > 4 or latency_cycles < 1'"),
              says("4 infeasible"));
  const std::vector<double> latency = numbers("latency_cycles");
  const std::vector<double> area = numbers("area_mm2");
  const std::vector<double> front = numbers("pareto");
  for (std::size_t i = 0; i < front.size(); ++i) {
    bool beaten = i < 4;
    for (std::size_t j = 4; j < front.size(); ++j) {
      beaten = beaten || (latency[j] <= latency[i] && area[j] <= area[i] &&
                          (latency[j] < latency[i] || area[j] < area[i]));
    }
    EXPECT_EQ(front[i], beaten ? 0 : 1) << i;
  }
  const JsonReader record = JsonReader::open(folder_ / "out/sweep.json");
  EXPECT_EQ(record["varied"].items().at(1).text(), "simd.lanes");
  EXPECT_EQ(record["objectives"].items().at(0)["goal"].text(), "min");
}

TEST_F(Sweep, OnlyTheScreenedFrontIsConfirmed) {
  const std::string options = "--inputs x.npy --vary clock_hz=1e8,9.9e8,1e9 --confirm cycle ";
  ASSERT_THAT(sweep(options + "--minimise latency_s"), says("2 confirmed"));
  EXPECT_THAT(column("engine"), ElementsAre("timing", "cycle", "cycle"));
  EXPECT_THAT(column("pareto"), ElementsAre("0", "0", "1"));
  EXPECT_THAT(sweep(options + "--minimise latency_s"), says("0 run now"));
  sweep(options + "--maximise latency_s");
  EXPECT_THAT(column("engine"), ElementsAre("cycle", "timing", "timing"));
  EXPECT_EQ(result::read_result(folder_ / "out/points/00002/result.json").engine, "timing");
}

TEST_F(Sweep, WhatAnEstimateCannotRankIsConfirmed) {
  ASSERT_THAT(
      sweep("--vary clock_hz=1e8,1e9 --engine estimate --confirm timing --minimise peak_power_w"),
      says("2 confirmed"));
  EXPECT_THAT(column("pareto"), ElementsAre("1", "0"));
}

TEST_F(Sweep, BadInputIsRefusedBeforeAnyWork) {
  const std::map<std::string, std::string> refusals{
      {"", "--vary"},
      {"--vary adc.bitz=4", "did you mean 'adc.bits'"},
      {"--vary adc.bits=4,99", "adc.bits"},
      {"--vary adc.bits=4,4.0", "twice"},
      {"--vary adc.bits=4 --vary adc.bits=5", "varied twice"},
      {"--vary clock_hz=1e8..1e9", "a count or a step"},
      {"--vary model=model.onnx,lost.onnx", "lost.onnx"},
      {"--vary seed=1 --points 3", "--sampling"},
      {"--vary seed=1 --shard 0/2", "--shard"},
      {"--vary seed=1 --minimise latency", "did you mean"},
      {"--vary seed=1 --maximise top1", "--labels"},
      {"--vary seed=1 --minimise float_error", "--inputs"},
      {"--vary seed=1 --dim n", "NAME=N"},
      {"--vary seed=1 --where adc.bits", "expected =="},
      {"--vary seed=1 --engine functional", "--inputs"}};
  for (const auto& refusal : refusals) EXPECT_THAT(sweep(refusal.first), says(refusal.second, 2));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "out"));
}

TEST_F(Sweep, TheBundledSweepsAreValid) {
  for (const std::filesystem::directory_entry& file :
       std::filesystem::directory_iterator(test::source_file("configs/sweeps"))) {
    EXPECT_THAT(shell("\"$A\" sweep '" + file.path().string() + "' --where '1 > 2' --out out"),
                says(" excluded", 2));
  }
}

}  // namespace
}  // namespace acim::sweep_test
