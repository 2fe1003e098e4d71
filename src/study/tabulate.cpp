#include "study/tabulate.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "acim/artifact/geometry.hpp"
#include "acim/artifact/phases.hpp"
#include "acim/artifact/usage.hpp"
#include "acim/perf/bounds.hpp"
#include "acim/result/statistics.hpp"
#include "study/period.hpp"
#include "study/pricing.hpp"

namespace acim::study {
namespace {

using artifact::Program;

template <class T>
void add(std::optional<T>& total, std::optional<T> part) {
  if (part) total = total.value_or(0) + *part;
}

template <class T>
void raise(std::optional<T>& most, std::optional<T> value) {
  if (value) most = std::max(most.value_or(*value), *value);
}

template <class T>
void lower(std::optional<T>& least, std::optional<T> value) {
  if (value) least = std::min(least.value_or(*value), *value);
}

double ratio(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// Counting in bytes lets the loop use the whole width of a vector.
Index count_marked(std::span<const std::uint8_t> mask) {
  constexpr std::size_t kMostInAByte = 240;
  Index marked = 0;
  for (std::size_t first = 0; first < mask.size(); first += kMostInAByte) {
    std::uint8_t in_run = 0;
    for (const std::uint8_t cell : mask.subspan(first, std::min(kMostInAByte, mask.size() - first)))
      in_run += cell != 0 ? 1 : 0;
    marked += in_run;
  }
  return marked;
}

/// By the tensor of a mask, which replicas share.
using WeightCounts = std::map<int, Index>;

Index weights_in(const Program& program, const artifact::Region& region, WeightCounts& counts) {
  if (!region.used) return element_count(program.tensors[region.weights].shape);
  const auto [count, is_new] = counts.try_emplace(*region.used);
  if (is_new)
    count->second = count_marked(program.tensors[*region.used].constant->values<std::uint8_t>());
  return count->second;
}

std::set<int> arrays_of(const artifact::Task& task) {
  std::set<int> arrays;
  for (const artifact::Region& region : task.regions) arrays.insert(region.array);
  return arrays;
}

/// A product's partial sums may be added on a SIMD unit, which does not make it that unit's.
void add_unit(result::Layer& layer, const Program& program, const artifact::Task& task) {
  if (task.operation.kernel != kernel::Kernel::matmul) return;
  if (task.engine == artifact::Engine::ace) {
    layer.unit = "analog";
  } else if (task.engine == artifact::Engine::systolic) {
    layer.unit = "digital";
  } else if (!layer.unit) {
    layer.unit = task.node == program.chip.noc.host_terminal() ? "host" : "simd";
  }
}

/// Of tasks that share a layer, the one with the largest blocks speaks for it.
void add_blocking(result::Layer& layer, const artifact::Blocking& blocking) {
  const Index largest = layer.block_rows.value_or(0) * layer.block_columns.value_or(0) *
                        layer.block_depth.value_or(0);
  if (blocking.rows * blocking.columns * blocking.depth <= largest) return;
  layer.format = config::kFormatNames.at(static_cast<std::size_t>(blocking.format));
  layer.dataflow = config::kDataflowNames.at(static_cast<std::size_t>(blocking.dataflow));
  layer.block_rows = blocking.rows;
  layer.block_columns = blocking.columns;
  layer.block_depth = blocking.depth;
}

void add_task(result::Layer& layer, const Program& program, const artifact::Task& task,
              WeightCounts& counts) {
  add_unit(layer, program, task);
  if (task.blocking) add_blocking(layer, *task.blocking);
  for (const artifact::Region& region : task.regions) {
    add<Index>(layer.weights, weights_in(program, region, counts));
    lower(layer.adc_range_least, region.adc_range);
    raise(layer.adc_range_most, region.adc_range);
  }
}

void add_health(result::Summary& summary, const analog::Health& health) {
  summary.unverified_cells = health.unverified_cells;
  summary.stuck_cells = health.stuck_off_cells + health.stuck_on_cells;
  summary.dead_rows = health.dead_rows;
  summary.dead_columns = health.dead_columns;
  summary.remapped_columns = health.remapped_columns;
}

void add_systolic_tallies(result::Result& result, const Program& program,
                          const std::vector<result::TaskTally>& tallies) {
  std::map<std::pair<int, int>, Cycle> on_tile;
  std::map<int, result::SystolicTally> sums;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    const std::optional<result::SystolicTally>& tally = tallies[i].systolic;
    if (!tally) continue;
    const artifact::Task& task = program.tasks[i];
    sums[task.layer].work += tally->work;
    sums[task.layer].dram_bytes += tally->dram_bytes;
    raise<Cycle>(result.layers[task.layer].systolic_cycles,
                 on_tile[{task.layer, task.node}] += tally->work.interval);
  }
  const Index cells = Index{program.chip.digital.rows} * program.chip.digital.columns;
  const Index samples = result.summary.samples;
  for (const auto& [position, sum] : sums) {
    result::Layer& layer = result.layers[position];
    layer.dram_bytes = ceil_div(sum.dram_bytes, samples);
    if (sum.work.interval > 0)
      layer.utilisation = ratio(layer.macs, cells) / ratio(sum.work.interval, samples);
  }
}

/// A layer's cycles are those on the busiest of its arrays and of its SIMD units.
void add_tallies(result::Result& result, const Program& program,
                 const std::vector<result::TaskTally>& tallies) {
  std::map<std::pair<int, int>, Cycle> on_array;
  std::map<std::pair<int, int>, Cycle> on_simd;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    const artifact::Task& task = program.tasks[i];
    const result::TaskTally& tally = tallies[i];
    result::Layer& layer = result.layers[task.layer];
    if (!task.regions.empty()) {
      add<Index>(layer.firings, tally.firings);
      add<Index>(layer.conversions, tally.conversions);
      add(layer.saturations, tally.saturations);
      if (tally.activity && !result.ideal)
        raise<double>(layer.adc_range_used, tally.activity->range_used);
    }
    for (const int array : tally.array_cycles ? arrays_of(task) : std::set<int>()) {
      raise<Cycle>(layer.array_cycles, on_array[{task.layer, array}] += *tally.array_cycles);
    }
    if (tally.simd_cycles && task.engine != artifact::Engine::dma) {
      raise<Cycle>(layer.simd_cycles, on_simd[{task.layer, task.node}] += *tally.simd_cycles);
    }
    if (tally.first_sample) {
      lower<Cycle>(layer.start_cycle, tally.first_sample->first);
      raise<Cycle>(layer.end_cycle, tally.first_sample->end);
    }
  }
}

/// The loads are in order, the busiest first.
void add_bounds_of(result::Result& result, const Program& program,
                   std::span<const perf::Load> loads) {
  std::set<perf::Resource> kinds;
  for (const perf::Load& load : loads) {
    if (!kinds.insert(load.resource).second) continue;
    const std::optional<int> layer = heaviest_layer(program, load);
    result.bounds.push_back({std::string(name_of(load.resource)), load.place,
                             layer ? program.layers[*layer].name : "", load.cycles});
  }
}

std::optional<Bottleneck> add_times(result::Result& result, const Program& program,
                                    const result::Measurement& measurement, Cycle elapsed) {
  result::Summary& summary = result.summary;
  const double clock_hz = result.chip.clock_hz;
  const Cycle run_cycles = elapsed - measurement.launch;
  summary.launch_cycles = measurement.launch;
  summary.run_cycles = run_cycles;
  for (result::Layer& layer : result.layers) {
    const std::optional<Cycle> busiest =
        std::max({layer.array_cycles, layer.simd_cycles, layer.systolic_cycles});
    if (busiest && run_cycles > 0) layer.busy = ratio(*busiest, run_cycles);
  }
  if (measurement.finished.empty()) return std::nullopt;
  summary.latency_cycles = measurement.finished.front();
  summary.latency_s = static_cast<double>(measurement.finished.front()) / clock_hz;
  const std::vector<perf::Load> loads = perf::loads(program, program.chip);
  if (loads.empty()) return std::nullopt;
  add_bounds_of(result, program, loads);
  Bottleneck bottleneck = find_bottleneck(result, loads);
  bottleneck.pace.batch = artifact::turn_samples(program, program.chip);
  if (result.scenario) {
    summary.set_rate(static_cast<double>(summary.samples) / result.scenario->duration_s);
  } else {
    summary.interval_cycles = measurement.interval
                                  ? measurement.interval
                                  : result::steady_interval(measurement.finished, bottleneck.pace);
    if (summary.interval_cycles) summary.set_rate(clock_hz / *summary.interval_cycles);
  }
  name_bottleneck(result, program, bottleneck);
  return bottleneck;
}

double period_cycles(const result::Result& result, const Program& program,
                     const result::Measurement& measurement, const result::Pace& pace,
                     Period period, std::span<const Cycle> longer_run) {
  if (period == Period::measured) return ratio(measurement.finished.back(), result.summary.samples);
  const std::optional<double> interval = result.summary.interval_cycles;
  if (interval) return *interval;
  // A run with such settings that has no longer one beside it is long enough itself.
  if (longer_run.empty() && needs_longer_run(program.chip)) longer_run = measurement.finished;
  return expected_interval(pace, program, longer_run);
}

void add_digital_share(result::Result& result, const std::set<int>& tiles) {
  result.summary.digital_tiles = std::ranges::count_if(
      result.chip.digital_nodes(), [&](int node) { return tiles.contains(node); });
  Index macs = 0;
  for (const result::Layer& layer : result.layers) macs += layer.unit == "digital" ? layer.macs : 0;
  result.summary.digital_macs = macs;
}

void add_phases(result::Result& result, const Program& program) {
  const int phases = artifact::count_phases(program);
  if (phases == 1) return;
  result.summary.phases = phases;
  result.summary.phase_samples = artifact::turn_samples(program, program.chip);
  for (const artifact::Task& task : program.tasks)
    raise<Index>(result.layers[task.layer].phase, task.phase);
}

void add_sram(result::Result& result, const Program& program) {
  const std::vector<Index> used = artifact::sram_in_use(program);
  for (int node = 0; node < std::ssize(used); ++node) {
    if (used[node] == 0) continue;
    result.sram.push_back({program.chip.noc.terminal_name(node), used[node],
                           artifact::sram_bytes(program.chip, node)});
  }
}

}  // namespace

