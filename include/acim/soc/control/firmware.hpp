#pragma once

#include <cstdint>
#include <vector>

#include "acim/riscv/core.hpp"
#include "acim/soc/control/setup.hpp"

namespace acim::soc {

/// A controller's memory at reset: the firmware, then the task table, then room for the stack.
struct BootImage {
  std::vector<std::uint8_t> memory;  ///< from ACIM_MEMORY_BASE
  std::uint32_t entry_point = 0;
  std::uint32_t table_address = 0;
};

/// Throws InputError if the firmware cannot be read, or does not fit beside the table.
BootImage load_firmware(const ControllerSetup& setup);

riscv::Timing core_timing(const config::ControllerConfig& config);

}  // namespace acim::soc
