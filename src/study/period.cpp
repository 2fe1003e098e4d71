#include "study/period.hpp"

#include <algorithm>

#include "acim/artifact/phases.hpp"
#include "acim/estimate/engine.hpp"
#include "acim/result/statistics.hpp"
#include "study/apart.hpp"

namespace acim::study {
namespace {

/// Absent for a program that the estimator refuses, such as one that allows a race.
std::optional<double> estimate_interval(const artifact::Program& program) {
  try {
    return estimate::Estimator(program).interval(estimate::as_modelled(program.chip));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

double interval_of(const artifact::Program& program, std::span<const Cycle> finished) {
  const result::Pace pace{.batch = artifact::turn_samples(program, program.chip)};
  if (const std::optional<double> steady = result::steady_interval(finished, pace)) return *steady;
  const std::size_t margin = finished.size() / 4;
  const auto middle = finished.subspan(margin, finished.size() - 2 * margin);
  return static_cast<double>(middle.back() - middle.front()) /
         static_cast<double>(middle.size() - 1);
}

bool needs_longer_run(const config::Chip& chip) {
  return chip.costs.power.analog_cap_w || chip.stress.delay_cycles ||
         chip.memory.iommu.mode != config::IommuConfig::Mode::off ||
         chip.controller.firmware != config::ControllerConfig::kBuiltinFirmware;
}

std::vector<Cycle> time_longer_run(const TimedEngine& engine, const artifact::Job& job,
                                   Index samples) {
  config::Chip chip = job.chip;
  chip.stress.lost_packet.reset();
  chip.stress.lost_credit.reset();
  chip.controller.timeout_cycles.reset();
  return finish_times_apart(engine, {job.program, chip, job.instance, samples, {}, {}, {}}, {});
}

double expected_interval(const result::Pace& pace, const artifact::Program& program,
                         std::span<const Cycle> longer_run) {
  const double interval = std::ssize(longer_run) < result::kLeastSamplesForInterval
                              ? estimate_interval(program).value_or(pace.busiest)
                              : interval_of(program, longer_run);
  // The run's own work includes what only values show, such as the ADCs' retries.
  return std::max(interval, pace.least);
}

}  // namespace acim::study
