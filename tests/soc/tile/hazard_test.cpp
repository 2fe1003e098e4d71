#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/runs.hpp"

namespace acim::test {
namespace {

using artifact::Notice;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// load -> "first" on tile_1_0 -> "second" on tile_0_0, which is the slower -> store.
struct TwoStages : Pipeline {
  int between;

  TwoStages() : Pipeline({"noc.width=2", "noc.height=1", "noc.flit_bytes=8"}, 12, 512) {
    buffer_tokens = 2;
    between = copy("first", 1, input());
    store(product("second", 0, between, random_tensor(DType::i8, {512, 8}, 1, -127, 127)));
  }
  artifact::Task& first() { return program.tasks[1]; }
  artifact::Task& second() { return program.tasks[2]; }
};

auto fails_with(const auto& message) { return ThrowsMessage<ChipFailure>(message); }

TEST(Checkers, CatchAReadBeforeTheWriteLanded) {
  TwoStages stages;
  stages.second().pacing.wait_for_inputs = false;
  EXPECT_THAT([&] { simulate(stages.checked()); },
              fails_with(AllOf(HasSubstr("read before the write landed"),
                               HasSubstr("'second' on tile_0_0"))));
}

TEST(Checkers, CatchAnOverwriteOfASlotInUse) {
  TwoStages stages;
  stages.first().pacing.reserve_outputs = false;
  EXPECT_THAT([&] { simulate(stages.checked(), {.values = false}); },
              fails_with(HasSubstr("overwrite of a slot still in use")));
}

TEST(Checkers, CatchAFlagThatOvertakesItsDataButPassOrderedOnes) {
  TwoStages stages;
  const ChipRun counted = simulate(stages.checked(), {.samples = 2});
  for (const Notice notice : {Notice::ordered, Notice::barrier}) {
    stages.program.flows[stages.between].notice = notice;
    const ChipRun flagged =
        simulate(stages.checked(), {.samples = 2, .settings = {"stress.delay_cycles=20"}});
    EXPECT_EQ(flagged.outputs, counted.outputs);
    EXPECT_EQ(flagged.counters.at("tile_1_0.dma.event_packets") -
                  counted.counters.at("tile_1_0.dma.event_packets"),
              24);
  }
  stages.program.flows[stages.between].notice = Notice::flag;
  EXPECT_THAT([&] { simulate(stages.checked()); },
              fails_with(HasSubstr("ready flag overtook its data")));
}

TEST(Checkers, CatchACreditThatNeverComesHome) {
  TwoStages stages;
  EXPECT_THAT([&] { simulate(stages.checked(), {.settings = {"stress.lost_credit=3"}}); },
              fails_with(HasSubstr("credit leak")));
}

TEST(Checkers, CatchAnAccumulatorOverflow) {
  TwoStages stages;
  EXPECT_THAT([&] { simulate(stages.checked(), {.settings = {"simd.accumulator_bits=16"}}); },
              fails_with(HasSubstr("accumulator overflow: task 'second'")));
}

TEST(Deadlock, NamesTheTasksThatWaitForEachOther) {
  // The skip connection holds one vector, but the other branch needs all four before it gives one.
  Pipeline pipeline({"noc.width=3", "noc.height=1"}, 4, 16);
  const int source = pipeline.copy("source", 0, pipeline.input());
  const int reversed = pipeline.copy("reverse", 1, source);
  pipeline.last_task().operation.inputs[0].address = {3 * 16, {-16, 1}};
  const int sum = pipeline.map("join", 2, {source, reversed}, {"add($0, $1)"}, DType::i32);
  pipeline.last_task().buffers[0].tokens = 1;
  pipeline.store(sum);
  EXPECT_THAT([&] { simulate(pipeline.checked()); },
              fails_with(AllOf(HasSubstr("task 'source' on tile_0_0 waits for room in the 1-token "
                                         "buffer for 'source' of task 'join'"),
                               HasSubstr("task 'join' on tile_2_0 waits for 'reverse'"),
                               HasSubstr("task 'reverse' on tile_1_0 waits for 'source'"))));
  pipeline.program.tasks[3].buffers[0].tokens = 4;
  EXPECT_EQ(simulate(pipeline.checked(), {.samples = 3}).outputs.size(), 3);
}

TEST(Recovery, ALostPacketTimesOutAndTheRunResumesWithTheSameOutputs) {
  TwoStages stages;
  const ChipRun clean = simulate(stages.checked(), {.samples = 4});
  EXPECT_THAT(
      [&] { simulate(stages.checked(), {.samples = 4, .settings = {"stress.lost_packet=60"}}); },
      fails_with(HasSubstr("deadlock")));
  const ChipRun recovered = simulate(
      stages.checked(),
      {.samples = 4, .settings = {"stress.lost_packet=60", "controller.timeout_cycles=100000"}});
  EXPECT_EQ(recovered.outputs, clean.outputs);
  EXPECT_EQ(recovered.counters.at("host.controller.recoveries"), 1);
}

TEST(Recovery, ForgetsTheBarriersOfTheLostStep) {
  TwoStages stages;
  stages.program.flows[stages.input()].notice = Notice::barrier;
  const RunOptions lossy{.settings = {"stress.lost_packet=1", "controller.timeout_cycles=100000"}};
  EXPECT_EQ(simulate(stages.checked(), lossy).outputs, simulate(stages.checked()).outputs);
}

TEST(HostRing, ASlotIsNotReusedWhileAnUnreadTailIsLoading) {
  Pipeline pipeline({"noc.width=1", "noc.height=1", "host.ring_samples=1"}, 64, 512);
  const int head = pipeline.copy("head", 0, pipeline.input());
  pipeline.last_task().operation.inputs[0].address.strides[0] = 0;
  pipeline.store(head);
  pipeline.program.tensors[head].shape[0] = pipeline.program.tensors.back().shape[0] = 1;
  pipeline.program.tasks[1].operation.loops[0] = pipeline.last_task().operation.loops[0] = 1;
  EXPECT_EQ(simulate(pipeline.checked(), {.samples = 3}).outputs.size(), 3);
}

TEST(Pacing, ABarrierAfterEveryStepEndsTheOverlap) {
  TwoStages stages;
  const ChipRun overlapped = simulate(stages.checked());
  stages.second().pacing.barrier = true;
  const ChipRun serial = simulate(stages.checked());
  EXPECT_EQ(serial.outputs, overlapped.outputs);
  EXPECT_GT(serial.measurement.finished[0], overlapped.measurement.finished[0] + 11 * 16);
}

}  // namespace
}  // namespace acim::test
