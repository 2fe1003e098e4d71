#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

struct SramConfig {
  enum class Interleave { word, swizzle, block };
  enum class Arbitration { round_robin, priority, oldest };

  Index bytes = 65536;
  int banks = 8;
  int ports = 1;
  int word_bytes = 32;
  int latency_cycles = 2;
  Interleave interleave = Interleave::word;
  Arbitration arbitration = Arbitration::round_robin;

  void describe(Fields& fields);
};

struct SequencerConfig {
  int input_registers = 1;

  void describe(Fields& fields);
};

struct SimdConfig {
  int lanes = 64;
  int pipeline_cycles = 4;
  int accumulator_bits = 32;

  void describe(Fields& fields);
};

/// Trouble made on purpose: delays that must never change a value, and faults to recover from.
struct StressConfig {
  std::optional<int> delay_cycles;
  std::optional<Index> lost_packet;
  std::optional<Index> lost_credit;

  void describe(Fields& fields);
};

}  // namespace acim::config
