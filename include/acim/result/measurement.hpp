#pragma once

#include <optional>
#include <vector>

#include "acim/analog/region.hpp"
#include "acim/base/integers.hpp"
#include "acim/digital/array.hpp"
#include "acim/result/counter.hpp"
#include "acim/result/timeline.hpp"

namespace acim::result {

/// What a task on a digital tile did, in the terms that energy is priced in.
struct SystolicTally {
  digital::Work work;          ///< its `interval` is the array's time
  Index scratchpad_bytes = 0;  ///< read and written, by the array and by what feeds and drains it
  Index dram_bytes = 0;        ///< loaded and stored
  Index operations = 0;        ///< of the output unit
};

/// What one task did over a whole run. What an engine cannot know is absent.
struct TaskTally {
  Index firings = 0;
  Index conversions = 0;
  std::optional<Index> saturations;
  std::optional<Cycle> array_cycles;  ///< on the busiest of its arrays
  std::optional<Cycle> simd_cycles;
  std::optional<SystolicTally> systolic;
  /// For the first sample: when its first step began and its last step ended, from the launch.
  std::optional<Range> first_sample;
  /// Of all its regions. Without it, the cells are priced at the declared activity.
  std::optional<analog::Activity> activity;
};

/// What an engine hands back, before anything is derived from it.
struct Measurement {
  /// Every engine has "busy_cycles", and with its other state counters they add up to `elapsed`.
  Readings counters;
  std::vector<TaskTally> tasks;  ///< as in the program
  /// From reset, through the firmware's start-up, until the chip is quiet. Absent without time.
  std::optional<Cycle> elapsed;
  Cycle launch = 0;                 ///< when the first input began to move
  Index start_up_instructions = 0;  ///< of all controllers, before each gave its first command
  /// For each sample, when its last output reached the host's memory, from the launch.
  std::vector<Cycle> finished;
  /// The steady state's cycles for each sample, from an engine that can look beyond the run.
  std::optional<double> interval;
  std::optional<Timeline> timeline;
  std::optional<analog::ProgrammingCost> programming;  ///< absent without values
  std::optional<analog::Health> health;                ///< likewise
};

}  // namespace acim::result
