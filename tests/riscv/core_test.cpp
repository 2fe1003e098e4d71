#include <gmock/gmock.h>

#include <random>

#include "acim/base/error.hpp"
#include "acim/riscv/bare_metal.hpp"
#include "riscv/machine.hpp"

namespace acim::test {
namespace {

using namespace rv;
using riscv::Cause;
using riscv::Outcome;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Word kBase = 0x80000000;
constexpr Word kHandler = kBase + 0x100;
constexpr Word kToHost = kBase + 0x1000;

Assembly with_handler(Word mode = 0) {
  return Assembly().li(1, kHandler + mode).emit({csrw(kMtvec, 1)});
}

riscv::BareMetalRun run(const Assembly& program, Word tohost = kToHost) {
  return riscv::run_bare_metal(riscv::parse_elf(program.elf(tohost)), {}, 10000);
}

TEST(Core, CyclesFollowTheClassOfEachInstruction) {
  const riscv::Timing timing{.load = 3, .jump = 5, .multiply = 7, .divide = 11};
  const Word laps = 9;
  Assembly program;
  program.li(1, laps).li(2, kBase + 0x200);
  program.emit({load(3, 2, 0), store(3, 2, 4), op(1, 0, 3, 3, 3), op(1, 6, 3, 3, 1),
                addi(1, 1, -1U), branch(1, 1, 0, -20U), csrr(4, kCycle), csrr(5, kInstret)});
  Machine machine(program, timing);
  machine.run();
  EXPECT_EQ(machine.core.reg(4), 4 + laps * (3 + 1 + 7 + 11 + 1) + (laps - 1) * 5 + 1);
  EXPECT_EQ(machine.core.reg(5), 4 + laps * 6 + 1);
}

TEST(Core, EachExceptionReachesTheHandlerAndReturns) {
  const Word at = with_handler().here();
  const std::vector<std::tuple<Word, Cause, Word>> cases{
      {kEcall, Cause::environment_call, 0},
      {kEbreak, Cause::breakpoint, at},
      {0xffffffff, Cause::illegal_instruction, 0xffffffff},
      {op(0x20, 1, 5, 0, 0), Cause::illegal_instruction, op(0x20, 1, 5, 0, 0)},
      {i_type(0x13, 1, 5, 0, 32), Cause::illegal_instruction, i_type(0x13, 1, 5, 0, 32)},
      {load(5, 1, 0, 3), Cause::illegal_instruction, load(5, 1, 0, 3)},
      {csrr(5, 0x7c0), Cause::illegal_instruction, csrr(5, 0x7c0)},
      {csrw(kCycle, 0), Cause::illegal_instruction, csrw(kCycle, 0)},
      {load(5, 0, 8), Cause::load_fault, 8},
      {store(5, 0, 12), Cause::store_fault, 12},
      {jal(5, 6), Cause::misaligned_fetch, at + 6},
      {jalr(5, 1, 3), Cause::misaligned_fetch, kHandler + 2},
      {branch(0, 0, 0, 10), Cause::misaligned_fetch, at + 10}};
  for (const auto& [word, cause, value] : cases) {
    SCOPED_TRACE(word);
    Assembly program = with_handler().emit({word, kWfi}).pad_to(kHandler);
    program.emit({csrr(10, kMcause), csrr(11, kMepc), csrr(12, kMtval), addi(13, 11, 4),
                  csrw(kMepc, 13), kMret});
    Machine machine(program);
    EXPECT_EQ(machine.run(), Outcome::trapped);
    EXPECT_EQ(machine.run(), Outcome::sleeping);
    EXPECT_EQ(machine.core.reg(10), static_cast<Word>(cause));
    EXPECT_EQ(machine.core.reg(11), at);
    EXPECT_EQ(machine.core.reg(12), value);
    EXPECT_EQ(machine.core.reg(5), 0U) << "an instruction that traps writes nothing";
    EXPECT_EQ(machine.core.pc(), at + 8);
  }
}

TEST(Core, TheMostUrgentEnabledInterruptIsVectored) {
  Assembly program = with_handler(1).li(2, 0x880).emit({csrw(kMie, 2), addi(2, 0, 8)});
  program.emit({csrw(kMstatus, 2), kWfi, csrr(6, kMstatus), kWfi}).pad_to(kHandler + 4 * 11);
  program.emit({csrr(5, kMstatus), kMret});
  Machine machine(program);
  EXPECT_EQ(machine.run(0x008), Outcome::sleeping);
  EXPECT_EQ(machine.run(0x888), Outcome::interrupted);
  EXPECT_EQ(machine.core.pc(), kHandler + 4 * 11);
  EXPECT_EQ(machine.run(), Outcome::sleeping);
  EXPECT_EQ(machine.core.reg(5), 0x1880U);
  EXPECT_EQ(machine.core.reg(6), 0x1888U);
}

TEST(Core, WfiEndsWithoutATrapWhileInterruptsAreOff) {
  Machine machine(Assembly().li(2, 0x80).emit({csrw(kMie, 2), kWfi, addi(5, 0, 7), kWfi}));
  EXPECT_EQ(machine.run(), Outcome::sleeping);
  EXPECT_EQ(machine.core.reg(5), 0U);
  EXPECT_EQ(machine.run(0x80), Outcome::interrupted);
  EXPECT_EQ(machine.run(), Outcome::sleeping);
  EXPECT_EQ(machine.core.reg(5), 7U);
  EXPECT_FALSE(machine.core.last_trap());
}

TEST(Core, CsrInstructionsSwapSetAndClear) {
  Assembly program;
  program.li(1, 0xf0).emit({csrw(kMscratch, 1), i_type(0x73, 6, 2, 5, kMscratch),
                            i_type(0x73, 3, 3, 1, kMscratch), csrr(4, kMscratch), csrr(5, kMisa)});
  program.li(1, ~0U).emit(
      {csrw(kMinstret, 1), csrw(kMinstretHigh, 0), csrr(6, kInstret), csrr(7, kInstretHigh)});
  Machine machine(program);
  machine.run();
  const std::vector<Word> expected{0xf0, 0xf5, 0x05, 0x40001100, ~0U, 1};
  for (int i = 0; i < std::ssize(expected); ++i) EXPECT_EQ(machine.core.reg(2 + i), expected[i]);
}

TEST(Core, RunningAheadChangesNothingOnArbitraryCode) {
  std::mt19937 random(1);
  // The handler skips whatever trapped.
  const Assembly start = with_handler()
                             .emit({jal(0, 0x200 - 12)})
                             .pad_to(kHandler)
                             .emit({csrr(31, kMepc), addi(31, 31, 4), csrw(kMepc, 31), kMret});
  for (int trial = 0; trial < 50; ++trial) {
    Assembly program = Assembly(start).pad_to(kBase + 0x200);
    for (int i = 0; i < 1000; ++i) program.emit({(static_cast<Word>(random()) & ~0xcU) | 3});
    Machine ahead(program);
    Machine stepped(program);
    for (int i = 0; i < 1000; ++i) {
      ahead.core.run_ahead(ahead.core.cycles() + 100);
      ahead.core.step();
    }
    for (int i = 0; i < 200000 && stepped.core.cycles() < ahead.core.cycles(); ++i) {
      stepped.core.step();
    }
    ASSERT_EQ(stepped.core.pc(), ahead.core.pc());
    ASSERT_EQ(stepped.core.instructions(), ahead.core.instructions());
    for (int reg = 0; reg < 32; ++reg) ASSERT_EQ(stepped.core.reg(reg), ahead.core.reg(reg));
  }
}

TEST(BareMetal, RunsTheUsualPreambleWhereverItIsLinked) {
  for (const Word base : {0U, 0x10000U, kBase, 0xfff00000U}) {
    Assembly program{base, {}};
    program.li(1, base + 0x100)
        .emit({csrw(kMtvec, 1), csrr(10, kMhartid), csrw(kSatp, 0), csrw(kPmpaddr0, 1),
               csrw(kMedeleg, 0), kFenceI});
    program.emit({addi(10, 10, 42), store(10, 2, -4U), kEcall}).pad_to(base + 0x100);
    program.emit({load(11, 2, -4U), store(11, 1, 0xfc), store(11, 1, 0x104), store(11, 1, 0x100)});
    const riscv::BareMetalRun result = run(program, base + 0x200);
    EXPECT_EQ(result.tohost, 42U);
    EXPECT_EQ(result.instructions, 14);
    EXPECT_EQ(result.cycles, 15);
  }
}

TEST(BareMetal, SaysWhyAProgramCannotFinish) {
  const std::vector<std::pair<Assembly, std::string>> cases{
      {Assembly().emit({jal(0, 0)}), "after 10000 instructions, at pc 0x80000000"},
      {Assembly().emit({kWfi}), "wfi at pc 0x80000000"},
      {Assembly().emit({addi(0, 0, 0), load(1, 0, 4)}), "address 0x00000004 at pc 0x80000004"},
      {Assembly().emit({jalr(0, 0, 0)}), "fetch outside memory"},
      {with_handler().emit({kEcall}), "illegal instruction 0x00000000"}};
  for (const auto& test : cases) {
    EXPECT_THAT([&] { run(test.first); }, ThrowsMessage<ChipFailure>(HasSubstr(test.second)));
  }
  EXPECT_THAT([] { run(Assembly().emit({kWfi}), 16); },
              ThrowsMessage<InputError>(HasSubstr("`tohost` at 0x00000010")));
}

TEST(Elf, RefusesWrongAndTruncatedFiles) {
  const std::string good = Assembly().emit({kWfi}).elf(kToHost);
  EXPECT_EQ(riscv::parse_elf(good).symbols.at("tohost"), kToHost);
  for (std::size_t size = 0; size < good.size(); size += size < 300 ? 1 : 100) {
    EXPECT_THROW(riscv::parse_elf(good.substr(0, size)), InputError) << size;
  }
  const std::vector<std::tuple<std::size_t, char, std::string>> changes{
      {0, 'x', "not an ELF"},
      {EI_CLASS, ELFCLASS64, "32-bit"},
      {offsetof(Elf32_Ehdr, e_machine), EM_ARM, "RISC-V"},
      {offsetof(Elf32_Ehdr, e_type), ET_REL, "not an executable"},
      {offsetof(Elf32_Ehdr, e_flags), EF_RISCV_FLOAT_ABI_DOUBLE, "floating-point"}};
  for (const auto& [position, byte, message] : changes) {
    std::string bad = good;
    bad[position] = byte;
    EXPECT_THAT([&] { riscv::parse_elf(bad); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(Elf, ADamagedFileLoadsInBoundsOrIsRefused) {
  const std::string good = Assembly().emit({kWfi}).elf(kToHost);
  std::vector<std::uint8_t> memory(64);
  std::mt19937 random(2);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bad = good;
    for (int i = 0; i < 3; ++i) bad[random() % 256] = static_cast<char>(random());
    try {
      const riscv::Executable executable = riscv::parse_elf(bad);
      executable.load_into({kBase, memory});
      EXPECT_TRUE((Range{kBase, Index{kBase} + 64}.contains(executable.extent())));
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace acim::test
