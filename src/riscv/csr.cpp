#include "acim/riscv/csr.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace acim::riscv {
namespace {

enum Csr : std::uint32_t {
  kMstatus = 0x300,
  kMisa = 0x301,
  kMie = 0x304,
  kMtvec = 0x305,
  kMscratch = 0x340,
  kMepc = 0x341,
  kMcause = 0x342,
  kMtval = 0x343,
  kMip = 0x344,
  kMcycle = 0xb00,
  kMinstret = 0xb02,
  kMcycleHigh = 0xb80,
  kMinstretHigh = 0xb82,
  kCycle = 0xc00,
  kTime = 0xc01,
  kInstret = 0xc02,
  kCycleHigh = 0xc80,
  kTimeHigh = 0xc81,
  kInstretHigh = 0xc82,
};

constexpr std::uint32_t kEnabled = 1U << 3;
constexpr std::uint32_t kWasEnabled = 1U << 7;
constexpr std::uint32_t kWasMachineMode = 3U << 11;
constexpr std::uint32_t kRv32im = 1U << 30 | 1U << ('I' - 'A') | 1U << ('M' - 'A');
constexpr std::uint32_t kMachineInterrupts = 0x888;
constexpr std::uint32_t kInterruptFlag = 1U << 31;
constexpr std::uint32_t kHighHalf = 0x80;  // in the number of a counter

constexpr std::array<Range, 11> kAlwaysZero{{
    {0x180, 0x181},  // satp
    {0x302, 0x304},  // medeleg, mideleg
    {0x306, 0x307},  // mcounteren
    {0x310, 0x311},  // mstatush
    {0x320, 0x321},  // mcountinhibit
    {0x323, 0x340},  // mhpmevent
    {0x3a0, 0x3f0},  // pmpcfg, pmpaddr
    {0x7a0, 0x7a6},  // triggers, of which there are none
    {0xb03, 0xb20},  // mhpmcounter
    {0xb83, 0xba0},  // mhpmcounterh
    {0xf11, 0xf16},  // mvendorid, marchid, mimpid, mhartid, mconfigptr
}};

std::uint32_t code_of(Cause cause) { return static_cast<std::uint32_t>(cause) & ~kInterruptFlag; }

std::uint32_t half(std::uint32_t number, std::uint64_t counter) {
  return static_cast<std::uint32_t>((number & kHighHalf) != 0 ? counter >> 32 : counter);
}

/// Changes `offset` so that one half of `count + offset` reads as `value`. The write takes the
/// place of the writing instruction's own increment, in the other half too.
void set_half(std::uint32_t number, std::uint32_t value, std::uint64_t count,
              std::uint64_t& offset) {
  const int shift = (number & kHighHalf) != 0 ? 32 : 0;
  const std::uint64_t kept = (count - 1 + offset) & ~(std::uint64_t{UINT32_MAX} << shift);
  offset = (kept | std::uint64_t{value} << shift) - count;
}

std::string describe_cause(const Trap& trap) {
  switch (trap.cause) {
    case Cause::misaligned_fetch:
      return fmt::format("jump to misaligned address {:#010x}", trap.value);
    case Cause::fetch_fault: return "instruction fetch outside memory";
    case Cause::illegal_instruction:
      return fmt::format("illegal instruction {:#010x} (the core runs RV32IM only)", trap.value);
    case Cause::breakpoint: return "breakpoint";
    case Cause::load_fault: return fmt::format("load fault on address {:#010x}", trap.value);
    case Cause::store_fault: return fmt::format("store fault on address {:#010x}", trap.value);
    case Cause::environment_call: return "environment call";
    default: return fmt::format("interrupt {}", code_of(trap.cause));
  }
}

}  // namespace

std::string to_string(const Trap& trap) {
  return fmt::format("{} at pc {:#010x}", describe_cause(trap), trap.pc);
}

std::optional<std::uint32_t> CsrFile::read(std::uint32_t number, const Count& count) const {
  switch (number) {
    case kMstatus:
      return kWasMachineMode | (enabled_ ? kEnabled : 0) | (was_enabled_ ? kWasEnabled : 0);
    case kMisa: return kRv32im;
    case kMie: return mie_;
    case kMtvec: return mtvec_.value_or(0);
    case kMscratch: return mscratch_;
    case kMepc: return mepc_;
    case kMcause: return mcause_;
    case kMtval: return mtval_;
    case kMip: return lines_;
    case kMcycle:
    case kMcycleHigh:
    case kCycle:
    case kCycleHigh: return half(number, count.cycles + cycle_offset_);
    case kTime:
    case kTimeHigh: return half(number, count.cycles);
    case kMinstret:
    case kMinstretHigh:
    case kInstret:
    case kInstretHigh: return half(number, count.instructions + instret_offset_);
    default: break;
  }
  const Range wanted{number, Index{number} + 1};
  if (std::ranges::any_of(kAlwaysZero, [&](Range zero) { return zero.contains(wanted); })) return 0;
  return std::nullopt;
}

void CsrFile::write(std::uint32_t number, std::uint32_t value, const Count& count) {
  switch (number) {
    case kMstatus:
      enabled_ = (value & kEnabled) != 0;
      was_enabled_ = (value & kWasEnabled) != 0;
      break;
    case kMie: mie_ = value & kMachineInterrupts; break;
    case kMtvec: mtvec_ = value & ~2U; break;  // direct or vectored
    case kMscratch: mscratch_ = value; break;
    case kMepc: mepc_ = value & ~3U; break;
    case kMcause: mcause_ = value; break;
    case kMtval: mtval_ = value; break;
    case kMcycle:
    case kMcycleHigh: set_half(number, value, count.cycles, cycle_offset_); break;
    case kMinstret:
    case kMinstretHigh: set_half(number, value, count.instructions, instret_offset_); break;
    default: break;  // the others have one legal value
  }
}

std::optional<Cause> CsrFile::pending() const {
  for (const Cause cause :
       {Cause::external_interrupt, Cause::software_interrupt, Cause::timer_interrupt}) {
    if (((lines_ & mie_) >> code_of(cause) & 1) != 0) return cause;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> CsrFile::handler(Cause cause) const {
  if (!mtvec_) return std::nullopt;
  const bool vectored = (*mtvec_ & 1) != 0 && static_cast<std::uint32_t>(cause) >= kInterruptFlag;
  return (*mtvec_ & ~3U) + (vectored ? 4 * code_of(cause) : 0);
}

void CsrFile::enter_trap(const Trap& trap) {
  mepc_ = trap.pc;
  mcause_ = static_cast<std::uint32_t>(trap.cause);
  mtval_ = trap.value;
  was_enabled_ = enabled_;
  enabled_ = false;
}

std::uint32_t CsrFile::leave_trap() {
  enabled_ = was_enabled_;
  was_enabled_ = true;
  return mepc_;
}

}  // namespace acim::riscv
