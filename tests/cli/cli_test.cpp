#include <gmock/gmock.h>

#include "acim/base/files.hpp"
#include "acim/result/file.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace acim {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;

/// Both streams, then the exit code.
std::string acimsim(const std::string& arguments) {
  const std::string command = "cd '" + test::source_file("models/fashion_cnn").string() +
                              "' && '" ACIM_PROGRAM "' " + arguments + " 2>&1; printf 'exit %d' $?";
  return test::output_of(command).value_or("");
}

auto refused_with(const char* words) { return AllOf(HasSubstr(words), EndsWith("exit 2")); }

TEST(CommandLine, BadInputExitsWithTwoAndTheFix) {
  EXPECT_THAT(acimsim("rnu"), refused_with("did you mean 'run'?"));
  EXPECT_THAT(acimsim("probe"), refused_with("needs a command"));
  EXPECT_THAT(acimsim("run model.onnx --sample 3"), refused_with("did you mean '--samples'?"));
  EXPECT_THAT(acimsim("run model.onnx --chip"), refused_with("--chip"));
  EXPECT_THAT(acimsim("run model.onnx --engine cycle"), refused_with("--engine timing"));
  EXPECT_THAT(acimsim("run lost.onnx --engine timing"), refused_with("lost.onnx"));
  EXPECT_THAT(acimsim("run model.onnx --engine timing --set adc.retries=1"),
              refused_with("adc.retries"));
  EXPECT_THAT(acimsim("run model.onnx --engine timing --set dram.channels=8"),
              refused_with("dram.attached"));
}

TEST(CommandLine, TimingAndCycleAgreeOnWhatBothKnow) {
  const test::ScratchFolder folder;
  const auto run = [&](const std::string& engine) {
    EXPECT_THAT(acimsim("run model.onnx --chip tiny --inputs inputs.npy --labels labels.npy "
                        "--samples 32 --out " +
                        (folder / "out").string() + " --engine " + engine),
                AllOf(HasSubstr("Bottleneck"), EndsWith("exit 0")));
    return result::read_result(folder / "out/result.json").summary;
  };
  const result::Summary cycle = run("cycle");
  const result::Summary timing = run("timing");
  EXPECT_TRUE(cycle.interval_cycles && cycle.top1 && cycle.top1_float && cycle.saturations);
  EXPECT_EQ(timing.latency_cycles, cycle.latency_cycles);
  EXPECT_EQ(timing.interval_cycles, cycle.interval_cycles);
  EXPECT_FALSE(timing.top1 || timing.saturations);
  EXPECT_FALSE(std::filesystem::exists(folder / "out/outputs.npy"));
}

TEST(CommandLine, AProbeNamesTheSettingsThatItDoesNotRead) {
  EXPECT_THAT(acimsim("probe mvm --rows 4 --columns 2 --set adc.bits=6 --set noc.vcs=2"),
              AllOf(HasSubstr("noc.vcs has no effect"), testing::Not(HasSubstr("adc.bits has")),
                    EndsWith("exit 0")));
}

TEST(CommandLine, AChipPrintedAsJsonLoadsAgain) {
  const test::ScratchFolder folder;
  const std::string printed = acimsim("chips tiny --set adc.bits=6 --json");
  write_file(folder / "chip.json", printed.substr(0, printed.rfind("exit")));
  EXPECT_EQ(acimsim("chips --json " + (folder / "chip.json").string()), printed);
}

TEST(CommandLine, ACompiledArrayIsExportedWithItsFaults) {
  const test::ScratchFolder folder;
  const std::string artifact = (folder / "a.json").string();
  ASSERT_THAT(acimsim("compile model.onnx --chip tiny -o " + artifact), EndsWith("exit 0"));
  const std::string probe = "probe spice " + artifact + " -o " + (folder / "a.cir").string();
  EXPECT_THAT(
      acimsim(probe + " --set faults.dead_rows=0.5"),
      AllOf(testing::ContainsRegex("\"dead_rows\": \\[[[:space:]]*[0-9]"), EndsWith("exit 0")));
  EXPECT_THAT(read_file(folder / "a.cir"), HasSubstr("print i(vsense_1_0)"));
  EXPECT_THAT(acimsim(probe + " --array 99"), refused_with("--array is 99"));
  EXPECT_THAT(acimsim(probe + " --region 9999"), refused_with("--region is 9999"));
}

}  // namespace
}  // namespace acim
