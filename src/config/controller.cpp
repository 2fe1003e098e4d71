#include "acim/config/controller.hpp"

namespace acim::config {

using enum Stage;

void ControllerConfig::describe(Fields& fields) {
  fields.number({"queue_commands", run, "commands", "Depth of each task's command queue"},
                &queue_commands, {1, 64});
}

}  // namespace acim::config
