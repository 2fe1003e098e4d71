#include "acim/study/gemm.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "acim/artifact/product.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/estimate/engine.hpp"
#include "study/tabulate.hpp"

namespace acim::study {
namespace {

constexpr Index kMostFactorElements = Index{1} << 28;

Tensor gemm_factor(const Shape& shape, const GemmRequest& request, std::uint64_t which) {
  Tensor factor(DType::f32, shape);
  std::uint64_t key = scramble(scramble(request.seed) + which);
  for (float& value : factor.values<float>()) {
    value = request.ones ? 1 : static_cast<float>(scramble(key++) >> 40) * 0x1p-23F - 1;
  }
  return factor;
}

graph::Graph gemm_graph(const GemmRequest& request) {
  const auto [m, n, k] = std::array{request.rows, request.columns, request.depth};
  require(std::max({m * k, k * n, m * n}) <= kMostFactorElements,
          "a product of {} x {} x {} has a matrix of over 2^28 elements; lower -m, -n or -k", m, n,
          k);
  graph::Graph graph;
  graph.tensors = {
      {"a", DType::f32, {m, k}, nullptr, {}},
      {"b", DType::f32, {k, n}, std::make_shared<Tensor>(gemm_factor({k, n}, request, 1)), {}},
      {"c", DType::f32, {m, n}, nullptr, {}}};
  kernel::Operation product;
  product.kernel = kernel::Kernel::matmul;
  product.loops = {m, n};
  product.reduction = {k};
  product.inputs = {{0, {0, {k, 0, 1}}, {}}, {1, {0, {0, 1, n}}, {}}};
  graph.nodes = {{"gemm", product, 2}};
  graph.inputs = {0};
  graph.outputs = {2};
  return graph;
}

void prepare_for_gemm(config::Chip& chip) {
  require(chip.digital_tiles() > 0,
          "chip '{}' has no digital tile: set digital.tiles, or use --chip machine-m", chip.name);
  require(chip.layers.empty(), "{} is for a layer, and this probe has none; set it for the chip",
          chip.layers.empty() ? "" : chip.layers.front().key());
  config::Unit& unit = chip.mapper.weights_on;
  require(unit == config::Unit::automatic || unit == config::Unit::digital,
          "mapper.weights_on keeps the product off the digital tiles; set it to auto");
  unit = config::Unit::digital;
  for (config::Store* store : {&chip.digital.product.weights, &chip.digital.product.activations}) {
    if (*store == config::Store::automatic && chip.memory.dram.attached)
      *store = config::Store::dram;
  }
}

/// How long a task's last block is still in the array once another could start.
Cycle last_drain(const artifact::Product& product, const artifact::Blocking& blocking) {
  const auto last = [](Index extent, Index size) {
    return Range{(extent - 1) / size * size, extent};
  };
  const artifact::Extents& all = product.extents();
  const artifact::Section block{0, last(all.rows, blocking.rows),
                                last(all.columns, blocking.columns),
                                last(all.depth, blocking.depth)};
  const digital::Work work =
      product.work_on(block, blocking.dataflow, product.program().chip.digital);
  return work.latency - work.interval;
}

/// Returns the product's layer.
int add_gemm_tasks(Gemm& gemm, const artifact::Program& program,
                   const result::Measurement& measurement) {
  std::map<int, Cycle> on_tile;
  Range span;
  int layer = 0;
  for (std::size_t position = 0; position < program.tasks.size(); ++position) {
    const artifact::Task& task = program.tasks[position];
    const result::TaskTally& tally = measurement.tasks[position];
    if (!task.blocking || !tally.systolic) continue;
    if (on_tile.empty()) gemm.blocking = *task.blocking;
    layer = task.layer;
    span = hull(span, tally.first_sample.value_or(Range{}));
    gemm.dram_bytes += tally.systolic->dram_bytes;
    const Cycle busy = on_tile[task.node] += tally.systolic->work.interval;
    gemm.compute_cycles =
        std::max(gemm.compute_cycles, busy + last_drain({program, task}, *task.blocking));
  }
  ensure(!span.empty(), "the product ran on no digital tile");
  gemm.cycles = span.size();
  gemm.tiles = std::ssize(on_tile);
  return layer;
}

void add_roofline(Gemm& gemm, const config::Chip& chip, double operations) {
  gemm.tops = 1e-12 * operations * chip.clock_hz / static_cast<double>(gemm.cycles);
  gemm.attainable_tops = gemm.peak_tops =
      2e-12 * static_cast<double>(gemm.tiles * chip.digital.rows * chip.digital.columns) *
      chip.clock_hz;
  if (!chip.memory.dram.attached) return;
  const double terabytes_per_s = 1e-12 * chip.memory.dram.bytes_per_s;
  gemm.ridge = gemm.peak_tops / terabytes_per_s;
  if (gemm.dram_bytes == 0) return;
  gemm.intensity = operations / static_cast<double>(gemm.dram_bytes);
  gemm.attainable_tops = std::min(gemm.peak_tops, *gemm.intensity * terabytes_per_s);
}

void add_gemm_energy(Gemm& gemm, const artifact::Program& program,
                     const result::Measurement& measurement, int layer) {
  result::Result result;
  result.chip = program.chip;
  result.summary.samples = 1;
  add_mapping(result, program);
  add_measurement(result, program, measurement, Period::measured);
  for (std::size_t part = 0; part < result.blocks.size(); ++part) {
    if (is_systolic(static_cast<result::Component>(part)))
      gemm.systolic_j.parts[part] = result.blocks[part].dynamic_j.value_or(0);
  }
  gemm.static_j = result.summary.static_power_w.value_or(0) * static_cast<double>(gemm.cycles) /
                  program.chip.clock_hz;
  gemm.energy_j = result.layers[layer].digital_energy_j.value_or(0) + gemm.static_j;
}

double relative_error(std::span<const float> found, std::span<const float> wanted) {
  double errors = 0;
  double signal = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const double error = static_cast<double>(found[i]) - wanted[i];
    errors += error * error;
    signal += static_cast<double>(wanted[i]) * wanted[i];
  }
  return errors == 0 ? 0 : std::sqrt(errors / signal);
}

}  // namespace

