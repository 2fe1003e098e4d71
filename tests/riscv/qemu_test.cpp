#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <random>

#include "acim/base/files.hpp"
#include "riscv/machine.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace acim::test {
namespace {

using namespace rv;

constexpr int kOperations = 3000;
constexpr Word kImageBase = 0x10000;
constexpr Word kData = kImageBase + 0x20000;
constexpr Word kScratchBytes = 4096;
constexpr Word kDataBytes = kScratchBytes + 4 * kOperations;

/// Random operations, each followed by a store of its result to a log, so that no later one can
/// hide an error. At the end a Linux system call prints the scratch memory and the log.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {
    for (Word reg = 1; reg < kScratch; ++reg) code_.li(reg, value());
    code_.li(kScratch, kData + kScratchBytes / 2).li(kLog, kData + kScratchBytes);
    for (int i = 0; i < kOperations; ++i) {
      const Word rd = reg();
      emit_operation(rd);
      code_.emit({store(rd, kLog, 0), addi(kLog, kLog, 4)});
    }
    code_.li(10, 1).li(11, kData).li(12, kDataBytes).li(17, 64).emit({kEcall});  // write
    code_.li(10, 0).li(17, 93).emit({kEcall});                                   // exit
    code_.pad_to(kData);
    while (code_.here() < kData + kDataBytes) code_.emit({value()});
  }

  const Assembly& code() const { return code_; }

 private:
  static constexpr Word kScratch = 30;
  static constexpr Word kLog = 31;

  Word below(Word limit) { return random_() % limit; }
  Word reg() { return below(kScratch); }
  Word value() {
    constexpr std::array<Word, 8> kEdges{0, 1, 31, 32, 0x7fffffff, 0x80000000, 0xffff8000, ~0U};
    return below(2) == 0 ? kEdges[below(kEdges.size())] : static_cast<Word>(random_());
  }

  void emit_operation(Word rd) {
    const Word funct3 = below(8);
    const Word alternate = (funct3 == 0 || funct3 == 5) && below(2) == 0 ? 0x20 : 0;
    const Word offset = below(kScratchBytes - 3) - kScratchBytes / 2;
    switch (below(10)) {
      case 0: code_.li(rd, value()); break;
      case 1: code_.emit({op(alternate, funct3, rd, reg(), reg())}); break;
      case 2:
      case 3: code_.emit({op(1, funct3, rd, reg(), reg())}); break;
      case 4:
        code_.emit({i_type(0x13, funct3, rd, reg(),
                           funct3 % 4 == 1 ? alternate << 5 | below(32) : value())});
        break;
      case 5: code_.emit({load(rd, kScratch, offset, std::array{0, 1, 2, 4, 5}[below(5)])}); break;
      case 6: code_.emit({store(reg(), kScratch, offset, below(3))}); break;
      case 7: code_.emit({auipc(rd, value())}); break;
      case 8: emit_branch(rd); break;
      default: emit_jump(rd);
    }
  }

  /// Forwards or backwards, over a gap that now and then needs the offset's high bits.
  void emit_branch(Word rd) {
    const Word funct3 = std::array{0, 1, 4, 5, 6, 7}[below(6)];
    const Word gap = below(40) == 0 ? below(1000) : below(3);
    const bool backwards = below(2) == 0;
    if (backwards) code_.emit({jal(0, 4 * gap + 8), jal(0, 4 * gap + 12)});
    if (!backwards) code_.emit({branch(funct3, reg(), reg(), 4 * gap + 8)});
    for (Word i = 0; i < gap; ++i) code_.emit({addi(rd, rd, 1)});
    if (backwards) code_.emit({branch(funct3, reg(), reg(), -(4 * gap + 4))});
    code_.emit({addi(rd, rd, 1)});
  }

  void emit_jump(Word rd) {
    const Word via = 1 + below(kScratch - 1);
    const Word offset = below(4096) - 2048;
    if (below(2) == 0) {
      code_.emit({jal(rd, 12), kEbreak, jal(0, 8), jal(via, -4U)});
    } else {
      code_.li(via, code_.here() + 16 - offset + below(2)).emit({jalr(rd, via, offset), kEbreak});
    }
  }

  std::mt19937 random_;
  Assembly code_{kImageBase, {}};
};

TEST(Qemu, AgreesOnRandomPrograms) {
  if (!output_of("command -v qemu-riscv32")) GTEST_SKIP() << "needs qemu-riscv32, from qemu-user";
  const ScratchFolder folder;
  const std::filesystem::path file = folder / "random.elf";
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed);
    write_file(file, program.code().elf());
    std::filesystem::permissions(file, std::filesystem::perms::owner_all);
    const std::string expected = output_of("qemu-riscv32 '" + file.string() + "'").value_or("");
    ASSERT_EQ(expected.size(), kDataBytes);

    Machine machine(program.code());
    machine.run();
    ASSERT_EQ(machine.core.last_trap().value().cause, riscv::Cause::environment_call);
    const auto* data = reinterpret_cast<const char*>(machine.memory.find(kData, kDataBytes));
    const auto differing = std::mismatch(expected.begin(), expected.end(), data).first;
    EXPECT_EQ(differing - expected.begin(), kDataBytes) << "is the first byte that differs";
  }
}

}  // namespace
}  // namespace acim::test
