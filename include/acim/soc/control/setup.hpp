#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "acim/artifact/firmware_abi.h"
#include "acim/artifact/program.hpp"

namespace acim::soc {

/// The epoch of a chip's first calibration and first health map.
constexpr std::uint16_t kFirstEpoch = 1;

/// What control needs to know of a task.
struct TaskSetup {
  std::string name;
  artifact::Engine engine = artifact::Engine::simd;
  Index steps = 1;  ///< in one sample
  bool writes_host = false;
  std::vector<AcimBuffer> buffers;
  std::vector<AcimRegion> regions;
  int phase = 0;
};

/// What a tile's registers report about its hardware.
struct TileState {
  std::uint32_t sram_bytes = 0;
  std::uint32_t array_rows = 0;
  std::uint32_t array_columns = 0;
  std::vector<std::uint32_t> weight_handles;  ///< of what each of its arrays holds
  std::uint16_t calibration_epoch = kFirstEpoch;
  std::uint16_t health_epoch = kFirstEpoch;
};

struct ControllerSetup {
  config::ControllerConfig config;
  int host_terminal = 0;
  std::vector<TaskSetup> tasks;
  TileState tile;
  Cycle run_ahead_cycles = 10000;                ///< changes the simulator's speed and nothing else
  std::uint32_t abi_version = ACIM_ABI_VERSION;  ///< that the program needs
};

struct HostSetup {
  struct Node {
    int terminal = 0;
    std::string name;
    std::vector<std::string> task_names;
  };

  config::ControllerConfig config;
  int terminal = 0;
  std::vector<TaskSetup> tasks;
  std::vector<Node> nodes;               ///< every other node that has tasks, and so a Controller
  std::optional<Index> phase_samples{};  ///< of a program with phases
};

ControllerSetup controller_setup(const artifact::Program& program, const config::Chip& chip,
                                 int node);
HostSetup host_setup(const artifact::Program& program, const config::Chip& chip);

}  // namespace acim::soc
