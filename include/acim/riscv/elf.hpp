#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "acim/riscv/core.hpp"

namespace acim::riscv {

struct Segment {
  Range addresses;
  std::string bytes;  ///< the rest of the segment is zero
};

struct Executable {
  std::uint32_t entry = 0;
  std::vector<Segment> segments;  ///< at their physical addresses
  std::map<std::string, std::uint32_t, std::less<>> symbols;

  /// From the lowest address of any segment to the highest.
  Range extent() const;
  /// `memory` must be zeroed. Throws InputError if a segment lies outside it.
  void load_into(const Memory& memory) const;
};

/// Throws InputError unless `file` holds a whole 32-bit RISC-V executable that the core can run.
Executable parse_elf(std::string_view file);

}  // namespace acim::riscv
