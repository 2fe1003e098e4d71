#pragma once

#include <span>
#include <string>

#include "acim/artifact/geometry.hpp"

namespace acim::artifact {

/// A task that cannot start a step, and a buffer that it waits on.
struct Wait {
  int task = 0;
  BufferRef buffer;
  bool for_room = false;  ///< otherwise for tokens
};

/// "task 'conv1' on tile_3_1", for messages.
std::string describe_task(const Program& program, int task);

/// Says who waits for whom: a cycle of tasks if there is one, and otherwise the first waits.
std::string describe_deadlock(const Program& program, std::span<const Wait> waits);

}  // namespace acim::artifact