Gemm measure_gemm(config::Chip chip, const GemmRequest& request, const TimedEngine& timed) {
  const Engine engine = request.engine;
  require(engine != Engine::functional && engine != Engine::reference,
          "this probe measures time: use the engine cycle, timing or estimate");
  require(!request.ones || engine == Engine::cycle, "--ones needs values: use --engine cycle");
  prepare_for_gemm(chip);
  const graph::Graph graph = gemm_graph(request);
  compiler::CalibrationSet data;
  if (engine == Engine::cycle) {
    data = {1, [&](Index /*sample*/) {
              return std::vector{gemm_factor(graph.tensors[0].shape, request, 0)};
            }};
  }
  const artifact::Program program = compiler::compile(compiler::quantise(graph, chip, data), chip);

  Gemm gemm;
  const auto compare = [&](Index /*sample*/, const std::vector<Tensor>& outputs) {
    if (data.samples == 0) return;
    const std::vector<Tensor> wanted = graph::Reference(graph).run(data.load(0));
    gemm.error = relative_error(outputs[0].values<float>(), wanted[0].values<float>());
    gemm.first_result = outputs[0].at(0);
  };
  const artifact::Job job{program, program.chip, {}, 1, data.load, compare, nullptr};
  const result::Measurement measurement =
      engine == Engine::estimate ? estimate::run(job) : timed(job);
  const int layer = add_gemm_tasks(gemm, program, measurement);
  add_roofline(gemm, chip, 2 * static_cast<double>(graph::count_macs(graph)));
  add_gemm_energy(gemm, program, measurement, layer);
  return gemm;
}

}  // namespace acim::study
