#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

struct HostConfig {
  double link_bytes_per_s = 2e9;

  void describe(Fields& fields);
};

/// What lies beyond the chip's edge, and the engine that reaches it.
struct MemoryConfig {
  HostConfig host;

  void describe(Fields& fields);
};

}  // namespace acim::config
