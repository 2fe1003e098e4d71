#include "acim/soc/control/firmware.hpp"

#include <span>

#include "acim/base/embedded.hpp"
#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/riscv/elf.hpp"

namespace acim::soc {
namespace {

constexpr Index kLeastStackBytes = 1024;
constexpr Index kStackAlignment = 16;

riscv::Executable read_firmware(const ControllerSetup& setup) {
  const config::ControllerConfig& config = setup.config;
  if (config.firmware == config::ControllerConfig::kBuiltinFirmware)
    return riscv::parse_elf(firmware_files()[setup.abi_version - ACIM_ABI_VERSION].bytes);
  const std::string file = read_file(config.firmware);
  return within(config.firmware, [&] {
    riscv::Executable firmware = riscv::parse_elf(file);
    require(firmware.extent().first >= ACIM_MEMORY_BASE,
            "it loads at {:#010x}; link it at {:#010x}, as src/firmware/build.sh does",
            firmware.extent().first, ACIM_MEMORY_BASE);
    return firmware;
  });
}

/// Lays records out one after another, from an address on.
class TableWriter {
 public:
  explicit TableWriter(Index address) : segment_{{address, address}, {}} {}

  /// Returns the address of the first.
  template <class Record>
  std::uint32_t append(const std::vector<Record>& records) {
    const Index address = segment_.addresses.end;
    for (const std::byte byte : std::as_bytes(std::span(records))) {
      segment_.bytes.push_back(static_cast<char>(byte));
      ++segment_.addresses.end;
    }
    return static_cast<std::uint32_t>(address);
  }
  const riscv::Segment& segment() const { return segment_; }

 private:
  riscv::Segment segment_;
};

/// Returns the address of the AcimTable.
std::uint32_t write_table(const ControllerSetup& setup, TableWriter& writer) {
  std::vector<AcimTask> tasks;
  std::vector<std::uint32_t> phases;
  for (const TaskSetup& task : setup.tasks) {
    require(task.steps <= UINT32_MAX, "task {} has more steps than a command can count", task.name);
    if (setup.abi_version == ACIM_PHASES_ABI_VERSION) phases.push_back(task.phase);
    AcimTask& entry = tasks.emplace_back();
    entry.steps = static_cast<std::uint32_t>(task.steps);
    entry.buffer_count = static_cast<std::uint32_t>(task.buffers.size());
    entry.buffers = writer.append(task.buffers);
    entry.region_count = static_cast<std::uint32_t>(task.regions.size());
    entry.regions = writer.append(task.regions);
  }
  const AcimTable table{
      .abi_version = setup.abi_version,
      .timeout_cycles = static_cast<std::uint32_t>(setup.config.timeout_cycles.value_or(ACIM_NONE)),
      .task_count = static_cast<std::uint32_t>(tasks.size()),
      .tasks = writer.append(tasks),
      .phases = writer.append(phases)};
  return writer.append(std::vector{table});
}

}  // namespace

BootImage load_firmware(const ControllerSetup& setup) {
  riscv::Executable firmware = within("controller.firmware", [&] { return read_firmware(setup); });
  TableWriter writer(round_up(firmware.extent().end, kStackAlignment));
  BootImage image{{}, firmware.entry, write_table(setup, writer)};
  firmware.segments.push_back(writer.segment());

  const Index needed =
      round_up(firmware.extent().end - ACIM_MEMORY_BASE, kStackAlignment) + kLeastStackBytes;
  require(needed <= setup.config.memory_bytes,
          "the firmware, its stack and the table of {} tasks do not fit a controller's {} bytes; "
          "set controller.memory_bytes to at least {}",
          setup.tasks.size(), setup.config.memory_bytes, needed);
  image.memory.resize(setup.config.memory_bytes / kStackAlignment * kStackAlignment);
  firmware.load_into({ACIM_MEMORY_BASE, image.memory});
  return image;
}

riscv::Timing core_timing(const config::ControllerConfig& config) {
  return {.load = config.load_cycles,
          .jump = config.jump_cycles,
          .multiply = config.multiply_cycles,
          .divide = config.divide_cycles,
          .trap = config.trap_cycles};
}

}  // namespace acim::soc
