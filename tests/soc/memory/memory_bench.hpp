#pragma once

#include <algorithm>
#include <string_view>

#include "acim/config/chip.hpp"
#include "acim/result/counter.hpp"
#include "support/kernel_test.hpp"

namespace acim::test {

inline Index counted(const result::Readings& readings, std::string_view path) {
  const auto found = std::ranges::find(readings, path, &result::Reading::path);
  EXPECT_NE(found, readings.end()) << path;
  return found == readings.end() ? -1 : found->value;
}

/// The default chip with a DRAM whose every access takes the same time.
inline config::Chip chip_with_flat_dram() {
  config::Chip chip;
  chip.memory.dram.fix_latency();
  return chip;
}

}  // namespace acim::test
