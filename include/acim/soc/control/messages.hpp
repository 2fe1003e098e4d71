#pragma once

#include "acim/base/integers.hpp"

namespace acim::soc {

/// From the controller to the engine that runs a task. Each task has its own channel on the link,
/// so it has its own bounded queue; the engine gives the room back when it starts the last step.
struct Command {
  int task = 0;     ///< among the tile's tasks
  Index first = 0;  ///< counts the task's steps from the start of sample 0
  Index steps = 0;
};

/// From an engine to the controller: the last step of a command has been written to SRAM.
struct Completion {
  int task = 0;
};

/// From the controller to the SRAM's buffer table, which paces every engine of the tile.
struct TileOrder {
  enum class Kind {
    /// Refuse every step that has not begun. Work under way drains, and engines drop their
    /// commands without a Completion.
    cancel,
    /// With the chip quiet: empty every buffer, and expect `sample` as the next one.
    reset,
    /// The tasks of the phase before have completed: open `phase` for `sample` more samples.
    enter,
  };
  Kind kind = Kind::cancel;
  Index sample = 0;
  int phase = 0;
};

/// Between a tile's controller and the host, in a control packet that the tile's DMA carries.
struct Mail {
  int terminal = 0;  ///< the other end
  int subject = 0;   ///< defined by the firmware's interface
  Index value = 0;
};

/// A mail's value as firmware sees it.
struct MailWords {
  std::uint32_t value = 0;
  std::uint32_t detail = 0;

  Index packed() const { return static_cast<Index>(std::uint64_t{detail} << 32 | value); }
  static MailWords of(const Mail& mail) {
    return {static_cast<std::uint32_t>(mail.value), static_cast<std::uint32_t>(mail.value >> 32)};
  }
};

}  // namespace acim::soc
