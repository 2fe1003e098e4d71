#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "acim/base/integers.hpp"
#include "acim/riscv/csr.hpp"

/// RV32IM with Zicsr and Zifencei, in machine mode.
namespace acim::riscv {

struct Instruction;

/// Cycles for each class of instruction. Any other takes one.
struct Timing {
  int load = 1;
  int jump = 1;  ///< also a taken branch, and mret
  int multiply = 1;
  int divide = 1;
  int trap = 1;  ///< entering the handler
};

/// Memory that only the core can see.
struct Memory {
  std::uint32_t base = 0;
  std::span<std::uint8_t> bytes;

  /// Null unless all `size` bytes lie inside.
  std::uint8_t* find(std::uint32_t address, std::uint64_t size) const {
    const std::uint32_t offset = address - base;
    return offset + size <= bytes.size() ? bytes.data() + offset : nullptr;
  }
};

/// Everything outside the core's private memory.
class Bus {
 public:
  struct Reply {
    enum class Kind { done, stall, fault };
    Kind kind = Kind::done;
    Cycle cycles = 0;  ///< beyond the instruction's own
  };

  virtual Reply access(bool write, std::uint32_t address, int bytes, std::uint32_t& value) = 0;

 protected:
  ~Bus() = default;
};

/// What became of one `Core::step`.
enum class Outcome {
  retired,
  trapped,      ///< an exception entered the handler
  interrupted,  ///< an interrupt entered the handler, or woke the core from wfi
  sleeping,     ///< in wfi: step again when an interrupt line changes
  stalled,      ///< the bus refused: step again to repeat the access
  locked_up,    ///< a trap found no handler in memory; `last_trap` says which
};

/// One hart. It counts cycles but knows no clock: the caller decides when each step happens.
/// Misaligned loads and stores work in private memory.
class Core {
 public:
  static constexpr int kStackPointer = 2;
  static constexpr int kFirstArgument = 10;

  Core(Memory memory, Bus& bus, Timing timing, std::uint32_t entry);

  /// Executes instructions that touch only registers and private memory, while `cycles()` is less
  /// than `until` and `instructions()` less than `most_instructions`. It stops before any other,
  /// and does nothing while an interrupt could be taken.
  void run_ahead(Cycle until, Index most_instructions = INT64_MAX);
  /// Takes an interrupt or executes one instruction of any kind. `lines` are the bits of mip.
  Outcome step(std::uint32_t lines = 0);
  /// Lets time pass while the core sleeps or stalls.
  void idle_until(Cycle cycle) { count_.cycles = cycle; }
  /// Sends stores that touch the word at `address` to the bus, although it is in private memory.
  void watch_stores(std::uint32_t address) { watched_ = address; }

  std::uint32_t pc() const { return pc_; }
  std::uint32_t reg(int number) const { return x_[number]; }
  void set_reg(int number, std::uint32_t value) { x_[number] = number == 0 ? 0 : value; }
  Cycle cycles() const { return count_.cycles; }
  Index instructions() const { return count_.instructions; }
  const std::optional<Trap>& last_trap() const { return last_trap_; }

 private:
  /// Those that return bool return false, and change nothing, for an instruction that is not
  /// private or that traps.
  bool execute_private();
  bool execute_arithmetic(Instruction instruction);
  bool load_private(Instruction instruction);
  bool store_private(Instruction instruction);
  bool jump(std::uint32_t link, std::uint32_t target);
  bool retire(std::uint32_t destination, std::uint32_t result, Cycle cycles);

  Outcome execute_shared();
  Outcome access_bus(Instruction instruction);
  Outcome execute_system(Instruction instruction);
  Outcome execute_csr(Instruction instruction);
  Outcome raise(Cause cause, std::uint32_t value = 0);

  std::array<std::uint32_t, 32> x_{};
  std::uint32_t pc_;
  Count count_;
  Memory memory_;
  Timing timing_;
  std::optional<std::uint32_t> watched_;
  Bus& bus_;
  CsrFile csrs_;
  bool waiting_ = false;  ///< wfi has retired and nothing has woken the core yet
  std::optional<Trap> last_trap_;
};

}  // namespace acim::riscv
