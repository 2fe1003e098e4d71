#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

struct ArrayConfig {
  int rows = 1024;
  int columns = 1024;
  int count = 1;

  void describe(Fields& fields);
};

/// Everything that decides an analog product's value and time. A layer can have its own.
struct AnalogConfig {
  ArrayConfig array;

  void describe(Fields& fields);
};

}  // namespace acim::config
