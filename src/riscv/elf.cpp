#include "acim/riscv/elf.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "acim/base/error.hpp"

namespace acim::riscv {
namespace {

constexpr std::string_view kFix = "build it with -march=rv32im_zicsr -mabi=ilp32";
constexpr std::size_t kLongestName = 1024;

std::string_view slice(std::string_view file, std::uint64_t offset, std::uint64_t size,
                       std::string_view what) {
  require(offset + size <= file.size(), "the ELF file is truncated: {} lies beyond its end", what);
  return file.substr(offset, size);
}

template <class Entry>
std::vector<Entry> read_table(std::string_view file, std::uint64_t offset, std::uint64_t count,
                              std::size_t entry_bytes, std::string_view what) {
  if (count == 0) return {};
  require(entry_bytes == sizeof(Entry), "{} has entries of {} bytes, not {}", what, entry_bytes,
          sizeof(Entry));
  const std::string_view bytes = slice(file, offset, count * sizeof(Entry), what);
  std::vector<Entry> entries(count);
  std::memcpy(entries.data(), bytes.data(), bytes.size());
  return entries;
}

Elf32_Ehdr read_header(std::string_view file) {
  require(file.starts_with(ELFMAG), "not an ELF file");
  const auto header = read_table<Elf32_Ehdr>(file, 0, 1, sizeof(Elf32_Ehdr), "the header").front();
  require(header.e_machine == EM_RISCV && header.e_ident[EI_DATA] == ELFDATA2LSB,
          "not a little-endian RISC-V program; {}", kFix);
  require(header.e_ident[EI_CLASS] == ELFCLASS32, "not a 32-bit program; {}", kFix);
  require(header.e_type == ET_EXEC, "not an executable; link it statically");
  require((header.e_flags & EF_RISCV_FLOAT_ABI) == 0, "needs floating-point registers; {}", kFix);
  require(header.e_entry % 4 == 0, "the entry point {:#010x} is not a multiple of 4; {}",
          header.e_entry, kFix);
  return header;
}

std::vector<Segment> read_segments(std::string_view file, const Elf32_Ehdr& header) {
  std::vector<Segment> segments;
  std::size_t loaded = 0;
  for (const Elf32_Phdr& entry : read_table<Elf32_Phdr>(file, header.e_phoff, header.e_phnum,
                                                        header.e_phentsize, "the segment table")) {
    if (entry.p_type != PT_LOAD || entry.p_memsz == 0) continue;
    const Range addresses{entry.p_paddr, Index{entry.p_paddr} + entry.p_memsz};
    require(entry.p_filesz <= entry.p_memsz && addresses.end <= Index{1} << 32,
            "the segment at {:#010x} has an impossible size", entry.p_paddr);
    // A segment with no bytes in the file may give any offset.
    const std::string_view bytes =
        entry.p_filesz == 0 ? "" : slice(file, entry.p_offset, entry.p_filesz, "a segment");
    loaded += bytes.size();
    require(loaded <= 2 * file.size(), "the segments load the same bytes many times over");
    segments.push_back({addresses, std::string(bytes)});
  }
  require(!segments.empty(), "the ELF file has nothing to load");
  return segments;
}

void read_symbols(std::string_view file, const Elf32_Ehdr& header, Executable& executable) {
  const auto sections = read_table<Elf32_Shdr>(file, header.e_shoff, header.e_shnum,
                                               header.e_shentsize, "the section table");
  const auto table = std::ranges::find(sections, Elf32_Word{SHT_SYMTAB}, &Elf32_Shdr::sh_type);
  if (table == sections.end()) return;
  require(table->sh_link < sections.size(), "the symbol table has no names");
  const Elf32_Shdr& strings = sections[table->sh_link];
  const std::string_view names = slice(file, strings.sh_offset, strings.sh_size, "the name table");
  for (const Elf32_Sym& symbol :
       read_table<Elf32_Sym>(file, table->sh_offset, table->sh_size / sizeof(Elf32_Sym),
                             table->sh_entsize, "the symbol table")) {
    if (symbol.st_shndx == SHN_UNDEF) continue;
    require(symbol.st_name < names.size(), "a symbol's name lies outside the name table");
    const std::string_view rest = names.substr(symbol.st_name, kLongestName);
    // Global symbols come last, and so win over local ones.
    executable.symbols[std::string(rest.substr(0, rest.find('\0')))] = symbol.st_value;
  }
}

}  // namespace

Range Executable::extent() const {
  Range covered;
  for (const Segment& segment : segments) covered = hull(covered, segment.addresses);
  return covered;
}

void Executable::load_into(const Memory& memory) const {
  for (const Segment& segment : segments) {
    std::uint8_t* place = memory.find(segment.addresses.first, segment.addresses.size());
    require(place != nullptr, "the segment at {:#010x}..{:#010x} is outside {:#010x}..{:#010x}",
            segment.addresses.first, segment.addresses.end, memory.base,
            memory.base + memory.bytes.size());
    std::ranges::copy(segment.bytes, place);
  }
}

Executable parse_elf(std::string_view file) {
  const Elf32_Ehdr header = read_header(file);
  Executable executable{header.e_entry, read_segments(file, header), {}};
  read_symbols(file, header, executable);
  return executable;
}

}  // namespace acim::riscv