void add_mapping(result::Result& result, const Program& program) {
  const config::Chip& chip = program.chip;
  const Index array_weights = Index{chip.analog.array.rows} * chip.analog.array.columns;
  result.layers.resize(program.layers.size());
  std::vector<std::set<int>> nodes(program.layers.size());
  std::vector<std::set<int>> arrays(program.layers.size());
  std::set<int> all_tiles;
  std::set<int> all_arrays;
  WeightCounts counts;
  for (const artifact::Task& task : program.tasks) {
    add_task(result.layers[task.layer], program, task, counts);
    if (task.engine == artifact::Engine::ace && artifact::packed_pixels(task) > 1)
      result.layers[task.layer].packed_pixels = artifact::packed_pixels(task);
    nodes[task.layer].insert(task.node);
    arrays[task.layer].merge(arrays_of(task));
    if (task.node < chip.tiles()) all_tiles.insert(task.node);
  }
  const std::vector<Index> replicas = artifact::count_replicas(program);
  Index weights = 0;
  for (std::size_t i = 0; i < program.layers.size(); ++i) {
    result::Layer& layer = result.layers[i];
    layer.name = program.layers[i].name;
    layer.kind = program.layers[i].kind;
    layer.macs = program.layers[i].macs;
    layer.replicas = replicas[i];
    for (const int node : nodes[i]) layer.nodes.push_back(chip.noc.terminal_name(node));
    for (const int array : arrays[i]) {
      layer.arrays.push_back(artifact::array_path(program, program.arrays[array]));
    }
    if (layer.weights)
      layer.occupancy = ratio(*layer.weights, std::ssize(arrays[i]) * array_weights);
    weights += layer.weights.value_or(0);
    result.summary.macs += layer.macs;
    all_arrays.merge(arrays[i]);
  }
  result.summary.set_batch(program.batch);
  result.summary.tiles = std::ssize(all_tiles);
  result.summary.arrays = std::ssize(all_arrays);
  if (weights > 0)
    result.summary.occupancy = ratio(weights, std::ssize(all_arrays) * array_weights);
  if (chip.digital_tiles() > 0) add_digital_share(result, all_tiles);
  add_phases(result, program);
  add_sram(result, program);
  add_area(result, program);
}

