#pragma once

#include <optional>
#include <span>
#include <vector>

#include "acim/analog/timing.hpp"
#include "acim/perf/product_cost.hpp"
#include "acim/perf/program.hpp"

/// How long one step of a task takes in each block that it passes, with nothing in its way.
namespace acim::perf {

/// One region's part in a step.
struct Firing {
  int array = 0;
  Range rows;  ///< of the reduction
  analog::FiringTime time;
};

/// What one step costs its node, apart from the arrays and the network, in cycles.
struct StepCost {
  Cycle simd = 0;
  Cycle sequencer_reads = 0;
  Cycle simd_reads = 0;
  Cycle simd_writes = 0;               ///< for one copy of the results
  double memory_reads = 0;             ///< on the host link, or in the DRAM
  double memory_writes = 0;            ///< the same
  Cycle digital_latency = 0;           ///< all of these in turn, with their pipelines
  std::optional<ProductCost> product;  ///< of a `systolic` task
};
/// Needs neither the task's buffers nor its regions, so the mapper can ask before it has them.
StepCost step_cost(const Program& program, const config::Chip& chip, const Task& task,
                   std::span<const Firing> firings, DType output);

/// A finished program's task, costed.
struct TaskCost {
  Index steps = 0;  ///< in a sample
  std::vector<Firing> firings;
  StepCost step;
};
std::vector<TaskCost> cost_tasks(const Program& program, const config::Chip& chip);

/// For each task, a generous time from a step's start until its results have arrived and their
/// room could be granted again, with one turn's wait for each task that shares its engines.
std::vector<Cycle> step_latencies(const Program& program, const config::Chip& chip);

}  // namespace acim::perf
