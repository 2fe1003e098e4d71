#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

struct MapperConfig {
  bool pack_pixels = true;

  void describe(Fields& fields);
};

}  // namespace acim::config
