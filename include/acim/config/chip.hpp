#pragma once

#include <string>

#include "acim/config/analog.hpp"
#include "acim/config/compiler.hpp"
#include "acim/config/controller.hpp"
#include "acim/config/memory.hpp"
#include "acim/config/noc.hpp"
#include "acim/config/tile.hpp"

namespace acim::config {

/// The whole chip description. A default-constructed one is `m1076`.
struct Chip {
  std::string name = "m1076";
  double clock_hz = 1e9;
  NocConfig noc;
  ControllerConfig controller;
  SequencerConfig sequencer;
  AnalogConfig analog;
  SimdConfig simd;
  SramConfig sram;
  MemoryConfig memory;
  MapperConfig mapper;
  StressConfig stress;

  void describe(Fields& fields);

  int tiles() const { return noc.width * noc.height; }
  /// `analog` with the settings that the user gave this layer.
  AnalogConfig analog_for(std::string_view layer) const;
};

}  // namespace acim::config
