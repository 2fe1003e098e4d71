#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "acim/artifact/file.hpp"
#include "acim/base/files.hpp"
#include "support/files.hpp"
#include "support/pipeline.hpp"

namespace acim::artifact {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::filesystem::path kExample = test::source_file("examples/hand_written/two_tiles.json");

Program with_weights(std::uint64_t seed) {
  test::Pipeline pipeline({"noc.width=2"}, 3, 40);
  pipeline.store(pipeline.product("product", 1, pipeline.input(),
                                  test::random_tensor(DType::i8, {30, 5}, seed, -127, 127), 10));
  return pipeline.checked();
}

TEST(ArtifactFile, SurvivesARoundTrip) {
  const test::ScratchFolder first;
  const test::ScratchFolder second;
  for (const Program& program : {load(kExample), with_weights(1)}) {
    save(program, first / "a.json");
    const Program loaded = load(first / "a.json");
    save(loaded, second / "a.json");
    EXPECT_EQ(read_file(first / "a.json"), read_file(second / "a.json"));
    for (std::size_t task = 0; task < program.tasks.size(); ++task) {
      EXPECT_EQ(loaded.tasks[task].operation, program.tasks[task].operation);
    }
    for (std::size_t tensor = 0; tensor < program.tensors.size(); ++tensor) {
      if (!program.tensors[tensor].constant) continue;
      EXPECT_EQ(*loaded.tensors[tensor].constant, *program.tensors[tensor].constant);
    }
  }
}

TEST(ArtifactFile, RefusesAnotherArtifactsTensorFile) {
  const test::ScratchFolder folder;
  save(with_weights(1), folder / "a.json");
  save(with_weights(2), folder / "b.json");
  std::filesystem::rename(tensor_file_of(folder / "b.json"), tensor_file_of(folder / "a.json"));
  EXPECT_THAT([&] { load(folder / "a.json"); },
              ThrowsMessage<InputError>(HasSubstr("holds other values")));
}

TEST(ArtifactFile, EachMistakeIsNamedWithItsFileAndField) {
  struct Mistake {
    std::string right;
    std::string wrong;
    std::string message;
  };
  const std::vector<Mistake> mistakes{
      {R"("format_version": 1)", R"("format_version": 2)", "from a later acimsim"},
      {R"("step_loops": 1)", R"("steploops": 1)", "step_loops"},
      {R"("node": "tile_0_0")", R"("node": "tile_5_0")", "there is no node 'tile_5_0'"},
      {R"("output": "partials")", R"("output": "partial")", "there is no tensor 'partial'"},
      {R"("output": "partials")", R"("output": "results")",
       "tensor 'partials': element 0 is written by no task"},
      {"[100, -50, 20, 127]", "[100, -50, 20]", "needs a flat list of 4"},
      {R"("window": [0, 2])", R"("window": [0, 1])", "window: the task reads elements [0, 2]"},
      {R"("steps": 2, "address": 32)", R"("steps": 2, "address": 2)",
       "lies inside the buffer for 'vectors'"},
      {R"("steps": 2, "address": 32)", R"("steps": 2, "address": 65530)", "leave the 65536 bytes"},
      {R"("offset": 2, "strides")", R"("offset": 3, "strides")", "task 'bottom'"},
      {R"("array": 1, "weights")", R"("array": 0, "weights")", "is on another tile"},
      {R"("array": 1, "weights")", R"("array": 1, "row": 1023, "weights")",
       "do not fit array.rows = 1024"},
      {R"("node": "tile_1_0", "tensor")", R"("node": "tile_0_0", "tensor")",
       "list it in residents for tile_1_0"},
      {"max(%1, 0)", "max(%2, 0)", "expression"},
      {R"("outputs": ["y"])", R"("outputs": ["results"])", "must be a host tensor"},
  };
  const test::ScratchFolder folder;
  for (const Mistake& mistake : mistakes) {
    std::string text = read_file(kExample);
    write_file(folder / "bad.json",
               text.replace(text.find(mistake.right), mistake.right.size(), mistake.wrong));
    EXPECT_THAT([&] { load(folder / "bad.json"); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("bad.json"), HasSubstr(mistake.message))))
        << mistake.wrong;
  }
}

/// A window of three vectors, padded by one at each end, that moves by `stride`.
Program sliding_window(Index stride) {
  test::Pipeline pipeline({}, 6, 4);
  pipeline.copy("window", 0, pipeline.input());
  kernel::Operation& operation = pipeline.last_task().operation;
  operation.kernel = kernel::Kernel::reduce;
  operation.loops = {6 / stride, 4};
  operation.reduction = {3};
  operation.inputs[0].address = {-4, {4 * stride, 1, 4}};
  operation.inputs[0].guards = {{{-1, {stride, 0, 1}}, 6}};
  return pipeline.program;
}

TEST(Demand, FollowsAWindowThroughItsPadding) {
  const Program program = sliding_window(1);
  const Demand held = demand(program, program.tasks[1], program.tasks[1].buffers[0]);
  EXPECT_THAT(held.needed, ElementsAre(2, 3, 4, 5, 6, 6));
  EXPECT_THAT(held.done_with, ElementsAre(0, 1, 2, 3, 4, 6));
  EXPECT_EQ(held.skipped, 0);
}

TEST(Demand, AReplicaGivesUpWhatItNeverReads) {
  Program program = sliding_window(2);
  program.tasks[1].first_step = 1;
  program.tasks[1].step_stride = 2;
  const Demand held = demand(program, program.tasks[1], program.tasks[1].buffers[0]);
  EXPECT_THAT(held.needed, ElementsAre(4));
  EXPECT_THAT(held.done_with, ElementsAre(6));
  EXPECT_EQ(held.skipped, 1);
}

}  // namespace
}  // namespace acim::artifact
