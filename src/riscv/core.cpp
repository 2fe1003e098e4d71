#include "acim/riscv/core.hpp"

#include <bit>
#include <cstring>

#include "riscv/instruction.hpp"

namespace acim::riscv {
namespace {

static_assert(std::endian::native == std::endian::little, "memory is copied in the host's order");

constexpr Word kEcall = 0x00000073;
constexpr Word kEbreak = 0x00100073;
constexpr Word kMret = 0x30200073;
constexpr Word kWfi = 0x10500073;

template <class T>
Word load_as(const std::uint8_t* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

}  // namespace

Core::Core(Memory memory, Bus& bus, Timing timing, std::uint32_t entry)
    : pc_(entry), memory_(memory), timing_(timing), bus_(bus) {}

[[gnu::flatten]] void Core::run_ahead(Cycle until, Index most_instructions) {
  if (waiting_ || csrs_.interruptible()) return;
  while (count_.cycles < until && count_.instructions < most_instructions && execute_private()) {
  }
}

Outcome Core::step(std::uint32_t lines) {
  csrs_.set_lines(lines);
  const std::optional<Cause> interrupt = csrs_.pending();
  if (interrupt && csrs_.interruptible()) {
    waiting_ = false;
    return raise(*interrupt) == Outcome::trapped ? Outcome::interrupted : Outcome::locked_up;
  }
  if (!waiting_) return execute_private() ? Outcome::retired : execute_shared();
  if (!interrupt) return Outcome::sleeping;
  waiting_ = false;
  ++count_.cycles;
  return Outcome::interrupted;
}

bool Core::execute_private() {
  const std::uint8_t* code = memory_.find(pc_, 4);
  if (code == nullptr) return false;
  const Instruction instruction{load_as<Word>(code)};
  const Word a = x_[instruction.rs1()];
  switch (instruction.opcode()) {
    case Opcode::immediate:
      if (instruction.is_shift() && !instruction.has_legal_funct7()) return false;
      return retire(
          instruction.rd(),
          compute(instruction.funct3(), instruction.is_shift() && instruction.funct7() != 0, a,
                  instruction.immediate()),
          1);
    case Opcode::registers: return execute_arithmetic(instruction);
    case Opcode::lui: return retire(instruction.rd(), instruction.upper_immediate(), 1);
    case Opcode::auipc: return retire(instruction.rd(), pc_ + instruction.upper_immediate(), 1);
    case Opcode::load: return load_private(instruction);
    case Opcode::store: return store_private(instruction);
    case Opcode::jal: return jump(instruction.rd(), pc_ + instruction.jump_offset());
    case Opcode::jalr:
      return instruction.funct3() == 0 &&
             jump(instruction.rd(), (a + instruction.immediate()) & ~1U);
    case Opcode::branch:
      if (!instruction.is_legal_branch()) return false;
      return is_taken(instruction.funct3(), a, x_[instruction.rs2()])
                 ? jump(0, pc_ + instruction.branch_offset())
                 : retire(0, 0, 1);
    case Opcode::fence: return instruction.funct3() < 2 && retire(0, 0, 1);  // nothing is cached
    default: return false;
  }
}

bool Core::execute_arithmetic(Instruction instruction) {
  const Word a = x_[instruction.rs1()];
  const Word b = x_[instruction.rs2()];
  const Word funct3 = instruction.funct3();
  if (instruction.funct7() == kMultiply) {
    return retire(instruction.rd(), multiply_or_divide(funct3, a, b),
                  funct3 < 4 ? timing_.multiply : timing_.divide);
  }
  return instruction.has_legal_funct7() &&
         retire(instruction.rd(), compute(funct3, instruction.funct7() != 0, a, b), 1);
}

bool Core::load_private(Instruction instruction) {
  const int bytes = instruction.access_bytes();
  const std::uint8_t* place = memory_.find(x_[instruction.rs1()] + instruction.immediate(), bytes);
  if (place == nullptr || !instruction.is_legal_load()) return false;
  Word raw = *place;
  if (bytes == 2) raw = load_as<std::uint16_t>(place);
  if (bytes == 4) raw = load_as<Word>(place);
  return retire(instruction.rd(), extend_load(instruction, raw), timing_.load);
}

bool Core::store_private(Instruction instruction) {
  const int bytes = instruction.access_bytes();
  const Word address = x_[instruction.rs1()] + instruction.store_offset();
  std::uint8_t* place = memory_.find(address, bytes);
  if (place == nullptr || !instruction.is_legal_store()) return false;
  if (watched_ && address + bytes - 1 - *watched_ < bytes + 3U) return false;
  const Word value = x_[instruction.rs2()];
  *place = static_cast<std::uint8_t>(value);
  if (bytes == 2) std::memcpy(place, &value, 2);
  if (bytes == 4) std::memcpy(place, &value, 4);
  return retire(0, 0, 1);
}

bool Core::jump(std::uint32_t link, std::uint32_t target) {
  if (target % 4 != 0) return false;
  retire(link, pc_ + 4, timing_.jump);
  pc_ = target;
  return true;
}

bool Core::retire(std::uint32_t destination, std::uint32_t result, Cycle cycles) {
  x_[destination] = result;
  x_[0] = 0;
  pc_ += 4;
  count_.cycles += cycles;
  ++count_.instructions;
  return true;
}

Outcome Core::execute_shared() {
  const std::uint8_t* code = memory_.find(pc_, 4);
  if (code == nullptr) return raise(Cause::fetch_fault, pc_);
  const Instruction instruction{load_as<Word>(code)};
  switch (instruction.opcode()) {
    case Opcode::system: return execute_system(instruction);
    case Opcode::load:
      if (instruction.is_legal_load()) return access_bus(instruction);
      break;
    case Opcode::store:
      if (instruction.is_legal_store()) return access_bus(instruction);
      break;
    // A legal jump gets here only because of its target.
    case Opcode::jal: return raise(Cause::misaligned_fetch, pc_ + instruction.jump_offset());
    case Opcode::jalr:
      if (instruction.funct3() != 0) break;
      return raise(Cause::misaligned_fetch,
                   (x_[instruction.rs1()] + instruction.immediate()) & ~1U);
    case Opcode::branch:
      if (!instruction.is_legal_branch()) break;
      return raise(Cause::misaligned_fetch, pc_ + instruction.branch_offset());
    default: break;
  }
  return raise(Cause::illegal_instruction, instruction.word);
}

Outcome Core::access_bus(Instruction instruction) {
  const bool write = instruction.opcode() == Opcode::store;
  const Word address =
      x_[instruction.rs1()] + (write ? instruction.store_offset() : instruction.immediate());
  Word value = write ? x_[instruction.rs2()] : 0;
  const Bus::Reply reply = bus_.access(write, address, instruction.access_bytes(), value);
  if (reply.kind == Bus::Reply::Kind::stall) return Outcome::stalled;
  if (reply.kind == Bus::Reply::Kind::fault) {
    return raise(write ? Cause::store_fault : Cause::load_fault, address);
  }
  if (write) {
    retire(0, 0, 1 + reply.cycles);
  } else {
    retire(instruction.rd(), extend_load(instruction, value), timing_.load + reply.cycles);
  }
  return Outcome::retired;
}

Outcome Core::execute_system(Instruction instruction) {
  if (instruction.bits(12, 2) != 0) return execute_csr(instruction);
  switch (instruction.word) {
    case kEcall: return raise(Cause::environment_call);
    case kEbreak: return raise(Cause::breakpoint, pc_);
    case kMret: jump(0, csrs_.leave_trap()); return Outcome::retired;
    case kWfi:
      waiting_ = true;
      retire(0, 0, 1);
      return Outcome::retired;
    default: return raise(Cause::illegal_instruction, instruction.word);
  }
}

Outcome Core::execute_csr(Instruction instruction) {
  enum Action : Word { kSwap = 1, kSet = 2, kClear = 3 };
  const Word action = instruction.bits(12, 2);
  const bool writes = action == kSwap || instruction.rs1() != 0;
  const std::optional<Word> old = csrs_.read(instruction.csr(), count_);
  if (!old || (writes && CsrFile::is_read_only(instruction.csr()))) {
    return raise(Cause::illegal_instruction, instruction.word);
  }
  Word value = instruction.funct3() > 4 ? instruction.rs1() : x_[instruction.rs1()];
  if (action == kSet) value |= *old;
  if (action == kClear) value = *old & ~value;
  retire(instruction.rd(), *old, 1);
  if (writes) csrs_.write(instruction.csr(), value, count_);
  return Outcome::retired;
}

Outcome Core::raise(Cause cause, std::uint32_t value) {
  // A handler that traps on its first instruction would do so for ever.
  const bool repeats = last_trap_ && last_trap_->pc == pc_ && csrs_.handler(cause) == pc_;
  last_trap_ = {cause, pc_, value};
  const std::optional<Word> handler = csrs_.handler(cause);
  if (repeats || !handler || memory_.find(*handler, 4) == nullptr) return Outcome::locked_up;
  csrs_.enter_trap(*last_trap_);
  pc_ = *handler;
  count_.cycles += timing_.trap;
  return Outcome::trapped;
}

}  // namespace acim::riscv
