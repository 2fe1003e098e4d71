#pragma once

#include <vector>

#include "acim/riscv/elf.hpp"
#include "support/riscv.hpp"

namespace acim::test {

/// A core with a program in its memory, and nothing on its bus.
struct Machine : riscv::Bus {
  explicit Machine(const rv::Assembly& program, riscv::Timing timing = {})
      : bytes(program.here() - program.base + rv::Assembly::kPageBytes),
        memory{program.base, bytes},
        core(memory, *this, timing, program.base) {
    riscv::parse_elf(program.elf()).load_into(memory);
  }
  virtual ~Machine() = default;

  Reply access(bool /*write*/, std::uint32_t /*address*/, int /*bytes*/,
               std::uint32_t& /*value*/) override {
    return {Reply::Kind::fault};
  }

  /// Returns the first outcome that is not a retired instruction.
  riscv::Outcome run(std::uint32_t lines = 0) {
    for (;;) {
      core.run_ahead(INT64_MAX);
      const riscv::Outcome outcome = core.step(lines);
      if (outcome != riscv::Outcome::retired) return outcome;
    }
  }

  std::vector<std::uint8_t> bytes;
  riscv::Memory memory;
  riscv::Core core;
};

}  // namespace acim::test
