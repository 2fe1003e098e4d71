// A sweep's points share work, and still give what each would alone.

#include <set>

#include "acim/base/text.hpp"
#include "acim/result/file.hpp"
#include "cli/sweep_fixture.hpp"

namespace acim::sweep_test {
namespace {

TEST_F(Sweep, AccuracyBesideTimingIsTheFunctionalEngines) {
  const std::string options =
      "--inputs x.npy --calib x.npy --vary clock_hz=1e9,2e8 --vary seed=1,2 --vary sram.banks=2,8 "
      "--vary input.noise_lsb=0,2";
  ASSERT_THAT(sweep(options + " --timing-samples 1"), says("16 ok"));
  ASSERT_THAT(sweep(options + " --engine functional", "alone"), says("16 ok"));
  const Texts errors = column("output_error");
  EXPECT_EQ(errors, column("output_error", "alone"));
  EXPECT_GE(std::set(errors.begin(), errors.end()).size(), 4U);
}

TEST_F(Sweep, APointHasTheMappingThatSuitsItsTimes) {
  test::OnnxBuilder model;
  model.output(model.conv(model.conv(model.input({1, 2, 16, 16}), 2, 8, 3), 8, 2, 3));
  model.save(folder_ / "model.onnx");
  // With such fast converters the host link sets the pace, and the mapper makes few replicas.
  const std::string options =
      "--engine estimate --set adc.step_cycles=1 --set host.link_bytes_per_s=1e8 ";
  ASSERT_THAT(sweep(options + "--jobs 1 --vary adc.sample_cycles=6,5000"), says("2 ok"));
  shell("\"$A\" run model.onnx --chip tiny --samples 8 --out run --set adc.sample_cycles=5000 " +
        options);
  EXPECT_TRUE(read_file(folder_ / "out/points/00001/result.json") ==
              read_file(folder_ / "run/result.json"));
  EXPECT_THAT(sweep(options + "--vary adc.sample_cycles=6,5000 --recompile"), says("0 run now"));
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
  ASSERT_THAT(sweep("--engine estimate --vary device.model=cell.json"), says("1 ok"));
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
    ASSERT_THAT(sweep(fmt::format("{}--jobs 1 --replace --vary {}", data, axis)), says("2 ok"));
    const std::string change = split(axis, '=').front() + '=' + split(axis, ',').back();
    shell(fmt::format("\"$A\" run model.onnx --chip tiny --samples 8 --out run --set {}{}", change,
                      data));
    result::Result alone = result::read_result(folder_ / "run/result.json");
    alone.outputs.clear();
    EXPECT_TRUE(result::format_result(alone) ==
                read_file(folder_ / "out/points/00001/result.json"));
    EXPECT_EQ(numbers("float_error").at(1), alone.summary.float_error);
  }
  EXPECT_THAT(sweep("--vary mapper.replicate=true,false --vary mapper.max_replicas=2 --replace"),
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

TEST_F(Sweep, APointTimesAsManySamplesAsARunAlone) {
  const std::string options = " model.onnx --chip tiny --engine timing --set adc.step_cycles=100";
  ASSERT_THAT(shell("\"$A\" sweep" + options + " --vary seed=0 --out out && \"$A\" run" + options +
                    " --out run"),
              says("1 ok"));
  EXPECT_TRUE(read_file(folder_ / "out/points/00000/result.json") ==
              read_file(folder_ / "run/result.json"));
}

}  // namespace
}  // namespace acim::sweep_test
