#include "acim/soc/link.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "acim/base/files.hpp"
#include "acim/base/trace.hpp"
#include "acim/soc/counter.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"

namespace acim::soc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

enum class State { idle, busy };

/// Does what the test says at each step.
struct Puppet final : Block {
  Puppet(const sc_core::sc_module_name& name, Context& context)
      : Block(name, context, fmt::format("tile.{}", static_cast<const char*>(name))) {}

  void step(Cycle now) override {
    steps.push_back(now);
    if (act) act(now);
  }

  LinkOut<int> out{*this, "out"};
  LinkIn<int> in{*this, "in"};
  StateTimer timer{*this, {{"idle_cycles", "Idle"}, {"busy_cycles", "Busy"}}};
  std::function<void(Cycle)> act;
  std::vector<Cycle> steps;
};

struct BlockTest : test::KernelTest {
  Context context;
  Puppet block{"engine", context};
};

TEST_F(BlockTest, StepsOnceInEveryCycleAskedForAndInNoOther) {
  std::mt19937 random(1);
  std::set<Cycle> asked{0, 70};
  block.wake_at(70);
  block.act = [&](Cycle now) {
    EXPECT_EQ(context.now(), now);
    block.wake_at(now);
    for (int count = 0; count < 2 && asked.size() < 2000; ++count) {
      const Cycle cycle = now + 1 + static_cast<Cycle>(random() % (2U << random() % 9));
      asked.insert(cycle);
      block.wake_at(cycle);
    }
  };
  context.run();
  EXPECT_EQ(block.steps, std::vector<Cycle>(asked.begin(), asked.end()));
}

TEST_F(BlockTest, ThousandsOfBlocksEachKeepTheirOwnAppointments) {
  constexpr int kBlocks = 4200;  // more than one word of words
  std::mt19937 random(2);
  std::deque<Puppet> blocks;
  std::vector<std::set<Cycle>> asked(kBlocks, {0});
  for (int number = 0; number < kBlocks; ++number) {
    Puppet& added = blocks.emplace_back(fmt::format("block_{}", number).c_str(), context);
    added.act = [&, number](Cycle now) {
      if (now > 500) return;
      // Neighbours often ask for the same cycle, on the wheel or beyond it.
      const std::size_t woken = (number + random() % 3) % kBlocks;
      const Cycle cycle = now + 50 * static_cast<Cycle>(1 + random() % 3);
      asked[woken].insert(cycle);
      blocks[woken].wake_at(cycle);
    };
  }
  context.run();
  for (int number = 0; number < kBlocks; ++number) {
    ASSERT_EQ(blocks[number].steps, std::vector<Cycle>(asked[number].begin(), asked[number].end()));
  }
}

TEST(FifoTest, BehavesAsADequeThroughGrowthAndMoves) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 50; ++trial) {
    auto fifo = std::make_unique<Fifo<std::unique_ptr<int>>>();
    std::deque<int> expected;
    for (int step = 0; step < trial * 4; ++step) {
      if (random() % 4 == 0) fifo = std::make_unique<Fifo<std::unique_ptr<int>>>(std::move(*fifo));
      if (expected.empty() || random() % 5 < 3) {
        fifo->push(std::make_unique<int>(expected.emplace_back(step)));
      } else {
        EXPECT_EQ(*fifo->pop(), expected.front());
        expected.pop_front();
      }
      ASSERT_EQ(fifo->size(), expected.size());
    }
  }
}

TEST_F(BlockTest, IsWokenFromOutsideBetweenTicks) {
  block.act = [&](Cycle now) { block.wake_at(now == 0 ? 30 : kNever); };
  context.run_until(10);
  block.wake_at(30);
  block.wake_at(11);
  EXPECT_THROW(block.wake_at(10), std::logic_error);
  context.run_until(1000);
  block.wake_at(1001);
  context.run();
  EXPECT_THAT(block.steps, ElementsAre(0, 11, 30, 1001));
}

TEST_F(BlockTest, AFailureKeepsItsTypeAndStopsTheRun) {
  block.act = [&](Cycle now) {
    block.wake_at(now + 1);
    if (now == 2) fail<ChipFailure>("a hazard");
  };
  EXPECT_THROW(context.run(), ChipFailure);
  EXPECT_THAT(block.steps, ElementsAre(0, 1, 2));
}

/// The cycles in which 100 items, sent as fast as the link allows, arrive.
std::vector<Cycle> stream(LinkShape shape, int stress_cycles, bool receiver_first) {
  test::fresh_kernel();
  Context context;
  context.stress_cycles = stress_cycles;
  Puppet first(receiver_first ? "receiver" : "sender", context);
  Puppet second(receiver_first ? "sender" : "receiver", context);
  Puppet& sender = receiver_first ? second : first;
  Puppet& receiver = receiver_first ? first : second;
  sender.out.connect(receiver.in, shape);
  int sent = 0;
  sender.act = [&](Cycle now) {
    while (sent < 100 && sender.out.can_send(now)) sender.out.send(sent++, now);
  };
  std::vector<Cycle> arrivals;
  receiver.act = [&](Cycle now) {
    for (; receiver.in.peek(now) != nullptr; arrivals.push_back(now)) {
      EXPECT_EQ(receiver.in.pop(now), std::ssize(arrivals));
    }
  };
  context.run();
  context.check_drained();
  return arrivals;
}

TEST(LinkTest, CarriesItsDepthInEachCreditLoop) {
  const std::vector<Cycle> arrivals =
      stream({.depth = 3, .latency = 70, .credit_latency = 2}, 0, false);
  ASSERT_EQ(arrivals.size(), 100);
  for (Index item = 0; item < 100; ++item) EXPECT_EQ(arrivals[item], 70 + item / 3 * 72);
}

