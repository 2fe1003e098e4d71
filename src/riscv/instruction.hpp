#pragma once

#include <cstdint>
#include <optional>

/// The fields of an instruction, and the arithmetic that depends on nothing else.
namespace acim::riscv {

using Word = std::uint32_t;

enum class Opcode : Word {
  load = 0x03,
  fence = 0x0f,
  immediate = 0x13,
  auipc = 0x17,
  store = 0x23,
  registers = 0x33,
  lui = 0x37,
  branch = 0x63,
  jalr = 0x67,
  jal = 0x6f,
  system = 0x73,
};

constexpr Word kAlternate = 0x20;  ///< funct7 of sub and sra
constexpr Word kMultiply = 0x01;   ///< funct7 of the M extension

constexpr std::int32_t as_signed(Word value) { return static_cast<std::int32_t>(value); }
constexpr Word sign_extend(Word value, int bits) {
  return as_signed(value << (32 - bits)) >> (32 - bits);
}

struct Instruction {
  Word word = 0;

  constexpr Word bits(int low, int count) const { return word >> low & ((1U << count) - 1); }

  constexpr Opcode opcode() const { return static_cast<Opcode>(bits(0, 7)); }
  constexpr Word rd() const { return bits(7, 5); }
  constexpr Word rs1() const { return bits(15, 5); }
  constexpr Word rs2() const { return bits(20, 5); }
  constexpr Word funct3() const { return bits(12, 3); }
  constexpr Word funct7() const { return bits(25, 7); }
  constexpr Word csr() const { return bits(20, 12); }

  constexpr Word immediate() const { return as_signed(word) >> 20; }
  constexpr Word upper_immediate() const { return word & 0xfffff000; }
  constexpr Word store_offset() const { return (immediate() & ~31U) | rd(); }
  constexpr Word branch_offset() const {
    return sign_extend(bits(31, 1) << 12 | bits(7, 1) << 11 | bits(25, 6) << 5 | bits(8, 4) << 1,
                       13);
  }
  constexpr Word jump_offset() const {
    return sign_extend(
        bits(31, 1) << 20 | bits(12, 8) << 12 | bits(20, 1) << 11 | bits(21, 10) << 1, 21);
  }

  constexpr int access_bytes() const { return 1 << bits(12, 2); }
  constexpr bool is_legal_load() const { return funct3() != 3 && funct3() < 6; }
  constexpr bool is_legal_store() const { return funct3() < 3; }
  constexpr bool is_legal_branch() const { return funct3() >> 1 != 1; }
  constexpr bool is_shift() const { return bits(12, 2) == 1; }
  /// For an operation of the base set that has a funct7.
  constexpr bool has_legal_funct7() const {
    return funct7() == 0 || (funct7() == kAlternate && (funct3() == 0 || funct3() == 5));
  }
};

constexpr Word compute(Word funct3, bool alternate, Word a, Word b) {
  switch (funct3) {
    case 0: return alternate ? a - b : a + b;
    case 1: return a << (b & 31);
    case 2: return as_signed(a) < as_signed(b) ? 1 : 0;
    case 3: return a < b ? 1 : 0;
    case 4: return a ^ b;
    case 5: return alternate ? as_signed(a) >> (b & 31) : a >> (b & 31);
    case 6: return a | b;
    default: return a & b;
  }
}

/// In 64 bits, the most negative number divided by -1 wraps just as the ISA asks.
constexpr Word multiply_or_divide(Word funct3, Word a, Word b) {
  const std::int64_t signed_a = as_signed(a);
  const std::int64_t signed_b = as_signed(b);
  switch (funct3) {
    case 0: return a * b;
    case 1: return static_cast<Word>(signed_a * signed_b >> 32);
    case 2: return static_cast<Word>(signed_a * std::int64_t{b} >> 32);
    case 3: return static_cast<Word>(std::uint64_t{a} * b >> 32);
    case 4: return b == 0 ? UINT32_MAX : static_cast<Word>(signed_a / signed_b);
    case 5: return b == 0 ? UINT32_MAX : a / b;
    case 6: return b == 0 ? a : static_cast<Word>(signed_a % signed_b);
    default: return b == 0 ? a : a % b;
  }
}

constexpr bool is_taken(Word funct3, Word a, Word b) {
  const bool inverted = (funct3 & 1) != 0;
  if (funct3 < 4) return (a == b) != inverted;
  return (funct3 < 6 ? as_signed(a) < as_signed(b) : a < b) != inverted;
}

constexpr Word extend_load(Instruction load, Word raw) {
  return load.funct3() < 2 ? sign_extend(raw, 8 * load.access_bytes()) : raw;
}

}  // namespace acim::riscv
