#pragma once

#include <optional>
#include <vector>

#include "acim/artifact/deadlock.hpp"
#include "acim/perf/credits.hpp"
#include "estimate/block_samples.hpp"

/// What follows from the program alone, whatever the chip's `run` parameters.
namespace acim::estimate {

/// One of `draws` from `count` things, each from a stretch of its own: a fixed stride could fall in
/// with an image's lines.
Index drawn_from(Index count, Index draws, Index draw);

/// Where some of a stream's elements lie among those that a buffer keeps, with its history.
Range kept_of(const artifact::Program& program, const artifact::Buffer& buffer, Range elements);

/// The runs of SRAM bytes that some of a task's steps read of one operand.
struct SampledReads {
  int tensor = 0;
  bool by_sequencer = false;
  Index steps = 0;
  std::vector<Range> bytes;
};

/// How a buffer makes a task wait for another: its reader for a writer, or a writer for its reader.
struct Tie {
  int other = 0;
  artifact::Wait wait;
  std::optional<int> route;  ///< among the writer's, if the two are on different nodes
  Index period = 0;          ///< what is counted in a sample: the other's steps, or its messages
};

/// A step waits until the other task of a tie has taken `count` steps, or sent it as many messages,
/// from the start of the same sample. It is small, since a run streams through all of them in every
/// sample.
struct Need {
  static constexpr int kEndOfStep = -1;  ///< in place of a tie

  int tie = 0;
  int count = 0;
};

struct TaskOutline {
  std::vector<SampledReads> reads;
  std::vector<BlockSample> blocks;
  std::vector<perf::Route> routes;
  std::vector<perf::StepBytes> route_bytes{};
  std::vector<Tie> ties{};
  std::vector<Need> needs{};  ///< step after step
};

struct Outline {
  explicit Outline(const artifact::Program& planned);

  const artifact::Program& program;
  artifact::Wiring wiring;
  std::vector<perf::CreditReturn> credits;
  std::vector<TaskOutline> tasks;
};

}  // namespace acim::estimate
