#include "acim/artifact/weights.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <set>
#include <tuple>

namespace acim::artifact {
namespace {

/// What one array holds. Tasks that name the same cells, with the same settings, share one layout.
struct Contents {
  std::vector<analog::RegionLayout> layouts;
  std::vector<analog::ProgrammedRegion> programmed;

  std::size_t add(const analog::RegionLayout& layout) {
    const auto same = std::ranges::find_if(layouts, [&](const analog::RegionLayout& other) {
      return other.first_row == layout.first_row && other.first_column == layout.first_column &&
             *other.config == *layout.config;
    });
    if (same != layouts.end()) return same - layouts.begin();
    layouts.push_back(layout);
    return layouts.size() - 1;
  }
};

/// Calls `visit(array, region)` once for each place that holds weights.
void for_each_distinct(const Program& program, const Conductances& conductances, auto&& visit) {
  std::set<std::tuple<int, int, int>> seen;
  for (std::size_t task = 0; task < program.tasks.size(); ++task) {
    for (std::size_t index = 0; index < conductances[task].size(); ++index) {
      const Region& region = program.tasks[task].regions[index];
      if (seen.emplace(region.array, region.row, region.column).second)
        visit(region.array, conductances[task][index]);
    }
  }
}

}  // namespace

std::vector<config::AnalogConfig> layer_settings(const Program& program, const config::Chip& chip) {
  std::vector<config::AnalogConfig> settings;
  settings.reserve(program.layers.size());
  for (const Layer& layer : program.layers) settings.push_back(chip.analog_for(layer.name));
  return settings;
}

analog::RegionLayout layout_of(const Program& program, const Task& task, const Region& region,
                               const config::AnalogConfig& settings) {
  const Tensor& weights = *program.tensors[region.weights].constant;
  analog::RegionLayout layout;
  layout.first_row = region.row;
  layout.first_column = region.column;
  layout.rows = static_cast<int>(weights.shape()[0]);
  layout.columns = static_cast<int>(weights.shape()[1]);
  layout.weights = weights.values<std::int8_t>();
  if (region.used) layout.used = program.tensors[*region.used].constant->values<std::uint8_t>();
  layout.input_zero_point = task.operation.inputs[0].zero_point;
  layout.adc_range = region.adc_range.value_or(0);
  layout.config = &settings;
  layout.levels_fit = program.levels_fit;
  return layout;
}

Conductances program_weights(const Program& program, const config::Chip& chip,
                             const analog::Instance& instance) {
  const std::vector<config::AnalogConfig> settings = layer_settings(program, chip);
  std::vector<Contents> arrays(program.arrays.size());
  std::vector<std::vector<std::size_t>> layouts_of_task;
  for (const Task& task : program.tasks) {
    std::vector<std::size_t>& layouts = layouts_of_task.emplace_back();
    for (const Region& region : task.regions) {
      require(instance.ideal || region.adc_range,
              "task '{}' has a region with no adc_range: compile with --calib, or write one in",
              task.name);
      layouts.push_back(
          arrays[region.array].add(layout_of(program, task, region, settings[task.layer])));
    }
  }
  tbb::parallel_for(0, static_cast<int>(arrays.size()), [&](int array) {
    if (arrays[array].layouts.empty()) return;
    arrays[array].programmed = analog::program_array(array, arrays[array].layouts, instance);
  });

  Conductances conductances(program.tasks.size());
  for (std::size_t task = 0; task < program.tasks.size(); ++task) {
    const std::vector<Region>& regions = program.tasks[task].regions;
    for (std::size_t region = 0; region < regions.size(); ++region) {
      conductances[task].push_back(
          arrays[regions[region].array].programmed[layouts_of_task[task][region]]);
    }
  }
  return conductances;
}

analog::Health health(const Program& program, const Conductances& conductances) {
  analog::Health total;
  for_each_distinct(program, conductances,
                    [&](int, const analog::ProgrammedRegion& region) { total += region.health(); });
  return total;
}

analog::ProgrammingCost programming_cost(const Program& program, const Conductances& conductances) {
  std::vector<analog::ProgrammingCost> arrays(program.arrays.size());
  for_each_distinct(program, conductances, [&](int array, const analog::ProgrammedRegion& region) {
    arrays[array] += region.programming_cost();
  });
  analog::ProgrammingCost total;
  double longest_s = 0;
  for (const analog::ProgrammingCost& array : arrays) {
    total += array;
    longest_s = std::max(longest_s, array.time_s);
  }
  total.time_s = longest_s;
  return total;
}

}  // namespace acim::artifact
