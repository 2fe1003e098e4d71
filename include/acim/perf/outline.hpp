#pragma once

#include <vector>

#include "acim/perf/block_samples.hpp"
#include "acim/perf/credits.hpp"

/// What follows from the program alone, whatever the chip's `run` parameters.
namespace acim::perf {

/// One of `draws` from `count` things, each from a stretch of its own: a fixed stride could fall in
/// with an image's lines.
Index drawn_from(Index count, Index draws, Index draw);

/// Where some of a stream's elements lie among those that a buffer keeps, with its history.
Range kept_of(const Program& program, const Buffer& buffer, Range elements);

/// The runs of SRAM bytes that some of a task's steps read of one operand.
struct SampledReads {
  int tensor = 0;
  bool by_sequencer = false;
  Index steps = 0;
  std::vector<Range> bytes;
};

struct TaskOutline {
  std::vector<SampledReads> reads;
  std::vector<BlockSample> blocks;
  std::vector<Route> routes;
  std::vector<StepBytes> route_bytes{};
};

struct Outline {
  explicit Outline(const Program& planned);

  const Program& program;
  Wiring wiring;
  std::vector<CreditReturn> credits;
  std::vector<TaskOutline> tasks;
};

}  // namespace acim::perf
