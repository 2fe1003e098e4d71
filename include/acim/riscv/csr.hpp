#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "acim/base/integers.hpp"

namespace acim::riscv {

/// The values of mcause.
enum class Cause : std::uint32_t {
  misaligned_fetch = 0,
  fetch_fault = 1,
  illegal_instruction = 2,
  breakpoint = 3,
  load_fault = 5,
  store_fault = 7,
  environment_call = 11,
  software_interrupt = 0x80000003,
  timer_interrupt = 0x80000007,
  external_interrupt = 0x8000000b,
};

struct Trap {
  Cause cause = Cause::illegal_instruction;
  std::uint32_t pc = 0;
  std::uint32_t value = 0;  ///< for mtval
};

/// Such as "illegal instruction 0x00000000 at pc 0x80000010".
std::string to_string(const Trap& trap);

/// What has happened since reset, whatever a program writes to mcycle and minstret.
struct Count {
  Cycle cycles = 0;
  Index instructions = 0;
};

/// The control and status registers of a hart that has machine mode only. Those of address
/// translation, memory protection, delegation and event counting exist, and stay zero.
class CsrFile {
 public:
  /// Nothing if there is no such register.
  std::optional<std::uint32_t> read(std::uint32_t number, const Count& count) const;
  /// `count` already includes the instruction that writes.
  void write(std::uint32_t number, std::uint32_t value, const Count& count);
  static bool is_read_only(std::uint32_t number) { return number >> 10 == 3; }

  void set_lines(std::uint32_t lines) { lines_ = lines; }
  bool interruptible() const { return enabled_ && mie_ != 0; }
  /// The most urgent of the interrupts that are pending and set in mie.
  std::optional<Cause> pending() const;

  /// Nothing until the program has written mtvec.
  std::optional<std::uint32_t> handler(Cause cause) const;
  void enter_trap(const Trap& trap);
  /// Returns where to go on.
  std::uint32_t leave_trap();

 private:
  bool enabled_ = false;      ///< mstatus.MIE
  bool was_enabled_ = false;  ///< mstatus.MPIE
  std::uint32_t mie_ = 0;
  std::uint32_t lines_ = 0;
  std::optional<std::uint32_t> mtvec_;
  std::uint32_t mscratch_ = 0;
  std::uint32_t mepc_ = 0;
  std::uint32_t mcause_ = 0;
  std::uint32_t mtval_ = 0;
  std::uint64_t cycle_offset_ = 0;
  std::uint64_t instret_offset_ = 0;
};

}  // namespace acim::riscv
