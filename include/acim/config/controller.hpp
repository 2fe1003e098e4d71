#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

struct ControllerConfig {
  int queue_commands = 2;

  void describe(Fields& fields);
};

}  // namespace acim::config
