#pragma once

#include <elf.h>

#include <cstdint>
#include <string>
#include <vector>

/// Just enough of an assembler and a linker to write test programs without a cross compiler.
namespace acim::test::rv {

using Word = std::uint32_t;

enum Csr : Word {
  kSatp = 0x180,
  kMstatus = 0x300,
  kMisa = 0x301,
  kMedeleg = 0x302,
  kMie = 0x304,
  kMtvec = 0x305,
  kMscratch = 0x340,
  kMepc = 0x341,
  kMcause = 0x342,
  kMtval = 0x343,
  kPmpaddr0 = 0x3b0,
  kMinstret = 0xb02,
  kMinstretHigh = 0xb82,
  kCycle = 0xc00,
  kInstret = 0xc02,
  kInstretHigh = 0xc82,
  kMhartid = 0xf14,
};

constexpr Word kEcall = 0x00000073;
constexpr Word kEbreak = 0x00100073;
constexpr Word kMret = 0x30200073;
constexpr Word kWfi = 0x10500073;
constexpr Word kFenceI = 0x0000100f;

constexpr Word i_type(Word opcode, Word funct3, Word rd, Word rs1, Word immediate) {
  return immediate << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode;
}
constexpr Word op(Word funct7, Word funct3, Word rd, Word rs1, Word rs2) {
  return i_type(0x33, funct3, rd, rs1, funct7 << 5 | rs2);
}
constexpr Word addi(Word rd, Word rs1, Word value) { return i_type(0x13, 0, rd, rs1, value); }
constexpr Word lui(Word rd, Word value) { return (value & 0xfffff000) | rd << 7 | 0x37; }
constexpr Word auipc(Word rd, Word value) { return (value & 0xfffff000) | rd << 7 | 0x17; }
constexpr Word load(Word rd, Word base, Word offset, Word funct3 = 2) {
  return i_type(0x03, funct3, rd, base, offset);
}
constexpr Word store(Word source, Word base, Word offset, Word funct3 = 2) {
  return i_type(0x23, funct3, offset & 31, base, (offset & ~31U) | source);
}
constexpr Word branch(Word funct3, Word rs1, Word rs2, Word offset) {
  return i_type(0x63, funct3, (offset & 30) | (offset >> 11 & 1), rs1,
                (offset >> 1 & 0x800) | (offset & 0x7e0) | rs2);
}
constexpr Word jal(Word rd, Word offset) {
  return (offset >> 20) << 31 | (offset & 0x7fe) << 20 | (offset & 0x800) << 9 |
         (offset & 0xff000) | rd << 7 | 0x6f;
}
constexpr Word jalr(Word rd, Word rs1, Word offset) { return i_type(0x67, 0, rd, rs1, offset); }
constexpr Word csrr(Word rd, Word csr) { return i_type(0x73, 2, rd, 0, csr); }
constexpr Word csrw(Word csr, Word rs1) { return i_type(0x73, 1, 0, rs1, csr); }

template <class Record>
void append_record(std::string& bytes, const Record& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
}

struct Assembly {
  static constexpr Word kPageBytes = 4096;

  Word base = 0x80000000;
  std::vector<Word> words;

  Word here() const { return base + 4 * static_cast<Word>(words.size()); }
  Assembly& emit(std::initializer_list<Word> more) {
    words.insert(words.end(), more);
    return *this;
  }
  /// Always two instructions.
  Assembly& li(Word rd, Word value) { return emit({lui(rd, value + 0x800), addi(rd, rd, value)}); }
  Assembly& pad_to(Word address) {
    words.resize((address - base) / 4);
    return *this;
  }

  /// One segment that starts at the entry point, and the symbol `tohost`.
  std::string elf(Word tohost = 0) const {
    const Word size = here() - base;
    const std::string names("\0tohost\0", 8);
    const Word sections_at = sizeof(Elf32_Ehdr) + sizeof(Elf32_Phdr);
    const Word symbols_at = sections_at + 3 * sizeof(Elf32_Shdr);
    const Word symbols_bytes = 2 * sizeof(Elf32_Sym);
    std::string file;
    append_record(file, Elf32_Ehdr{{0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                                   ET_EXEC,
                                   EM_RISCV,
                                   EV_CURRENT,
                                   base,
                                   sizeof(Elf32_Ehdr),
                                   sections_at,
                                   0,
                                   sizeof(Elf32_Ehdr),
                                   sizeof(Elf32_Phdr),
                                   1,
                                   sizeof(Elf32_Shdr),
                                   3,
                                   0});
    append_record(file, Elf32_Phdr{PT_LOAD, kPageBytes, base, base, size, size, PF_R | PF_W | PF_X,
                                   kPageBytes});
    append_record(file, Elf32_Shdr{});
    append_record(file, Elf32_Shdr{0, SHT_SYMTAB, 0, 0, symbols_at, symbols_bytes, 2, 1, 4,
                                   sizeof(Elf32_Sym)});
    append_record(file, Elf32_Shdr{0, SHT_STRTAB, 0, 0, symbols_at + symbols_bytes, 8, 0, 0, 1, 0});
    append_record(file, Elf32_Sym{});
    append_record(file, Elf32_Sym{1, tohost, 4, ELF32_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, SHN_ABS});
    file += names;
    file.resize(kPageBytes);
    for (const Word word : words) append_record(file, word);
    return file;
  }
};

}  // namespace acim::test::rv
