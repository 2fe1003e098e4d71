#include "study/objective.hpp"

#include "acim/estimate/engine.hpp"

namespace acim::study {
namespace {

Cycle latency_alone(const artifact::Program& program) {
  return estimate::Estimator(program).run(estimate::as_modelled(program.chip), 1).finished.front();
}

}  // namespace

artifact::Program map_for_objective(const compiler::QuantisedGraph& network,
                                    const config::Chip& chip) {
  using Objective = config::MapperConfig::Objective;
  artifact::Program program = compiler::compile(network, chip);
  if (chip.mapper.objective != Objective::latency) return program;
  config::Chip other = chip;
  other.mapper.objective = Objective::throughput;
  try {
    artifact::Program rival = compiler::compile(network, other);
    rival.chip = chip;
    if (latency_alone(rival) < latency_alone(program)) return rival;
  } catch (const InputError&) {
    return program;  // the rival does not fit, or the time depends on values
  }
  return program;
}

}  // namespace acim::study
