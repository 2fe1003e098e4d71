#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace acim::result {

/// What a counter means. The texts are literals that outlive every result.
struct CounterKind {
  std::string_view name;
  std::string_view unit;
  std::string_view meaning;
};

/// One counter's final value.
struct Reading {
  std::string block;  ///< "tile_3_1.adc"
  CounterKind kind;
  std::int64_t value = 0;

  std::string path() const { return block + "." + std::string(kind.name); }
};

using Readings = std::vector<Reading>;

}  // namespace acim::result
