#include "acim/functional/engine.hpp"

#include <algorithm>

#include "acim/analog/timing.hpp"
#include "functional/workers.hpp"

namespace acim::functional {
namespace {

/// Samples pass each task in groups, so that its weights come from memory once for the group.
constexpr Index kMostGroupSamples = 8;
constexpr Index kMostGroupBytes = Index{8} << 20;

result::Measurement measure(const artifact::Job& job, const Workers& workers) {
  const artifact::Program& program = job.program;
  const std::vector<config::AnalogConfig> settings = artifact::layer_settings(program, job.chip);
  struct Sum {
    Index firings = 0;
    Index conversions = 0;
    analog::Activity activity;
  };
  std::vector<Sum> arrays(program.arrays.size());
  result::Measurement measurement;
  for (std::size_t position = 0; position < program.tasks.size(); ++position) {
    const artifact::Task& task = program.tasks[position];
    result::TaskTally& tally = measurement.tasks.emplace_back();
    for (std::size_t index = 0; index < task.regions.size(); ++index) {
      const artifact::Region& region = task.regions[index];
      const int columns = static_cast<int>(program.tensors[region.weights].shape[1]);
      const Index firings = artifact::step_count(task) * job.samples;
      const Index conversions =
          firings * analog::firing_time(settings[task.layer], columns).conversions;
      const analog::Activity activity = workers.activity(position, index);
      arrays[region.array].firings += firings;
      arrays[region.array].conversions += conversions;
      arrays[region.array].activity += activity;
      tally.firings += firings;
      tally.conversions += conversions;
      tally.saturations = tally.saturations.value_or(0) + activity.saturations;
      tally.activity = tally.activity.value_or(analog::Activity{}) += activity;
    }
  }
  for (std::size_t array = 0; array < arrays.size(); ++array) {
    const std::string path = artifact::array_path(program, program.arrays[array]);
    const Sum& sum = arrays[array];
    measurement.counters.insert(
        measurement.counters.end(),
        {{path + ".adc", result::kConversions, sum.conversions},
         {path + ".adc", result::kDrivenConductance, sum.activity.driven_us},
         {path + ".adc", result::kRetryRounds, sum.activity.retry_rounds},
         {path + ".adc", result::kSaturations, sum.activity.saturations},
         {path + ".array", result::kFirings, sum.firings}});
  }
  std::ranges::stable_sort(measurement.counters, {}, &result::Reading::block);
  return measurement;
}

}  // namespace

result::Measurement run(const artifact::Job& job) {
  const Dataflow dataflow(job.program, job.chip, job.instance);
  const Index fair_share = job.samples / (Index{4} * tbb::this_task_arena::max_concurrency());
  const bool in_turn = dataflow.has_history() || job.arrival;
  const Index group = std::clamp(std::min(kMostGroupBytes / dataflow.sample_bytes(), fair_share),
                                 Index{1}, in_turn ? 1 : kMostGroupSamples);
  Workers workers(dataflow, group, in_turn);
  Index stored = 0;
  workers.for_each_group(
      job.samples, group,
      [&](Range indices, Worker& worker) {
        const std::span<Sample> samples = std::span(worker.samples).first(indices.size());
        for (Index index = indices.first; Sample & sample : samples) {
          dataflow.begin(sample, index, job.load(index));
          ++index;
        }
        for (const int task : dataflow.order()) {
          for (Sample& sample : samples) dataflow.run_task(task, sample, worker.workspace);
        }
        std::vector<std::vector<Tensor>> outputs;
        for (Sample& sample : samples) outputs.push_back(dataflow.collect(sample));
        return outputs;
      },
      [&](std::vector<std::vector<Tensor>> outputs) {
        for (std::vector<Tensor>& sample : outputs) job.store(stored++, std::move(sample));
        if (job.progress) job.progress(stored);
      });
  result::Measurement measurement = measure(job, workers);
  measurement.programming = artifact::programming_cost(job.program, dataflow.cells());
  measurement.health = artifact::health(job.program, dataflow.cells());
  return measurement;
}

}  // namespace acim::functional
