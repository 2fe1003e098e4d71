#include "acim/artifact/phases.hpp"

#include "acim/artifact/usage.hpp"
#include "acim/base/log.hpp"
#include "acim/estimate/engine.hpp"
#include "acim/report/summary.hpp"
#include "acim/result/file.hpp"
#include "acim/study/study.hpp"
#include "support/refusal.hpp"
#include "system/agreement.hpp"

namespace acim::test::phases {
namespace {

using agreement::Outputs;
using artifact::Program;
using artifact::Task;
using testing::AllOf;
using testing::HasSubstr;

constexpr Index kVectors = 4;
constexpr Index kWidth = 16;

Task& task_named(Program& program, const std::string& name) {
  return *std::ranges::find(program.tasks, name, &Task::name);
}

/// Two tiles each add in phase 0 and again in phase 1: y = x + 15, saturated. What the first tile
/// sends in phase 1 lies where its input lay in phase 0.
Program two_phases(Index batch) {
  Pipeline pipeline({"noc.width=2", "noc.height=1"}, kVectors, kWidth);
  pipeline.buffer_tokens = std::max<Index>(8, batch * kVectors);
  int x = pipeline.input();
  for (int i = 0; i < 4; ++i) {
    x = pipeline.map(fmt::format("add{}", i), i % 2, {x}, {fmt::format("add($0, {})", 1 << i)},
                     DType::u8);
    pipeline.last_task().phase = i / 2;
  }
  pipeline.store(x);
  pipeline.last_task().phase = 1;
  Program& program = pipeline.program;
  program.phase_samples = batch;
  task_named(program, "add2").outbox.value().address =
      task_named(program, "add0").buffers[0].address;
  return pipeline.checked();
}

Outputs sums(const Program& program, Index samples) {
  Outputs outputs;
  for (Index sample = 0; sample < samples; ++sample) {
    Tensor& y = outputs.emplace_back(random_inputs(program.tensors, program.inputs, sample))[0];
    for (Index i = 0; i < y.size(); ++i) y.set(i, std::min(y.at(i) + 15, 255.0));
  }
  return outputs;
}

Outputs functional_outputs(const Program& program, Index samples) {
  RecordedJob recorded(program, program.chip, samples, {1, false});
  functional::run(recorded.job);
  return std::move(recorded.outputs);
}

TEST(Phases, GiveTheSameValuesInWholeAndPartialBatches) {
  for (const Index batch : {1, 3}) {
    const Program program = two_phases(batch);
    for (const Index samples : {1, 3, 7}) {
      SCOPED_TRACE(fmt::format("{} samples in batches of {}", samples, batch));
      const Outputs wanted = sums(program, samples);
      const ChipRun cycle = simulate(program, {.samples = samples});
      EXPECT_TRUE(cycle.outputs == wanted);
      EXPECT_TRUE(functional_outputs(program, samples) == wanted);
      agreement::expect_states_add_up(cycle);
      const ChipRun timing =
          simulate(program, {.samples = samples, .values = false, .build_order = 1});
      EXPECT_EQ(timing.measurement.finished, cycle.measurement.finished);
      EXPECT_TRUE(
          simulate(program, {.samples = samples, .settings = {"stress.delay_cycles=40"}}).outputs ==
          wanted);
      EXPECT_EQ(estimate::Estimator(program).run(program.chip, samples).finished.size(), samples);
    }
  }
}

TEST(Phases, ANodeEndsAWholeBatchBeforeItsNextPhase) {
  const auto second_phase_begins = [](Index batch) {
    const result::Measurement run =
        simulate(two_phases(batch), {.samples = 8, .values = false}).measurement;
    const Range first_phase = run.tasks[1].first_sample.value();
    const Range second_phase = run.tasks[3].first_sample.value();
    EXPECT_GE(second_phase.first, first_phase.end);
    return second_phase.first;
  };
  EXPECT_GT(second_phase_begins(8), second_phase_begins(1));
}

TEST(Phases, ABatchIsNoLargerThanTheHostsRing) {
  const Program program = two_phases(3);
  EXPECT_TRUE(simulate(program, {.samples = 5, .settings = {"host.ring_samples=2"}}).outputs ==
              sums(program, 5));
}

TEST(Phases, RecoverFromAPacketThatIsLostAtAnyPointOfABatch) {
  const Program program = two_phases(3);
  Index recoveries = 0;
  for (int packet = 1; packet <= 7 * kVectors; packet += 3) {
    const ChipRun run =
        simulate(program, {.samples = 7,
                           .settings = {"controller.timeout_cycles=20000",
                                        fmt::format("stress.lost_packet={}", packet)}});
    EXPECT_TRUE(run.outputs == sums(program, 7)) << packet;
    recoveries += run.counters.at("host.controller.recoveries");
  }
  EXPECT_EQ(recoveries, 10);
}

TEST(Phases, SamplesThatArriveOneByOneWaitForNoBatch) {
  const Program program = two_phases(3);
  const Cycle alone = simulate(program).measurement.finished[0];
  for (const bool is_closed_loop : {true, false}) {
    RecordedJob recorded(program, program.chip, 5, {1, false});
    recorded.job.arrival = [&](Index sample) {
      return is_closed_loop ? artifact::Arrival{sample, 0}
                            : artifact::Arrival{0, 4 * alone * sample};
    };
    fresh_kernel();
    const std::vector<Cycle> finished = soc::simulate(recorded.job).finished;
    EXPECT_TRUE(recorded.outputs == sums(program, 5));
    EXPECT_LT(finished[0], 1.2 * static_cast<double>(alone));
    EXPECT_NEAR(finished[4] - finished[3], is_closed_loop ? alone : 4 * alone,
                0.2 * static_cast<double>(alone));
  }
}

TEST(Phases, PassThroughAFile) {
  const ScratchFolder folder;
  const Program program = two_phases(3);
  artifact::save(program, folder / "a.json");
  EXPECT_THAT(read_file(folder / "a.json"),
              AllOf(HasSubstr(R"("firmware_abi": 2)"), HasSubstr(R"("phase_samples": 3)")));
  EXPECT_EQ(simulate(artifact::load(folder / "a.json"), {.samples = 7}).measurement.finished,
            simulate(program, {.samples = 7}).measurement.finished);
}

TEST(Phases, FirmwareThatKnowsNoneRefusesThem) {
  const std::string firmware = source_file("examples/firmware/every_firing.elf").string();
  EXPECT_THAT([&] { simulate(two_phases(1), {.settings = {"controller.firmware=" + firmware}}); },
              testing::ThrowsMessage<ChipFailure>(
                  AllOf(HasSubstr("ABI version 2"), HasSubstr("mapper.max_phases=1"))));
}

std::string refusal_after(const std::function<void(Program&)>& change) {
  Program program = two_phases(2);
  change(program);
  return refusal_of([&] { artifact::check(program); });
}

TEST(Phases, AreCheckedForOrderAndForWhatIsLiveTogether) {
  EXPECT_THAT(refusal_after([](Program& p) { task_named(p, "add0").phase = 2; }),
              HasSubstr("phase:"));
  EXPECT_THAT(refusal_after([](Program& p) { task_named(p, "add3").phase = 0; }),
              HasSubstr("cannot come before that of 'add2'"));
  EXPECT_THAT(refusal_after([](Program& p) {
                task_named(p, "add2").buffers[0].address = task_named(p, "add0").outbox->address;
              }),
              HasSubstr("lies inside"))
      << "a buffer is live from the phase that writes it";
  EXPECT_THAT(refusal_after([](Program& p) {
                for (Task& task : p.tasks) task.phase = 0;
              }),
              HasSubstr("lies inside"));
}

TEST(Turns, AndScatteredOutputsAreChecked) {
  EXPECT_THAT(refusal_after([](Program& p) { task_named(p, "add1").step_run = 2; }),
              HasSubstr("step_run"));
  EXPECT_THAT(refusal_after([](Program& p) { task_named(p, "add1").output_strides = {kWidth}; }),
              HasSubstr("one for each loop"));
  EXPECT_THAT(refusal_after([](Program& p) {
                task_named(p, "add1").output_strides = {kWidth, 0};
              }),
              HasSubstr("strides: loop 1"));
  EXPECT_THAT(refusal_after([](Program& p) {
                task_named(p, "add1").buffers[0].turns = {1, 2, 2};
              }),
              HasSubstr("turns:"));
  EXPECT_THAT(refusal_after([](Program& p) {
                task_named(p, "add1").buffers[0].turns = {0, 1, 2};
              }),
              HasSubstr("keeps too few"));
}

/// Its line buffers together need more SRAM than the tiles have.
OnnxBuilder deep_chain() {
  OnnxBuilder model;
  std::string x = model.input({1, 8, 4, 16});
  for (int layer = 0; layer < 16; ++layer) x = model.node("Relu", {model.conv(x, 8, 8, 3)});
  model.output(x);
  return model;
}

const std::vector<std::string> kShortOfSram{"noc.width=2", "noc.height=1", "sram.bytes=3072"};

TEST(Phases, OfACompiledModelAgreeInEveryEngine) {
  const agreement::Compiled compiled = agreement::compile(deep_chain(), kShortOfSram);
  ASSERT_GT(artifact::count_phases(compiled.program), 1);
  agreement::expect_engines_agree(compiled, 1);
  const ChipRun run = simulate(compiled.program, {.values = false});
  const std::vector<Index> used = artifact::sram_in_use(compiled.program);
  EXPECT_EQ(used[0], run.counters.at("tile_0_0.sram.allocated_bytes"));
  EXPECT_EQ(used[1], run.counters.at("tile_1_0.sram.allocated_bytes"));
}

TEST(Phases, AreInTheResultAndServeEveryScenario) {
  set_quiet(true);
  const ScratchFolder folder;
  study::RunRequest request;
  request.model = deep_chain().save(folder / "model.onnx");
  request.settings = config::parse_settings(kShortOfSram);
  request.engine = study::Engine::timing;
  request.samples = 1;
  request.out = folder / "out";
  fresh_kernel();
  study::run(request, soc::simulate);
  const result::Result result = result::read_result(folder / "out" / "result.json");
  const Index phases = result.summary.phases.value();
  EXPECT_THAT(report::summary_text(result), HasSubstr(fmt::format("in {} phases", phases)));
  EXPECT_EQ(result.layers.front().phase, 0);
  EXPECT_EQ(result.layers.back().phase, phases - 1);
  EXPECT_EQ(result.sram.at(0).capacity_bytes, 3072);
  EXPECT_EQ(result.bounds.at(0).resource, "array");

  request.samples.reset();
  using Kind = study::ScenarioRequest::Kind;
  for (const study::ScenarioRequest& scenario :
       {study::ScenarioRequest{Kind::single_stream, 4}, {Kind::multi_stream, 2, 3}}) {
    request.scenario = scenario;
    fresh_kernel();
    const double least_s =
        study::run(request, soc::simulate).scenario.value().latency.value().least_s;
    const double samples = static_cast<double>(scenario.samples_per_query.value_or(1));
    EXPECT_GT(least_s, 0.99 * result.summary.latency_s.value());
    EXPECT_LT(least_s, 1.05 * samples * result.summary.latency_s.value());
  }
}

}  // namespace
}  // namespace acim::test::phases
