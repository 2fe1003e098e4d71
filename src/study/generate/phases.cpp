#include "study/generate/phases.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "acim/estimate/engine.hpp"
#include "acim/report/table.hpp"
#include "study/advice.hpp"
#include "study/apart.hpp"
#include "study/pricing.hpp"
#include "study/tabulate.hpp"

namespace acim::study::generation {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Effort, simulated_steps, cycles, macs, dynamic_j, busiest_block,
                                   busy_cycles)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Efforts, prefill, decode)

namespace {

/// Every sample does the same work, whether others overlap it or not.
Effort effort_of(const result::Result& result, Index simulated, Index steps, double cycles) {
  const result::Summary& summary = result.summary;
  const auto count = static_cast<double>(steps);
  const double busy = summary.bottleneck_busy.value_or(0) *
                      static_cast<double>(summary.run_cycles.value_or(0)) /
                      static_cast<double>(summary.samples);
  Effort effort{simulated,
                cycles,
                count * static_cast<double>(summary.macs),
                {},
                summary.bottleneck_block.value_or(""),
                count * busy};
  for (const result::BlockCost& block : result.blocks) {
    if (block.dynamic_j > 0)
      effort.dynamic_j[block.name] = count * summary.inferences_in_sample() * *block.dynamic_j;
  }
  return effort;
}

/// The general sentence is for a pipeline that is full, which one token cannot make it.
void restate_for_step(result::Result& result, const artifact::Program& program,
                      const Bottleneck& bottleneck, const Effort& step) {
  result::Summary& summary = result.summary;
  summary.latency_cycles = std::llround(step.cycles);
  summary.latency_s = step.cycles / result.chip.clock_hz;
  summary.interval_cycles = step.cycles;
  summary.set_rate(result.chip.clock_hz / step.cycles);
  name_bottleneck(result, program, bottleneck);
  if (step.busy_cycles >= kSaturated * step.cycles) return;
  summary.bottleneck = fmt::format(
      "A token passes the layers one after another, so no block is saturated: the busiest, {}, is "
      "in use for {} of a decode step, which the sequences of a --batch share.",
      step.busiest_block, report::percent(step.busy_cycles / step.cycles, 0));
}

Efforts time_here(const SideRun& run, const TimedEngine& engine) {
  result::Result result;
  result.chip = run.program->chip;
  return tabulate_steps(result, *run.program, run.steps,
                        engine(make_job(*run.program, run.steps, {})), Advise::no);
}

}  // namespace

artifact::Job make_job(const artifact::Program& program, Steps steps, analog::Instance instance) {
  artifact::Job job{program, program.chip, instance, steps.total(), nullptr, nullptr, nullptr};
  job.arrival = [steps](Index sample) {
    return artifact::Arrival{sample < steps.prompt ? 0 : sample, 0};
  };
  return job;
}

result::Measurement estimate_steps(const artifact::Job& job) {
  Index prompt = 1;
  while (prompt < job.samples && job.arrival(prompt).after == 0) ++prompt;
  const estimate::Estimator estimator(job.program);
  const Cycle alone = estimator.run(job.chip, 1).finished.front();
  result::Measurement measurement = estimator.run(job.chip, job.samples);
  std::vector<Cycle>& finished = measurement.finished = estimator.run(job.chip, prompt).finished;
  while (std::ssize(finished) < job.samples) finished.push_back(finished.back() + alone);
  measurement.elapsed = finished.back();
  return measurement;
}

Efforts tabulate_steps(result::Result& result, const artifact::Program& program, Steps steps,
                       const result::Measurement& measurement, Advise advise) {
  result.summary.samples = steps.total();
  add_mapping(result, program);
  const std::optional<Bottleneck> bottleneck =
      add_measurement(result, program, measurement, Period::measured);
  Efforts efforts;
  if (!bottleneck) return efforts;
  const auto first_token = static_cast<double>(measurement.finished.at(steps.prompt - 1));
  efforts.prefill = effort_of(result, steps.prompt, steps.prompt, first_token);
  if (steps.decode == 0) return efforts;
  const double decoding = static_cast<double>(measurement.finished.back()) - first_token;
  efforts.decode = effort_of(result, steps.decode, 1, decoding / static_cast<double>(steps.decode));
  restate_for_step(result, program, *bottleneck, efforts.decode);
  if (advise == Advise::yes) add_advice(result, program, *bottleneck, {.for_latency = true});
  add_energy(result, program, measurement, efforts.decode.cycles);
  return efforts;
}

std::vector<Efforts> time_apart(const std::vector<SideRun>& runs, const TimedEngine& engine) {
  const auto work = [&](Index run) { return nlohmann::json(time_here(runs[run], engine)).dump(); };
  std::vector<Efforts> efforts;
  for (const std::string& answer : run_apart(std::ssize(runs), work))
    efforts.push_back(nlohmann::json::parse(answer).get<Efforts>());
  return efforts;
}

Effort extended(Effort deeper, const Effort& shallower, Index layers) {
  const auto extend = [&](double& value, double without_a_layer) {
    value += static_cast<double>(layers) * (value - without_a_layer);
  };
  const double share = deeper.busy_cycles / deeper.cycles;
  extend(deeper.cycles, shallower.cycles);
  extend(deeper.macs, shallower.macs);
  for (auto& [block, joules] : deeper.dynamic_j) {
    extend(joules, shallower.dynamic_j.contains(block) ? shallower.dynamic_j.at(block) : 0);
  }
  extend(deeper.busy_cycles, shallower.busy_cycles);
  if (deeper.busiest_block != shallower.busiest_block) deeper.busy_cycles = share * deeper.cycles;
  return deeper;
}

result::Phase phase_of(const Effort& effort, const result::Result& result, Index tokens) {
  result::Phase phase;
  phase.simulated_steps = effort.simulated_steps;
  phase.cycles = effort.cycles;
  phase.time_s = effort.cycles / result.chip.clock_hz;
  phase.tokens_per_s = static_cast<double>(tokens) / phase.time_s;
  phase.energy_j = phase.static_j = result.summary.static_power_w.value_or(0) * phase.time_s;
  phase.dynamic_j = effort.dynamic_j;
  for (const auto& block : effort.dynamic_j) phase.energy_j += block.second;
  phase.macs = std::llround(effort.macs);
  phase.busiest_block = effort.busiest_block;
  phase.busy = effort.busy_cycles / effort.cycles;
  return phase;
}

}  // namespace acim::study::generation
