#include "acim/estimate/engine.hpp"

#include <algorithm>
#include <cmath>

#include "acim/artifact/phases.hpp"
#include "acim/base/cycles.hpp"
#include "acim/perf/cost.hpp"
#include "acim/result/statistics.hpp"
#include "estimate/counters.hpp"
#include "estimate/token_run.hpp"

namespace acim::estimate {
namespace {

constexpr Index kMostSamples = 1'000'000;

void require_modelled(const config::Chip& chip) {
  const auto refuse = [](bool is_set, std::string_view key) {
    require(!is_set, "the estimate engine does not model {}; use --engine timing", key);
  };
  refuse(chip.controller.firmware != config::ControllerConfig::kBuiltinFirmware,
         "controller.firmware");
  refuse(chip.controller.timeout_cycles.has_value(), "controller.timeout_cycles");
  refuse(chip.memory.iommu.mode != config::IommuConfig::Mode::off, "iommu.mode");
  refuse(chip.costs.power.analog_cap_w.has_value(), "power.analog_cap_w");
  refuse(chip.stress.delay_cycles.has_value(), "stress.delay_cycles");
  refuse(chip.stress.lost_packet.has_value(), "stress.lost_packet");
  refuse(chip.stress.lost_credit.has_value(), "stress.lost_credit");
}

void require_modelled(const artifact::Program& program, const artifact::Task& task) {
  require(task.pacing.wait_for_inputs && task.pacing.reserve_outputs &&
              program.flows[task.output].notice != artifact::Notice::flag,
          "the pacing or notice of task '{}' allows a race, which the estimate engine cannot "
          "judge; use --engine timing",
          task.name);
  perf::require_known_indices(program, task);
}

void require_countable(double cycles) {
  if (cycles > static_cast<double>(kMostCycles)) refuse_long_run(kMostCycles);
}

/// Puts in the batches that were left out. They repeat the one before them, at the steady pace.
void extend_to(Index samples, Index batch, Course& course) {
  std::vector<double>& finished = course.finished;
  const Index added = samples - std::ssize(finished);
  if (added == 0) return;
  const double interval = course.interval.value();
  for (double& time : std::span(finished).subspan(course.steady_from))
    time += real(added) * interval;
  finished.insert(finished.begin() + course.steady_from, added, 0);
  for (Index sample = course.steady_from; sample < course.steady_from + added; ++sample)
    finished[sample] = finished[sample - batch] + real(batch) * interval;
  course.quiet += real(added) * interval;
}

double steady_interval(const Outline& outline, const Loads& loads) {
  const double interval = run_tokens(outline, loads, kEndless).interval.value();
  require_countable(interval);
  return interval;
}

result::Measurement measure(const Outline& outline, const Loads& loads, Index samples) {
  require(samples <= kMostSamples, "the estimate engine takes at most {} samples, not {}",
          kMostSamples, samples);
  require_countable(loads.most() * real(samples));
  const Work& work = loads.work;
  Course course = run_tokens(outline, loads, samples);
  extend_to(samples, artifact::turn_samples(work.program, work.chip), course);
  require_countable(course.quiet);

  result::Measurement measurement = count_work(work, samples);
  measurement.elapsed = std::llround(course.quiet);
  measurement.interval = course.interval;
  for (const double time : course.finished) measurement.finished.push_back(std::llround(time));
  for (std::size_t task = 0; task < work.tasks.size(); ++task) {
    if (!work.tasks[task].memory) measurement.tasks[task].first_sample = course.first_sample[task];
  }
  return measurement;
}

std::shared_ptr<const Outline> outline_of(const artifact::Program& program) {
  for (const artifact::Task& task : program.tasks) require_modelled(program, task);
  return std::make_shared<const Outline>(program);
}

}  // namespace

result::Measurement run(const artifact::Job& job) {
  require(!job.arrival, "the estimate engine takes all samples at once; use --engine timing");
  require_modelled(job.chip);
  const std::shared_ptr<const Outline> outline = outline_of(job.program);
  const Work work(*outline, job.chip);
  const Loads loads(work);
  result::Measurement measurement = measure(*outline, loads, job.samples);
  if (!measurement.interval && job.samples >= result::kLeastSamplesForInterval)
    measurement.interval = steady_interval(*outline, loads);
  return measurement;
}

Estimator::Estimator(const artifact::Program& program) : outline_(outline_of(program)) {}

result::Measurement Estimator::run(const config::Chip& chip, Index samples) const {
  require_modelled(chip);
  const Work work(*outline_, chip);
  return measure(*outline_, Loads(work), samples);
}

double Estimator::interval(const config::Chip& chip) const {
  require_modelled(chip);
  const Work work(*outline_, chip);
  return steady_interval(*outline_, Loads(work));
}

config::Chip as_modelled(config::Chip chip) {
  chip.controller.firmware = config::ControllerConfig::kBuiltinFirmware;
  chip.controller.timeout_cycles.reset();
  chip.memory.iommu = {};
  chip.costs.power.analog_cap_w.reset();
  chip.stress = {};
  return chip;
}

}  // namespace acim::estimate