TEST(LinkTest, StressDelaysButKeepsOrderWhicheverEndRunsFirst) {
  const std::vector<Cycle> arrivals = stream({.depth = 4}, 9, false);
  ASSERT_EQ(arrivals.size(), 100);
  EXPECT_GT(arrivals.back(), stream({.depth = 4}, 0, false).back());
  EXPECT_EQ(stream({.depth = 4}, 9, true), arrivals);
}

TEST_F(BlockTest, ALinkReportsOverrunsAndLeaks) {
  block.out.connect(block.in);
  block.out.send(1, 0);
  EXPECT_THAT([&] { block.out.send(2, 0); },
              ThrowsMessage<std::logic_error>(HasSubstr("without a credit")));
  block.in.take();
  EXPECT_THAT([&] { context.check_drained(); },
              ThrowsMessage<ChipFailure>(HasSubstr("credit leak: tile.engine.out")));
}

/// An engine that is busy in [10, 30) and [40, 50), with two items queued from cycle 11.
struct TraceTest : BlockTest {
  TraceTest() {
    block.out.connect(block.in, {.depth = 2});
    block.wake_at(10);
    block.wake_at(20);
    block.wake_at(40);
    block.act = [this](Cycle now) {
      if (now == 0 || now == 11) return;  // the start, and the items arriving
      block.timer.enter(State::busy, now, now == 40 ? "conv \"2\"" : "");
      block.timer.enter(State::idle, now + 10);
      if (now == 10) {
        block.out.send(1, now);
        block.out.send(2, now);
      } else {
        block.in.pop(now);
      }
    };
  }

  void record(const TraceOptions& options) {
    context.start_trace(options);
    context.run();
    context.finish_trace(60);
  }

  /// The timeline's slices and depths, in words.
  std::multiset<std::string> events() const {
    std::multiset<std::string> found;
    const nlohmann::json trace = nlohmann::json::parse(read_file(timeline));
    for (const nlohmann::json& event : trace.at("traceEvents")) {
      const auto cycles = [&](const char* key) {
        return std::lround(event.value(key, 0.0) * 1000);
      };
      const std::string name = event.at("name");
      if (event["ph"] == "X") {
        found.insert(fmt::format("{} at {} for {}", name, cycles("ts"), cycles("dur")));
      } else if (event["ph"] == "C") {
        const int depth = event["args"]["queued"];
        found.insert(fmt::format("{} at {} is {}", name, cycles("ts"), depth));
      }
    }
    return found;
  }

  Puppet other{"other", context};
  test::ScratchFolder folder;
  std::string timeline = folder / "trace.json";
  std::string vcd = folder / "trace.vcd";
};

TEST_F(TraceTest, TheTimelineHasJoinedSlicesAndQueueDepths) {
  record({.timeline = timeline});
  EXPECT_THAT(events(),
              ElementsAre("busy at 10 for 20", "busy: conv \"2\" at 40 for 10",
                          "engine.in at 11 is 2", "engine.in at 21 is 1", "engine.in at 41 is 0"));
}

TEST_F(TraceTest, AWindowClipsSlicesAndStartsFromTheTrueDepth) {
  record({.timeline = timeline, .cycles = parse_cycle_range("25:41")});
  EXPECT_THAT(events(), ElementsAre("busy at 25 for 5", "busy: conv \"2\" at 40 for 1",
                                    "engine.in at 25 is 1"));
}

TEST_F(TraceTest, TheVcdHoldsTheChosenBlocksInOrderOfTime) {
  record({.vcd = vcd, .blocks = {"*.eng*"}});
  const std::string text = read_file(vcd);
  EXPECT_THAT(text, Not(HasSubstr("other")));
  EXPECT_THAT(text, HasSubstr("$scope module tile $end\n$scope module engine $end\n"
                              "$var wire 1 s0 idle $end\n$var wire 1 s1 busy $end\n"
                              "$var wire 32 s2 in $end\n$upscope $end\n$upscope $end\n"));
  EXPECT_THAT(text,
              testing::EndsWith("#0\n1s0\n0s1\nb0 s2\n#10\n0s0\n1s1\n#11\nb10 s2\n#21\nb1 s2\n"
                                "#30\n1s0\n0s1\n#40\n0s0\n1s1\n#41\nb0 s2\n"
                                "#50\n1s0\n0s1\n#60\n"));
}

TEST_F(TraceTest, ARunThatFailsStillLeavesItsTrace) {
  test::fresh_kernel();
  {
    Context failing;
    Puppet engine("engine", failing);
    engine.wake_at(7);
    engine.act = [&](Cycle now) {
      engine.timer.enter(State::busy, now);
      if (now == 7) fail<ChipFailure>("a hazard");
    };
    failing.start_trace({.timeline = timeline});
    EXPECT_THROW(failing.run(), ChipFailure);
  }
  EXPECT_THAT(events(), ElementsAre("busy at 0 for 8"));
}

TEST_F(TraceTest, RefusesFiltersThatSelectNothing) {
  const auto refusal = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  for (const char* range : {"", "5", "9:3", "-1:4", "a:b", "1:2:3"}) {
    EXPECT_THAT([&] { parse_cycle_range(range); }, refusal("FIRST:END")) << range;
  }
  EXPECT_THAT(([&] {
                record({.timeline = timeline, .blocks = {"tile", "adc"}});
              }),
              refusal("matches 'adc'"));
  EXPECT_THAT(([&] { record({.timeline = timeline, .cycles = parse_cycle_range("900:")}); }),
              refusal("ended in cycle 60"));
}

}  // namespace
}  // namespace acim::soc
