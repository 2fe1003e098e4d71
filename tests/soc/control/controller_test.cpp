#include "acim/base/files.hpp"
#include "soc/control/bench.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/riscv.hpp"

namespace acim::test {
namespace {

using namespace rv;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Controller, QueuesOneCommandForEachSampleAndKeepsEnginesBusy) {
  Bench bench({});
  bench.run_to_done(7);
  EXPECT_THAT(bench.engines[0]->firsts(0), ElementsAre(0, 5, 10, 15, 20, 25, 30));
  EXPECT_THAT(bench.engines[1]->firsts(1), ElementsAre(0, 2, 4, 6, 8, 10, 12));
  const auto& log = bench.engines[0]->log;
  EXPECT_EQ(log.back().end - log.front().begin, 7 * 5 * bench.engines[0]->step_cycles);

  auto counters = bench.counters();
  EXPECT_EQ(counters["tile_0.commands"], 14);
  EXPECT_EQ(counters["tile_0.stalled_cycles"], 0);
  EXPECT_EQ(counters["tile_0.busy_cycles"] + counters["tile_0.sleeping_cycles"],
            bench.context.now());
  EXPECT_EQ(counters["tile_0.interrupts"], 1 + 14);
}

TEST(Controller, SleepsHoweverLongTheEnginesTake) {
  std::vector<Index> busy;
  for (const Cycle step_cycles : {1000, 1'000'000'000}) {
    Bench bench({});
    bench.engines[0]->step_cycles = step_cycles;
    bench.run_to_done(3);
    busy.push_back(bench.counters()["tile_0.busy_cycles"]);
  }
  EXPECT_EQ(busy[0], busy[1]);
}

TEST(Controller, HundredsOfTasksRunWhileOneIsStuck) {
  Plan plan;
  plan.config.queue_commands = 1;
  for (int task = 2; task < 400; ++task) {
    plan.tiles[0].tasks.push_back(make_task("more", artifact::Engine::simd, task % 4));
  }
  Bench bench(plan);
  bench.engines[0]->may_begin = [](const Command& command) { return command.task != 0; };
  bench.start(3);
  bench.context.run();
  for (int task = 2; task < 400; ++task) {
    EXPECT_EQ(bench.engines[0]->firsts(task).size(), task % 4 == 0 ? 0U : 3U);
  }
  EXPECT_THAT(bench.tiles[0]->describe_wait(), HasSubstr("until task conv completes"));
  EXPECT_THAT(bench.host->describe_wait(), HasSubstr("tile_0 to report done"));
}

TEST(Controller, TheRunAheadLimitChangesNothing) {
  for (const int stress_cycles : {0, 60}) {
    std::vector<std::pair<std::map<std::string, Index>, std::vector<Cycle>>> results;
    for (const Cycle limit : {1, 7, 10000}) {
      Plan plan;
      plan.stress_cycles = stress_cycles;
      for (ControllerSetup& tile : plan.tiles) tile.run_ahead_cycles = limit;
      Bench bench(plan);
      bench.engines[0]->step_cycles = 3;
      bench.run_to_done(9);
      results.emplace_back(bench.counters(), bench.host->finish_cycles());
      EXPECT_EQ(results.back(), results.front());
    }
  }
}

TEST(Firmware, RefusesTasksThatTheHardwareCannotRun) {
  using Damage = std::function<void(ControllerSetup&)>;
  const std::vector<std::tuple<Damage, AcimFault, std::string>> cases{
      {[](auto& s) { ++s.tasks[1].buffers[1].bytes; }, ACIM_FAULT_BUFFER_BOUNDS, "task pool"},
      {[](auto& s) { s.tasks[1].buffers[0].address = -4U; }, ACIM_FAULT_BUFFER_BOUNDS, "SRAM"},
      {[](auto& s) { ++s.tasks[0].regions[0].row; }, ACIM_FAULT_REGION_BOUNDS, "task conv"},
      {[](auto& s) { ++s.tasks[0].regions[0].columns; }, ACIM_FAULT_REGION_BOUNDS, "array"},
      {[](auto& s) { s.tile.weight_handles = {8}; }, ACIM_FAULT_WEIGHT_HANDLE, "weights"},
      {[](auto& s) { s.tasks[0].regions[0].array = 1; }, ACIM_FAULT_WEIGHT_HANDLE, "weights"},
      {[](auto& s) { ++s.tile.calibration_epoch; }, ACIM_FAULT_CALIBRATION_EPOCH, "calibration"},
      {[](auto& s) { ++s.tile.health_epoch; }, ACIM_FAULT_HEALTH_EPOCH, "health"}};
  for (const auto& [damage, cause, words] : cases) {
    Plan plan;
    damage(plan.tiles[1]);
    Bench bench(plan);
    bench.start(2);
    bench.context.run();
    EXPECT_EQ(bench.driver->events_seen, kFaultRaised);
    EXPECT_EQ(bench.driver->read(HostRegister::fault_node), 1U);
    EXPECT_EQ(bench.driver->read(HostRegister::fault_cause), cause);
    EXPECT_THAT(bench.host->describe_fault(), AllOf(HasSubstr("tile_1"), HasSubstr(words)));
    EXPECT_EQ(bench.counters()["tile_1.faults"], 1);
    EXPECT_TRUE(bench.engines[1]->log.empty());
    EXPECT_FALSE(bench.driver->write(HostRegister::start, 1));
  }
}

TEST(Firmware, RefusesATableOfAnotherAbiVersion) {
  struct Wires : riscv::Bus {
    virtual ~Wires() = default;
    std::map<Word, Word> registers{{ACIM_REG_ABI_VERSION, ACIM_ABI_VERSION}};
    Reply access(bool write, Word address, int /*bytes*/, Word& value) override {
      Word& held = registers[address - ACIM_REGISTER_BASE];
      value = held = write ? value : held;
      return {};
    }
  } wires;
  BootImage image = load_firmware({});
  ++image.memory[image.table_address - ACIM_MEMORY_BASE];
  riscv::Core core({ACIM_MEMORY_BASE, image.memory}, wires, {}, image.entry_point);
  core.set_reg(riscv::Core::kStackPointer, ACIM_MEMORY_BASE + image.memory.size());
  core.set_reg(riscv::Core::kFirstArgument, image.table_address);
  while (core.step() == riscv::Outcome::retired) {
  }
  EXPECT_EQ(wires.registers[ACIM_REG_OUTBOX_SUBJECT], ACIM_MAIL_FAULT);
  EXPECT_EQ(wires.registers[ACIM_REG_OUTBOX_VALUE], ACIM_FAULT_ABI);
}

TEST(Firmware, TheCheckedInImagesMatchTheirSources) {
  const std::string recorded = read_file(source_file("src/firmware/compiler-version.txt"));
  if (!output_of("riscv64-unknown-elf-gcc --version 2>&1").value_or("").starts_with(recorded)) {
    GTEST_SKIP() << "needs " << recorded;
  }
  const ScratchFolder folder;
  for (const std::string name :
       {"src/firmware/controller", "src/firmware/phases", "examples/firmware/every_firing"}) {
    ASSERT_TRUE(
        output_of(fmt::format("'{}' '{}' '{}'", source_file("src/firmware/build.sh").string(),
                              source_file(name + ".c").string(), (folder / "new.elf").string())));
    EXPECT_TRUE(read_file(folder / "new.elf") == read_file(source_file(name + ".elf")))
        << "run src/firmware/build.sh " << name << ".c " << name << ".elf";
  }
}

TEST(UserFirmware, IssuingEveryFiringStarvesTheArray) {
  Plan plan;
  plan.tiles[0].tasks = {make_task("conv", artifact::Engine::ace, 200)};
  std::vector<double> utilisation;
  for (const std::string& firmware :
       {plan.config.firmware, source_file("examples/firmware/every_firing.elf").string()}) {
    plan.config.firmware = firmware;
    Bench bench(plan);
    bench.engines[0]->step_cycles = 10;
    bench.run_to_done(2);
    const auto& log = bench.engines[0]->log;
    utilisation.push_back(2 * 200 * 10 / static_cast<double>(log.back().end - log.front().begin));
  }
  EXPECT_EQ(utilisation[0], 1);
  EXPECT_LT(utilisation[1], 0.35);
}

/// Runs firmware of a few instructions, in which x1 points at the registers, on one tile.
class TinyFirmware : public testing::Test {
 protected:
  TinyFirmware() {
    plan_.tiles.resize(1);
    plan_.config.firmware = folder_ / "tiny.elf";
    plan_.config.spin_limit_cycles = 5000;
  }

  static Assembly program() { return Assembly().emit({lui(1, ACIM_REGISTER_BASE)}); }
  std::unique_ptr<Bench> run(const Assembly& firmware) {
    write_file(plan_.config.firmware, firmware.elf());
    auto bench = std::make_unique<Bench>(plan_);
    bench->context.run();
    return bench;
  }

  ScratchFolder folder_;
  Plan plan_;
};

TEST_F(TinyFirmware, TimerAndInterruptTimingFollowTheFormula) {
  plan_.config.register_cycles = 4;
  plan_.config.trap_cycles = 9;
  const Word handler = ACIM_MEMORY_BASE + 0x100;
  Assembly firmware = program().li(2, handler).emit({csrw(kMtvec, 2), addi(2, 0, ACIM_IRQ_TIMER)});
  firmware.emit({csrw(kMie, 2), addi(2, 0, 8), csrw(kMstatus, 2), addi(2, 0, 1000)});
  const Cycle before = std::ssize(firmware.words);
  firmware.emit({store(2, 1, ACIM_REG_TIMER), kWfi}).pad_to(handler).emit({csrw(kMie, 0), kWfi});
  const auto bench = run(firmware);
  auto counters = bench->counters();
  EXPECT_EQ(bench->context.now(), before + 1000 + 9 + 2);
  EXPECT_EQ(counters["tile_0.busy_cycles"], before + (1 + 4) + 1 + 9 + 2);
  EXPECT_EQ(counters["tile_0.instructions"], before + 4);
  EXPECT_EQ(counters["tile_0.interrupts"], 1);
}

TEST_F(TinyFirmware, AWriteToAFullQueueStallsUntilThereIsRoom) {
  plan_.config.queue_commands = 1;
  const Word issue = store(0, 1, ACIM_REG_COMMAND_TASK);
  const auto bench = run(program().emit(
      {addi(2, 0, 1), store(2, 1, ACIM_REG_COMMAND_STEPS), issue, issue, issue, kWfi}));
  // The third is tried 4 cycles after the first. Its credit comes when the second begins, a step
  // after the first did, plus a cycle on the link each way.
  EXPECT_EQ(bench->counters()["tile_0.stalled_cycles"], bench->engines[0]->step_cycles + 2 - 4);
}

TEST_F(TinyFirmware, FailuresNameTheTileThePcAndTheCause) {
  const Word set_timer = store(2, 1, ACIM_REG_TIMER);
  const std::vector<std::tuple<Assembly, std::string, std::string>> cases{
      {program().emit({0}), "0x80000004", "illegal instruction"},
      {program().emit({load(2, 1, 0x400)}), "0x80000004", "load fault on address 0x40000400"},
      {program().emit({store(2, 1, ACIM_REG_TIMER, 0)}), "0x80000004", "store fault"},
      {program().emit({jal(0, 0)}), "0x80000004", "controller.spin_limit_cycles"},
      {program().emit({load(2, 1, ACIM_REG_COMPLETION), jal(0, -4U)}), "0x8000000", "spins"},
      {program().emit({addi(2, 0, ACIM_IRQ_TIMER), csrw(kMie, 2), set_timer, kWfi, jal(0, -8U)}),
       "0x800000", "spins"},
      {program().emit({store(1, 1, ACIM_REG_COMMAND_TASK)}), "0x80000004", "has 2 tasks"},
      {program().emit({addi(2, 0, 6), store(2, 1, ACIM_REG_COMMAND_STEPS),
                       store(0, 1, ACIM_REG_COMMAND_TASK)}),
       "0x8000000c", "6 steps for task conv, which has 5 left"}};
  for (const auto& test : cases) {
    EXPECT_THAT(
        [&] { run(std::get<0>(test)); },
        ThrowsMessage<ChipFailure>(AllOf(HasSubstr("tile_0"), HasSubstr("pc " + std::get<1>(test)),
                                         HasSubstr(std::get<2>(test)))));
  }
}

TEST_F(TinyFirmware, MailOutsideTheProtocolIsAFault) {
  const auto bench = run(program().emit({store(0, 1, ACIM_REG_OUTBOX_SUBJECT), kWfi}));
  EXPECT_EQ(bench->driver->read(HostRegister::fault_cause), ACIM_FAULT_PROTOCOL);
}

TEST_F(TinyFirmware, FirmwareThatCannotBeLoadedNamesTheFix) {
  const auto refuses = [](const char* words) {
    return ThrowsMessage<InputError>(HasSubstr(words));
  };
  EXPECT_THAT([&] { Bench bench(plan_); },
              AllOf(refuses("controller.firmware"), refuses("tiny.elf")));
  EXPECT_THAT([&] { run({0x1000, {kWfi}}); }, refuses("link it at 0x80000000"));
  plan_.config.memory_bytes = 4096;
  plan_.tiles[0].tasks.resize(200);
  EXPECT_THAT([&] { run(program()); }, refuses("set controller.memory_bytes to at least"));
}

TEST(Setup, DescribesEachNodeOfAProgram) {
  artifact::Program program;
  program.chip.analog.array.count = 2;
  program.tensors = {{"x", DType::u8, {6, 4}, {}, {}}, {"w", DType::i8, {4, 3}, {}, {}}};
  program.flows.resize(2);
  program.flows[0].token_elements = 4;
  program.flows[1].home = artifact::Home::host;
  program.arrays = {{0, 0}, {5, 1}};
  program.tasks.resize(2);
  artifact::Task& conv = program.tasks[0];
  conv.name = "conv";
  conv.node = 5;
  conv.operation.loops = {6, 3};
  conv.step_loops = 1;
  conv.buffers = {{0, {0, 4}, 2, 64}};
  conv.regions = {{1, 8, 9, 1, {}, 0, 0, {}}};
  program.tasks[1].node = program.chip.noc.host_terminal();
  program.tasks[1].output = 1;

  const ControllerSetup tile = controller_setup(program, program.chip, 5);
  ASSERT_EQ(tile.tasks.size(), 1U);
  EXPECT_EQ(tile.tasks[0].steps, 6);
  EXPECT_THAT(tile.tasks[0].buffers, ElementsAre(testing::FieldsAre(64U, 8U)));
  EXPECT_THAT(tile.tasks[0].regions, ElementsAre(testing::FieldsAre(1U, 1U, 8U, 4U, 9U, 3U)));
  EXPECT_THAT(tile.tile.weight_handles, ElementsAre(ACIM_NONE, 1U));
  const HostSetup host = host_setup(program, program.chip);
  EXPECT_THAT(host.nodes, ElementsAre(testing::FieldsAre(5, "tile_5_0", ElementsAre("conv"))));
  EXPECT_THAT(host.tasks, ElementsAre(testing::Field(&TaskSetup::writes_host, true)));
}

}  // namespace
}  // namespace acim::test
