// A sweep's folder: resuming, failures, and the same bytes however the work is divided.

#include "acim/base/json.hpp"
#include "cli/sweep_fixture.hpp"

namespace acim::sweep_test {
namespace {

TEST_F(Sweep, WorkersShardsAndAKillChangeNoByte) {
  const std::string options = "--vary adc.bits=4..6 --vary noc.flit_bytes=8,16,32 --vary seed=0,1";
  ASSERT_THAT(sweep(options + " --jobs 1"), says("18 run now"));
  sweep(options + " --jobs 5", "five");
  EXPECT_THAT(sweep(options + " --shard 1/2", "parts"), says("9 run now"));
  EXPECT_THAT(sweep(options + " --point 17", "parts"), says("1 run now"));
  EXPECT_THAT(sweep(options + " --shard 2/2", "parts"), says("8 run now, 1 reused"));
  EXPECT_THAT(sweep(options, "parts"), says("0 run now, 18 reused"));
  sweep(options +
            " --jobs 2 & until [ -e killed/points/00001 ] || ! kill -0 $!; do sleep 0.002; "
            "done; kill -9 $!; wait",
        "killed");
  EXPECT_THAT(sweep(options, "killed"), says("18 ok"));
  EXPECT_EQ(shell("diff -rq out five && diff -rq out parts && diff -rq out killed"), "exit 0");
}

TEST_F(Sweep, WhatAWorkerKeepsChangesNoByte) {
  const std::string options =
      "--engine estimate --inputs x.npy --vary adc.bits=4,8 --vary sram.banks=1,2,8 --vary "
      "seed=0,1 --jobs ";
  ASSERT_THAT(sweep(options + "1"), says("12 ok"));
  sweep(options + "12", "each");
  EXPECT_EQ(shell("diff -rq out each"), "exit 0");
}

TEST_F(Sweep, AnEstimatedPointHasItsOwnNotes) {
  ASSERT_THAT(sweep("--engine estimate --jobs 1 --set digital.everywhere=true --vary "
                    "digital.accumulator_bits=24,28"),
              says("2 ok"));
  EXPECT_THAT(read_file(folder_ / "out/points/00001/result.json"),
              HasSubstr("fit digital.accumulator_bits = 28"));
}

TEST_F(Sweep, AChangedInputIsNeverReused) {
  const auto write_cell = [&](const std::string& sigma) {
    write_file(folder_ / "cell.csv", "g_us,sigma_us\n0," + sigma + "\n10," + sigma + "\n");
  };
  write_cell("0.1");
  write_file(folder_ / "chip.json", R"({"extends": "parent.json"})");
  write_file(folder_ / "parent.json", R"({"extends": "tiny"})");
  const auto again = [&](const std::string& program = "\"$A\"") {
    return shell(program +
                 " sweep model.onnx --chip chip.json --engine functional --inputs x.npy "
                 "--set device.read_noise=false --vary device.model=cell.csv,sonos_agrawal2022 "
                 "--replace --out out");
  };
  ASSERT_THAT(again(), AllOf(says("2 run now"), says("2 ok")));
  EXPECT_THAT(again(), says("0 run now"));
  write_cell("0.2");
  EXPECT_THAT(again(), says("1 run now"));
  write_file(folder_ / "out/points/00001/result.json", "");
  EXPECT_THAT(again(), says("1 run now"));
  write_file(folder_ / "parent.json", R"({"extends": "tiny", "adc.bits": 7})");
  EXPECT_THAT(again(), says("2 run now"));
  write_npy(folder_ / "x.npy", test::random_tensor({24, 2, 4, 4}, 6));
  EXPECT_THAT(again(), says("2 run now"));
  save_model("model.onnx", 2);
  EXPECT_THAT(again(), says("2 run now"));
  shell("cp \"$A\" other && echo >> other");
  EXPECT_THAT(again("./other"), says("2 run now"));
}

TEST_F(Sweep, AChangedFileWithABareNameIsNeverReused) {
  const std::string options = "--set controller.firmware=own --vary simd.lanes=16";
  write_file(folder_ / "own", "one");
  ASSERT_THAT(sweep(options), says("1 run now", 2));
  EXPECT_THAT(sweep(options), says("0 run now", 2));
  write_file(folder_ / "own", "two");
  EXPECT_THAT(sweep(options), says("1 run now", 2));
}

TEST_F(Sweep, FailuresAreRowsWithReasons) {
  write_file(folder_ / "sweep.json", R"({"model": "model.onnx", "chip": "tiny", "samples": 4,
    "set": {"array": {"columns": 4}},
    "vary": {"case": [{"array.rows": 256, "stress.lost_packet": null, "adc.retries": 0},
                      {"array.rows": 1,   "stress.lost_packet": null, "adc.retries": 0},
                      {"array.rows": 256, "stress.lost_packet": 1,    "adc.retries": 0},
                      {"array.rows": 256, "stress.lost_packet": null, "adc.retries": 1},
                      {"array.rows": 256, "stress.lost_packet": null, "adc.retries": 2}]},
    "constraints": ["adc.retries * (array.rows - 6) < 500 or noc.routing != 'xy'"]})");
  EXPECT_THAT(shell("\"$A\" sweep sweep.json --out out"), EndsWith("exit 0"));
  EXPECT_THAT(column("status"), ElementsAre("ok", "refused", "chip_failed", "refused", "excluded"));
  EXPECT_THAT(column("reason").at(3), HasSubstr("adc.retries"));
  EXPECT_THAT(column("pareto"), ElementsAre("1", "0", "0", "0", "0"));
}

TEST_F(Sweep, APointThatOverrunsIsStoppedAndLaterTriedAgain) {
  const std::string command =
      "\"$A\" sweep model.onnx --chip tiny --samples 1000000 --vary seed=1,2 --timeout 0.05 --out "
      "out";
  EXPECT_THAT(shell(command), says("no point gave a result", 2));
  EXPECT_THAT(column("status"), Each("timed_out"));
  EXPECT_THAT(shell(command), says("2 run now", 2));
}

TEST_F(Sweep, APointWhoseProcessDiesIsARow) {
  EXPECT_THAT(shell("ulimit -c 0; ulimit -t 1; \"$A\" sweep model.onnx --chip tiny --samples "
                    "1000000 --vary seed=1 --out out"),
              says("signal", 2));
  EXPECT_THAT(column("status"), ElementsAre("crashed"));
}

TEST_F(Sweep, AFullTemporaryFolderIsNoFindingAboutAPoint) {
  const std::string command =
      "\"$A\" sweep model.onnx --chip tiny --inputs x.npy --vary seed=1,2 --jobs 1 --out out";
  write_npy(folder_ / "x.npy", test::random_tensor({2048, 2, 4, 4}, 5));
  // The ideal outputs that a point is measured against are kept in a temporary file.
  EXPECT_THAT(shell("ulimit -f 8; " + command + " --engine functional"),
              says("acimsim.baseline", 2));
  EXPECT_EQ(shell("ls out/points"), "exit 0");
  EXPECT_THAT(shell(command + " --engine functional"), says("2 ok"));
}

TEST_F(Sweep, TextThatLooksLikeAFormulaStaysText) {
  save_model("=1+1", 2);
  ASSERT_THAT(sweep("--vary model=model.onnx,=1+1"), says("2 ok"));
  EXPECT_THAT(column("model"), ElementsAre("model.onnx", "'=1+1"));

  // A layer's name reaches the table within a sentence.
  shell("\"$A\" compile model.onnx --chip tiny -o a.json");
  std::string artifact = read_file(folder_ / "a.json");
  for (const JsonReader& layer : JsonReader::open(folder_ / "a.json")["layers"].items()) {
    const std::string name = '"' + layer["name"].text() + '"';
    for (std::size_t at = artifact.find(name); at != std::string::npos; at = artifact.find(name))
      artifact.insert(at + 1, "=1+1,");
  }
  write_file(folder_ / "a.json", artifact);
  ASSERT_THAT(shell("\"$A\" sweep a.json --vary seed=1 --samples 8 --replace --out out"),
              says("1 ok"));
  EXPECT_THAT(column("bottleneck"),
              ElementsAre(AllOf(testing::StartsWith("The "), HasSubstr("'=1+1,"))));
  EXPECT_THAT(column("pareto"), ElementsAre("1"));
}

TEST_F(Sweep, OnlyItsOwnFilesAreReplaced) {
  for (const char* name : {"sweep.json", "points.csv", "points/00000/result.json"}) {
    write_file(folder_ / "taken" / name, "{}");
    EXPECT_THAT(sweep("--vary seed=1,2", "taken"), says("did not write it", 2));
    EXPECT_EQ(read_file(folder_ / "taken" / name), "{}");
    std::filesystem::remove_all(folder_ / "taken");
  }
  sweep("--vary seed=1,2,3");
  write_file(folder_ / "out/points/00001/notes.txt", "mine");
  sweep("--vary seed=1 --replace");
  EXPECT_EQ(shell("ls out/points out/points/00001"),
            "out/points:\n00000\n00001\n\nout/points/00001:\nnotes.txt\nexit 0");
}

}  // namespace
}  // namespace acim::sweep_test
