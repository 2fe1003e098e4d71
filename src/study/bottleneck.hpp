#pragma once

#include <optional>
#include <span>
#include <string>

#include "acim/perf/bounds.hpp"
#include "acim/result/statistics.hpp"

/// What set the pace of a timed run. The result has its counters, samples and run time.
namespace acim::study {

/// Below this share of the steady state, a faster resource would gain little.
inline constexpr double kSaturated = 0.8;

/// What the engine at a resource that is not saturated waits for most.
enum class Wait {
  unknown,
  commands,
  operands,
  drain,
  room,
  inputs,
  translation,
  tags,
  slots,
  power
};

/// The busiest resource of one kind.
struct Busy {
  perf::Load load;
  double cycles = 0;  ///< in each sample, as measured
};

struct Bottleneck {
  std::vector<Busy> kinds;  ///< the busiest first
  result::Pace pace;

  const Busy& busiest() const { return kinds.front(); }
};

/// `loads` are all of the program's, of which there is at least one.
Bottleneck find_bottleneck(const result::Result& result, std::span<const perf::Load> loads);

/// The layer that takes most of a load; none if only credits do.
std::optional<int> heaviest_layer(const artifact::Program& program, const perf::Load& load);

Wait longest_wait(const result::Result& result, const Busy& busy);

/// Fills in the summary's busiest block, its share of the run, and the sentence about them.
void name_bottleneck(result::Result& result, const artifact::Program& program,
                     const Bottleneck& bottleneck);

}  // namespace acim::study
