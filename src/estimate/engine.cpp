#include "acim/estimate/engine.hpp"

#include <algorithm>
#include <cmath>

#include "acim/artifact/phases.hpp"
#include "acim/base/cycles.hpp"
#include "acim/perf/cost.hpp"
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

/// A short run can finish its samples faster than the chip could keep up, so they are held to the
/// tightest bound. The last quarter keep their gaps, as the pipeline drains.
void keep_to(double least_interval, std::size_t batch, Course& course) {
  std::vector<double>& finished = course.finished;
  const std::size_t draining = finished.size() - finished.size() / 4;
  double delay = 0;
  for (std::size_t sample = batch; sample < finished.size(); ++sample) {
    const double soonest =
        finished[sample - batch] + real(static_cast<Index>(batch)) * least_interval;
    if (batch > 1) delay = std::max(delay, soonest - finished[sample]);
    if (batch == 1 && sample < draining) delay = std::max(0.0, soonest - finished[sample]);
    finished[sample] += delay;
  }
  course.quiet += delay;
}

/// Puts the samples that were not followed in the middle, at the steady state's pace.
void extend_to(Index samples, Index batch, Course& course) {
  const std::vector<double>& finished = course.finished;
  const Index followed = std::ssize(finished);
  const Index added = samples - followed;
  if (added == 0) return;
  if (batch > 1) return course.repeat_batch(batch, added / batch);
  const Index margin = followed / 4;
  const double gap = (finished[followed - 1 - margin] - finished[margin]) /
                     static_cast<double>(followed - 1 - 2 * margin);
  course.insert(followed / 2, added, gap);
}

}  // namespace

result::Measurement run(const artifact::Job& job) {
  require(!job.arrival, "the estimate engine takes all samples at once; use --engine timing");
  return Estimator(job.program).run(job.chip, job.samples);
}

Estimator::Estimator(const artifact::Program& program) {
  for (const artifact::Task& task : program.tasks) require_modelled(program, task);
  outline_ = std::make_shared<const Outline>(program);
}

result::Measurement Estimator::run(const config::Chip& chip, Index samples) const {
  require(samples <= kMostSamples, "the estimate engine takes at most {} samples, not {}",
          kMostSamples, samples);
  require_modelled(chip);

  const Work work(*outline_, chip);
  const Loads loads(work);
  require_countable(loads.most() * static_cast<double>(samples));
  Course course = run_tokens(loads, samples);
  const Index batch = artifact::turn_samples(work.program, chip);
  keep_to(loads.most(), batch, course);
  extend_to(samples, batch, course);
  require_countable(course.quiet);

  result::Measurement measurement = count_work(work, samples);
  measurement.elapsed = std::llround(course.quiet);
  for (const double time : course.finished) measurement.finished.push_back(std::llround(time));
  for (std::size_t task = 0; task < work.tasks.size(); ++task) {
    if (!work.tasks[task].memory) measurement.tasks[task].first_sample = course.first_sample[task];
  }
  return measurement;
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