void add_bounds(result::Result& result, const Program& program) {
  add_bounds_of(result, program, perf::loads(program, program.chip));
}

std::optional<Bottleneck> add_measurement(result::Result& result, const Program& program,
                                          const result::Measurement& measurement, Period period,
                                          std::span<const Cycle> longer_run) {
  ensure(measurement.tasks.size() == program.tasks.size(), "an engine gives a tally for each task");
  result.add_counters(measurement.counters);
  add_tallies(result, program, measurement.tasks);
  add_systolic_tallies(result, program, measurement.tasks);
  for (const result::Layer& layer : result.layers) {
    add(result.summary.conversions, layer.conversions);
    add(result.summary.saturations, layer.saturations);
  }
  const bool has_cells = result.summary.arrays > 0;
  if (has_cells && measurement.programming)
    result.summary.programming_pulses = measurement.programming->pulses;
  if (has_cells && measurement.health) add_health(result.summary, *measurement.health);
  std::optional<Bottleneck> bottleneck;
  if (measurement.elapsed)
    bottleneck = add_times(result, program, measurement, *measurement.elapsed);
  add_energy(result, program, measurement,
             bottleneck
                 ? period_cycles(result, program, measurement, bottleneck->pace, period, longer_run)
                 : 0);
  return bottleneck;
}

void add_layer_errors(result::Result& result, std::span<const functional::LayerError> errors) {
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (errors[i].signal == 0) continue;
    const double error = std::sqrt(errors[i].total / errors[i].signal);
    const double own_error = std::sqrt(errors[i].own / errors[i].signal);
    result::Layer& layer = result.layers[i];
    layer.error = error;
    layer.own_error = own_error;
    layer.snr_db = result::snr_db(error);
    layer.own_snr_db = result::snr_db(own_error);
  }
}

}  // namespace acim::study
