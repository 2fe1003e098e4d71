#pragma once

#include "acim/riscv/elf.hpp"

namespace acim::riscv {

struct BareMetalRun {
  std::uint32_t tohost = 0;
  Index instructions = 0;  ///< retired, the store to `tohost` included
  Cycle cycles = 0;
};

/// Runs a program on a core with nothing but memory, until it stores to the word at its symbol
/// `tohost`. Memory reaches 256 MiB beyond the last segment, and sp starts at its top.
///
/// Throws InputError if there is no such symbol, and ChipFailure at a trap with no handler, at a
/// wfi that nothing can end, or after `most_instructions`.
BareMetalRun run_bare_metal(const Executable& program, Timing timing, Index most_instructions);

}  // namespace acim::riscv
