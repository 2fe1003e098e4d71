#include "acim/study/peak.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "acim/analog/timing.hpp"
#include "acim/artifact/check.hpp"
#include "acim/artifact/geometry.hpp"
#include "acim/functional/engine.hpp"
#include "acim/result/floorplan.hpp"
#include "study/digital_peak.hpp"
#include "study/tabulate.hpp"

namespace acim::study {
namespace {

using artifact::Home;
using artifact::Task;
using result::Component;

constexpr Index kSamples = 6;
constexpr Index kFirings = 16;  ///< of each array in a sample, all on that sample's vector
constexpr int kZeroPoint = 128;

Tensor uniform(DType type, const Shape& shape, std::uint64_t seed, int least, int most) {
  Tensor tensor(type, shape);
  for (Index position = 0; position < tensor.size(); ++position) {
    const std::uint64_t draw = scramble(scramble(seed) + position) % (most - least + 1);
    tensor.set(position, least + static_cast<int>(draw));
  }
  return tensor;
}

/// Each tile multiplies a vector by all of its arrays, again and again, requantises the results and
/// sends them to its neighbour. Only one byte of each sample goes back to the host.
class PeakProgram {
 public:
  PeakProgram(const config::Chip& chip, int tiles, std::uint64_t seed)
      : array_(chip.analog.array),
        stacked_(arrays_to_stack(array_)),
        depth_(std::clamp<Index>(chip.sram.bytes / (inputs() + 2 * outputs()) - 1, 2, 4)) {
    program_.chip = chip;
    program_.levels_fit = false;  // its random bytes serve every precision
    program_.layers = {{"product", "matmul", kFirings * inputs() * outputs() * tiles},
                       {"drain", "copy", 0}};
    weights_ = add_tensor("weights", {array_.rows, array_.columns}, Home::constant);
    program_.tensors[weights_].type = DType::i8;
    program_.tensors[weights_].constant = std::make_shared<Tensor>(
        uniform(DType::i8, {array_.rows, array_.columns}, seed, -127, 127));
    program_.inputs = {add_tensor("x", {1, inputs()}, Home::host)};
    const int vector = add_copy("load", chip.noc.host_terminal(), program_.inputs[0], Home::stream);
    std::vector<int> nodes(chip.tiles());
    std::iota(nodes.begin(), nodes.end(), 0);
    for (const int digital : chip.digital_nodes()) std::erase(nodes, digital);
    for (int tile = 0; tile < tiles; ++tile) {
      add_drain(nodes[std::min(tile ^ 1, tiles - 1)], add_product(nodes[tile], vector));
    }
  }

  artifact::Program take() && { return std::move(program_); }

 private:
  /// How many arrays add into the same outputs, so that the vectors take the least SRAM.
  static int arrays_to_stack(const config::ArrayConfig& array) {
    const auto bytes = [&](int stacked) {
      return Index{stacked} * array.rows + Index{2} * array.count / stacked * array.columns;
    };
    int best = 1;
    for (int stacked = 2; stacked <= array.count; ++stacked) {
      if (array.count % stacked == 0 && bytes(stacked) < bytes(best)) best = stacked;
    }
    return best;
  }

  Index inputs() const { return Index{stacked_} * array_.rows; }
  Index outputs() const { return Index{array_.count} / stacked_ * array_.columns; }

  int add_tensor(const std::string& name, const Shape& shape, Home home) {
    program_.tensors.push_back(
        {fmt::format("{}_{}", name, program_.tensors.size()), DType::u8, shape, nullptr, {}});
    program_.flows.emplace_back().home = home;
    if (home == Home::stream) program_.flows.back().token_elements = shape[1];
    return static_cast<int>(program_.tensors.size()) - 1;
  }

  Index allocate(int node, Index bytes) {
    return std::exchange(used_[node], used_[node] + round_up(bytes, program_.chip.sram.word_bytes));
  }

  /// A task that writes a row of `shape` in each step, and reads `from` with these strides.
  Task& add_task(const std::string& name, int node, const Shape& shape, Home home, int from,
                 Shape strides, std::optional<Index> deeper = {}) {
    const int output = add_tensor(name, shape, home);
    Task& task = program_.tasks.emplace_back();
    task.name = program_.tensors[output].name;
    task.layer = 1;
    task.node = node;
    task.engine =
        node == program_.chip.noc.host_terminal() ? artifact::Engine::dma : artifact::Engine::simd;
    task.operation.kernel = kernel::Kernel::copy;
    task.operation.loops = shape;
    task.operation.inputs.emplace_back().tensor = from;
    task.operation.inputs[0].address.strides = std::move(strides);
    task.step_loops = 1;
    task.output = output;
    task.output_pitch = shape[1];
    if (home == Home::stream) task.outbox = {depth_, allocate(node, depth_ * shape[1])};
    if (program_.flows[from].home == Home::stream) {
      const Index width = program_.tensors[from].shape[1];
      const Index tokens = deeper.value_or(depth_);
      task.buffers.push_back({from, {0, width}, tokens, allocate(node, tokens * width)});
    }
    return task;
  }

  int add_copy(const std::string& name, int node, int from, Home home) {
    const Shape shape = program_.tensors[from].shape;
    return add_task(name, node, shape, home, from, {shape[1], 1}).output;
  }

