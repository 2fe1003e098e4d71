#pragma once

#include "acim/study/study.hpp"

/// From a simulation's samples to the time and energy of the prefill and of a decode step.
namespace acim::study::generation {

/// The samples of one simulation. Those of the prompt are all there at once, and each of the others
/// waits for the logits of the one before.
struct Steps {
  Index prompt = 1;
  Index decode = 0;

  Index total() const { return prompt + decode; }
};

/// With no values.
artifact::Job make_job(const artifact::Program& program, Steps steps, analog::Instance instance);

/// The estimate engine for such a job: the prompt as a pipeline, and then one sample at a time.
result::Measurement estimate_steps(const artifact::Job& job);

/// What a phase took, in the terms that grow evenly with a model's layers.
struct Effort {
  Index simulated_steps = 0;
  double cycles = 0;
  double macs = 0;
  std::map<std::string, double> dynamic_j;
  std::string busiest_block;
  double busy_cycles = 0;
};

/// A phase that did not run has no steps.
struct Efforts {
  Effort prefill;
  Effort decode;  ///< of the mean step
};

enum class Advise { no, yes };

/// Fills in a result, whose times and energies become those of a decode step if one was timed.
Efforts tabulate_steps(result::Result& result, const artifact::Program& program, Steps steps,
                       const result::Measurement& measurement, Advise advise);

struct SideRun {
  const artifact::Program* program;
  Steps steps;
};
/// Times programs with no values. A process has one SystemC kernel, so each gets one of its own.
std::vector<Efforts> time_apart(const std::vector<SideRun>& runs, const TimedEngine& engine);

/// For a model of `layers` more than `deeper`'s, which has one more than `shallower`'s.
Effort extended(Effort deeper, const Effort& shallower, Index layers);

/// `result` gives the chip's clock and static power. The phase takes `tokens` in all.
result::Phase phase_of(const Effort& effort, const result::Result& result, Index tokens);

}  // namespace acim::study::generation
