#include "acim/config/controller.hpp"

namespace acim::config {

using enum Stage;

void ControllerConfig::describe(Fields& fields) {
  fields.number({"queue_commands", run, "commands", "Depth of each task's command queue"},
                &queue_commands, {1, 64});
  fields.number({"memory_bytes", run, "bytes", "Private memory for firmware, task table and stack"},
                &memory_bytes, {4096, 1 << 26});
  fields.file({"firmware", run, "", "An RV32IM ELF file, or builtin"}, firmware);
  fields.number({"timeout_cycles", run, "cycles",
                 "How long a node waits for a completion before it cancels; unset, for ever"},
                &timeout_cycles, {1, 4e9});
  fields.number({"retries", run, "", "Recoveries from a time-out before a run ends in a fault"},
                &retries, {0, 1000});
  fields.number({"spin_limit_cycles", run, "cycles",
                 "How long firmware may execute without taking a completion or mail"},
                &spin_limit_cycles, {100, 1e12});

  const Limits cycles{1, 1000};
  fields.number({"load_cycles", run, "cycles", "A load instruction"}, &load_cycles, cycles);
  fields.number({"jump_cycles", run, "cycles", "A jump, a taken branch or mret"}, &jump_cycles,
                cycles);
  fields.number({"multiply_cycles", run, "cycles", "A multiplication"}, &multiply_cycles, cycles);
  fields.number({"divide_cycles", run, "cycles", "A division or remainder"}, &divide_cycles,
                cycles);
  fields.number({"trap_cycles", run, "cycles", "Entering a trap handler"}, &trap_cycles, cycles);
  fields.number(
      {"register_cycles", run, "cycles", "Added to a load or store of a memory-mapped register"},
      &register_cycles, {0, 1000});
}

}  // namespace acim::config