  int add_product(int tile, int vector) {
    Task& task = add_task("product", tile, {kFirings, outputs()}, Home::stream, vector, {0, 0, 1});
    task.layer = 0;
    task.engine = artifact::Engine::ace;
    task.operation.kernel = kernel::Kernel::matmul;
    task.operation.reduction = {inputs()};
    task.operation.inputs[0].zero_point = kZeroPoint;
    task.operation.expression = {kernel::parse_line("rescale(acc, 1, 12)"),
                                 kernel::parse_line(fmt::format("add(%0, {})", kZeroPoint))};
    for (int slot = 0; slot < array_.count; ++slot) {
      artifact::Region& region = task.regions.emplace_back();
      region.array = static_cast<int>(program_.arrays.size());
      region.weights = weights_;
      region.first_input = Index{slot % stacked_} * array_.rows;
      region.first_output = Index{slot / stacked_} * array_.columns;
      program_.arrays.push_back({tile, slot});
    }
    return task.output;
  }

  void add_drain(int tile, int results) {
    const int firsts =
        add_task("firsts", tile, {kFirings, 1}, Home::stream, results, {outputs(), 1}).output;
    Task& most = add_task("most", tile, {1, 1}, Home::stream, firsts, {0, 0, 1}, 2 * kFirings);
    most.operation.kernel = kernel::Kernel::reduce;
    most.operation.reducer = kernel::Reducer::max;
    most.operation.reduction = {kFirings};
    program_.outputs.push_back(
        add_copy("store", program_.chip.noc.host_terminal(), most.output, Home::host));
  }

  const config::ArrayConfig array_;
  const int stacked_;
  const Index depth_;  ///< of each buffer and outbox
  artifact::Program program_;
  int weights_ = 0;
  std::map<int, Index> used_;
};

/// Scales the simulated tiles' work and dynamic power up to all the analog tiles.
Peak scale_up(const result::Result& result, int tiles, double interval_cycles) {
  const config::Chip& chip = result.chip;
  const double rate = chip.clock_hz / interval_cycles * chip.analog_tiles() / tiles;
  Peak peak;
  peak.simulated_tiles = tiles;
  peak.interval_s = interval_cycles / kFirings / chip.clock_hz;
  peak.latency_s =
      static_cast<double>(analog::firing_time(chip.analog, chip.analog.array.columns).latency) /
      chip.clock_hz;
  peak.tops = 2e-12 * static_cast<double>(result.summary.macs) * rate;
  for (std::size_t part = 0; part < result.blocks.size(); ++part) {
    peak.power_w.parts[part] = result.blocks[part].dynamic_j.value_or(0) * rate;
  }
  peak.power_w[Component::host_link] = 0;
  return peak;
}

Peak measure_analog_peak(const config::Chip& chip, Index seed, const TimedEngine& timed) {
  // Under a cap the tiles are not independent, so all of them must run.
  const bool capped = chip.costs.power.analog_cap_w.has_value();
  const int tiles = capped ? chip.analog_tiles() : std::min(2, chip.analog_tiles());
  const auto key = static_cast<std::uint64_t>(seed);
  artifact::Program program = PeakProgram(chip, tiles, key).take();
  within("a tile cannot feed all of its arrays at once (see sram.bytes)",
         [&] { artifact::check(program); });

  const auto load = [&](Index sample) {
    const Shape& shape = program.tensors[program.inputs[0]].shape;
    return std::vector{uniform(DType::u8, shape, scramble(key) + sample, 0, 255)};
  };
  functional::calibrate(program, 1, load);
  artifact::Job job{program, program.chip, {key, false}, kSamples, load, nullptr, nullptr};
  job.store = [](Index /*sample*/, const std::vector<Tensor>& /*outputs*/) {};

  result::Result result;
  result.chip = chip;
  result.summary.samples = kSamples;
  add_mapping(result, program);
  const result::Measurement measurement = timed(job);
  add_measurement(result, program, measurement, Period::measured);
  if (capped) {  // Tiles then drift apart, so only the whole run gives their mean rate.
    const Cycle cycles = measurement.finished.back() - result.layers[0].start_cycle.value_or(0);
    return scale_up(result, tiles, static_cast<double>(cycles) / kSamples);
  }
  require(result.summary.interval_cycles.has_value(),
          "the chip reaches no steady state in {} firings", kSamples * kFirings);
  return scale_up(result, tiles, result.summary.interval_cycles.value_or(0));
}

}  // namespace

Peak measure_peak(const config::Chip& chip, Index seed, const TimedEngine& timed) {
  require(chip.layers.empty(), "{} is for a layer, and this probe has none; set it for the chip",
          chip.layers.empty() ? "" : chip.layers.front().key());
  Peak peak = chip.analog_tiles() > 0 ? measure_analog_peak(chip, seed, timed) : Peak{};
  if (chip.digital_tiles() > 0) add_digital_peak(peak, chip);
  const result::Silicon silicon = result::plan_floor(chip).chip;
  peak.area_mm2 = silicon.area_mm2;
  peak.power_w.add(silicon.static_w);
  for (const Component component : {Component::cells, Component::drivers, Component::adcs}) {
    peak.analog_power_w += peak.power_w[component];
    peak.analog_area_mm2 += peak.area_mm2[component];
  }
  return peak;
}

}  // namespace acim::study
