#include <algorithm>
#include <map>
#include <tuple>

#include "acim/analog/effects.hpp"
#include "acim/functional/engine.hpp"
#include "functional/workers.hpp"

namespace acim::functional {
namespace {

/// Regions that would form the same sums from the same inputs are replicas or shared cells. They
/// have one finder, and so get one range.
class Finders {
 public:
  Finders(const artifact::Program& program, const std::vector<config::AnalogConfig>& settings) {
    using Kind = std::tuple<int, std::optional<int>, int, Index>;
    std::map<Kind, std::size_t> numbers;
    for (const artifact::Task& task : program.tasks) {
      std::vector<std::size_t>& own = of_task_.emplace_back();
      if (task.regions.empty()) continue;
      const Index first_alike =
          std::ranges::find(settings, settings[task.layer]) - settings.begin();
      for (const artifact::Region& region : task.regions) {
        const Kind kind{region.weights, region.used, task.operation.inputs[0].zero_point,
                        first_alike};
        const auto [entry, is_new] = numbers.try_emplace(kind, finders_.size());
        if (is_new)
          finders_.emplace_back(artifact::layout_of(program, task, region, settings[task.layer]));
        own.push_back(entry->second);
      }
    }
  }

  analog::RangeFinder& of(int task, int region) { return finders_[of_task_[task][region]]; }

  void set_ranges(artifact::Program& program) const {
    std::vector<double> ranges(finders_.size());
    std::ranges::transform(finders_, ranges.begin(), &analog::RangeFinder::range);
    for (std::size_t task = 0; task < of_task_.size(); ++task) {
      for (std::size_t region = 0; region < of_task_[task].size(); ++region)
        program.tasks[task].regions[region].adc_range = ranges[of_task_[task][region]];
    }
  }

 private:
  std::vector<analog::RangeFinder> finders_;
  std::vector<std::vector<std::size_t>> of_task_;  ///< for each of its regions
};

}  // namespace

void calibrate(artifact::Program& program, Index samples,
               const std::function<std::vector<Tensor>(Index sample)>& load,
               std::optional<Index> sequence) {
  const std::vector<config::AnalogConfig> settings =
      artifact::layer_settings(program, program.chip);
  Finders finders(program, settings);
  const Dataflow dataflow(
      program, program.chip, {.ideal = true},
      [&](int task, int region, Index firings, const std::uint8_t* inputs, Index pitch) {
        finders.of(task, region).observe(firings, inputs, pitch);
      });
  Workers workers(dataflow, 1, dataflow.has_history() && !sequence);
  workers.for_each_group(
      samples, sequence.value_or(1),
      [&](Range indices, Worker& worker) {
        for (Index index = indices.first; index < indices.end; ++index) {
          dataflow.begin(worker.samples[0], index, load(index));
          dataflow.run_all(worker.samples[0], worker.workspace);
        }
        return indices;
      },
      [](Range) {});

  finders.set_ranges(program);
  for (const artifact::Task& task : program.tasks) {
    if (!task.regions.empty())
      program.layers[task.layer].adc_floor = analog::floor_in_ranges(settings[task.layer]);
  }
}

}  // namespace acim::functional
