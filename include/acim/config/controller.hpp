#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

struct ControllerConfig {
  static constexpr std::string_view kBuiltinFirmware = "builtin";

  int queue_commands = 4;
  Index memory_bytes = 131072;
  std::string firmware{kBuiltinFirmware};
  std::optional<Index> timeout_cycles;
  int retries = 1;
  Index spin_limit_cycles = 2'000'000;

  int load_cycles = 2;
  int jump_cycles = 2;
  int multiply_cycles = 2;
  int divide_cycles = 32;
  int trap_cycles = 3;
  int register_cycles = 1;

  void describe(Fields& fields);
};

}  // namespace acim::config
