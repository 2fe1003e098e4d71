// A sweep's points share work, and still give what each would alone.

#include <set>

#include "acim/base/text.hpp"
#include "acim/result/file.hpp"
#include "cli/sweep_fixture.hpp"

namespace acim::sweep_test {
namespace {

TEST_F(Sweep, APointEqualsCompilingAndThenRunningIt) {
  const std::string data = " --inputs x.npy --labels y.npy --samples 8 --seed 3 ";
  ASSERT_THAT(sweep("--inputs x.npy --labels y.npy --calib x.npy --seed 3 --timing-samples 8 "
                    "--vary noc.flit_bytes=32,4 --vary adc.bits=3,8 --vary adc.noise_lsb=0,30"),
              says("8 ok"));
  EXPECT_THAT(column("adc.bits"), ElementsAre("3", "3", "8", "8", "3", "3", "8", "8"));
  ASSERT_THAT(
      shell("\"$A\" compile model.onnx --chip tiny --set adc.bits=8 --calib x.npy -o a.json"
            " && \"$A\" run a.json --set noc.flit_bytes=4 --set adc.noise_lsb=30 --out run" +
            data),
      EndsWith("exit 0"));
  const result::Summary alone = result::read_result(folder_ / "run/result.json").summary;
  const result::Summary swept =
      result::read_result(folder_ / "out/points/00007/result.json").summary;
  EXPECT_EQ(swept.latency_cycles, alone.latency_cycles);
  EXPECT_EQ(swept.run_cycles, alone.run_cycles);
  EXPECT_EQ(swept.top1, alone.top1);
  EXPECT_TRUE(swept.top1_float);
  EXPECT_EQ(numbers("top1").at(7), alone.top1);
  EXPECT_EQ(numbers("latency_cycles").at(7), static_cast<double>(alone.latency_cycles.value_or(0)));
}

TEST_F(Sweep, SharedAccuracyIsWhatEachPointGivesAlone) {
  const std::string options =
      "--inputs x.npy --calib x.npy --vary clock_hz=1e9,2e8 --vary seed=1,2 --vary sram.banks=2,8 "
      "--vary input.noise_lsb=0,2";
  ASSERT_THAT(sweep(options + " --timing-samples 1"), says("16 ok"));
  ASSERT_THAT(sweep(options + " --engine functional", "alone"), says("16 ok"));
  const Texts errors = column("output_error");
  EXPECT_EQ(errors, column("output_error", "alone"));
  EXPECT_EQ(std::set(errors.begin(), errors.end()).size(), 4U);
}

TEST_F(Sweep, RecompilingEqualsRunningTheModel) {
  ASSERT_THAT(sweep("--vary simd.lanes=1,64 --recompile"), says("2 ok"));
  shell(
      "\"$A\" run model.onnx --chip tiny --samples 8 --engine timing --set simd.lanes=1 --out run");
  EXPECT_TRUE(read_file(folder_ / "out/points/00000/result.json") ==
              read_file(folder_ / "run/result.json"));
}

TEST_F(Sweep, SaysWhichPointsASharedMappingHoldsBack) {
  test::OnnxBuilder model;
  model.output(model.conv(model.conv(model.input({1, 2, 16, 16}), 2, 8, 3), 8, 2, 3));
  model.save(folder_ / "model.onnx");
  // With such fast converters the host link sets the pace, and the mapper makes few replicas.
  const std::string options =
      "--engine estimate --set adc.step_cycles=1 --set host.link_bytes_per_s=1e8 --vary ";
  const std::string slow = options + "adc.sample_cycles=6,5000";
  const auto warns = HasSubstr("holds back 1 of the 2");
  EXPECT_THAT(sweep(slow), AllOf(warns, says("point 1 (adc.sample_cycles=5000): "),
                                 says("times the throughput"), says("--recompile")));
  EXPECT_THAT(sweep(slow), AllOf(warns, says("2 reused")));
  const auto is_silent = AllOf(says("2 ok"), testing::Not(HasSubstr("holds back")));
  EXPECT_THAT(sweep(slow + " --recompile"), is_silent);
  EXPECT_THAT(sweep(options + "energy.driver_pj=1,2"), is_silent);
}

TEST_F(Sweep, ResultsIdentifyWhatADeviceFileHeld) {
  const auto run_with = [&](const std::string& sigma, const std::string& out) {
    write_file(folder_ / "cell.json",
               R"({"g_min_us": 1, "g_max_us": 50, "sigma_us": )" + sigma + "}");
    shell(
        "\"$A\" run model.onnx --chip tiny --samples 8 --engine estimate "
        "--set device.model=$PWD/cell.json --out " +
        out);
  };
  run_with("1", "before");
  run_with("2", "after");
  EXPECT_THAT(shell("\"$A\" diff before after"), says("files.device.model", 1));
  ASSERT_THAT(sweep("--engine estimate --recompile --vary device.model=cell.json"), says("1 ok"));
  EXPECT_TRUE(read_file(folder_ / "out/points/00000/result.json") ==
              read_file(folder_ / "after/result.json"));
}

TEST_F(Sweep, MappingsThatShareANetworkEqualRunningTheModel) {
  const std::string data = " --inputs x.npy --labels y.npy --calib x.npy --engine functional ";
  // The second value's point follows the first's, in the same worker.
  const Texts axes{"adc.bits=8,5",
                   "input.bits=8,6",
                   "weights.bits=8,4",
                   "sram.bytes=90000,60000",
                   "array.rows=256,64",
                   "noc.width=2,5",
                   "mapper.replicate=true,false",
                   "digital.tiles=0,1",
                   "quantiser.activation_range=least_error,min_max"};
  for (const std::string& axis : axes) {
    SCOPED_TRACE(axis);
    ASSERT_THAT(sweep(fmt::format("{}--jobs 1 --vary {}", data, axis)), says("2 ok"));
    const std::string change = split(axis, '=').front() + '=' + split(axis, ',').back();
    shell(fmt::format("\"$A\" run model.onnx --chip tiny --samples 8 --out run --set {}{}", change,
                      data));
    result::Result alone = result::read_result(folder_ / "run/result.json");
    alone.outputs.clear();
    EXPECT_TRUE(result::format_result(alone) ==
                read_file(folder_ / "out/points/00001/result.json"));
    EXPECT_EQ(numbers("float_error").at(1), alone.summary.float_error);
  }
  EXPECT_THAT(sweep("--vary mapper.replicate=true,false --vary mapper.max_replicas=2"),
              AllOf(says("1 ok"), says("no effect")));
}

TEST_F(Sweep, EstimatedPointsEqualRunningTheArtifact) {
  shell("\"$A\" compile model.onnx --chip tiny -o a.json");
  ASSERT_THAT(shell("\"$A\" sweep a.json --engine estimate --jobs 1 --out out --vary seed=0,4 "
                    "--vary adc.retries=0,1 --vary sram.word_bytes=32,4 --vary clock_hz=1e9,2e8"),
              AllOf(says("8 ok"), says("with adc.retries")));
  shell(
      "\"$A\" run a.json --engine estimate --seed 4 --set sram.word_bytes=4 --set clock_hz=2e8 "
      "--out run");
  EXPECT_TRUE(read_file(folder_ / "out/points/00011/result.json") ==
              read_file(folder_ / "run/result.json"));
}

TEST_F(Sweep, AShortRunIsTakenOnlyWhereItGivesTheLongRunsFigures) {
  const std::string command =
      "\"$A\" sweep model.onnx --chip tiny --set adc.step_cycles=100 "
      "--vary host.link_bytes_per_s=2e9,1e6 --out ";
  ASSERT_THAT(shell(command + "out && " + command + "long --samples 64"), says("2 ok"));
  EXPECT_THAT(numbers("samples"), ElementsAre(testing::Lt(22), 64));
  EXPECT_EQ(column("latency_cycles"), column("latency_cycles", "long"));
  for (const char* name : {"interval_cycles", "energy_per_inference_j"})
    EXPECT_NEAR(numbers(name).at(0) / numbers(name, "long").at(0), 1, 0.002) << name;
}

}  // namespace
}  // namespace acim::sweep_test
