#pragma once

#include <functional>

#include "study/bottleneck.hpp"

namespace acim::study {

struct AdviceRequest {
  /// Whether samples come one at a time, so that their latency counts and not their interval.
  bool for_latency = false;
  /// Compiles the model for another chip. Without it, only the same program is tried.
  std::function<artifact::Program(const config::Chip&)> recompile{};
};

/// Has the estimator try a few changes to the chip, and adds those that gain to the result and to
/// the sentence about its bottleneck. Needs the result's engine and its bottleneck named.
void add_advice(result::Result& result, const artifact::Program& program,
                const Bottleneck& bottleneck, const AdviceRequest& request);

}  // namespace acim::study
