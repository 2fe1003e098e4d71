#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "acim/compiler/compile.hpp"
#include "acim/functional/engine.hpp"
#include "acim/result/counter_kinds.hpp"
#include "acim/result/prices.hpp"
#include "study/tabulate.hpp"
#include "support/runs.hpp"

namespace acim::test {
namespace {

using result::Component;

result::Result priced(artifact::Program program, const result::Measurement& measurement,
                      const RunOptions& options = {}) {
  program.chip = config::with_settings(program.chip, options.settings);
  result::Result result;
  result.chip = program.chip;
  result.summary.samples = options.samples;
  study::add_mapping(result, program);
  study::add_measurement(result, program, measurement);
  return result;
}

/// What the power over time holds beyond the inferences.
double start_up_j(const artifact::Program& program) {
  const Index instructions = simulate(program, {.values = false}).measurement.start_up_instructions;
  EXPECT_GT(instructions, 0);
  return result::price_counters(program.chip, {{"controller", result::kInstructions, instructions}})
      .total();
}

result::Result run_priced(const artifact::Program& program, const RunOptions& options = {}) {
  return priced(program, simulate(program, options).measurement, options);
}

double dynamic_j(const result::Result& result, Component component) {
  return result.blocks[static_cast<std::size_t>(component)].dynamic_j.value();
}

/// Four tiles that multiply the same vectors side by side.
artifact::Program four_products(std::vector<std::string> settings = {}, int most_weight = 127) {
  settings.insert(settings.end(), {"noc.width=2", "noc.height=2"});
  Pipeline pipeline(settings, 4, 64);
  for (int tile = 0; tile < 4; ++tile) {
    const Tensor weights = random_tensor(DType::i8, {64, 32}, tile, -most_weight, most_weight);
    pipeline.store(
        pipeline.product(fmt::format("product{}", tile), tile, pipeline.input(), weights));
    pipeline.program.layers[1 + 2 * tile].macs = Index{4} * 64 * 32;
  }
  return pipeline.checked();
}

double firing_watts(const artifact::Program& program) {
  return result::AnalogPrices(program.chip, program.chip.analog).firing(64, 32).watts;
}

RunOptions capped_at(double watts) {
  return {.samples = 8, .settings = {fmt::format("power.analog_cap_w={}", watts)}};
}

TEST(Energy, SixtyFourMoreBytesOverThreeHops) {
  // The host's node is on tile 3. A difference leaves out headers, credits and mail.
  const auto links_j = [](Index bytes) {
    Pipeline pipeline({"noc.width=7", "noc.height=1", "energy.noc_byte_hop_pj=0.15"}, 1, bytes);
    const int first = pipeline.product("far", 0, pipeline.input(),
                                       random_tensor(DType::i8, {bytes, 1}, 1, -127, 127));
    pipeline.store(first);
    return dynamic_j(run_priced(pipeline.checked(), {.values = false}), Component::links);
  };
  EXPECT_NEAR(links_j(128) - links_j(64), 28.8e-12, 1e-20);
}

TEST(Energy, SharingAdcsKeepsConversionsButCostsTimeAndSavesArea) {
  const auto with_adcs = [](int count) {
    Pipeline pipeline({"noc.width=1", "noc.height=1", fmt::format("adc.count={}", count)}, 1, 8);
    pipeline.store(pipeline.product("product", 0, pipeline.input(),
                                    random_tensor(DType::i8, {8, 256}, 1, -127, 127)));
    return run_priced(pipeline.checked(), {.settings = {"energy.adc_bias_uw=0"}});
  };
  const result::Result many = with_adcs(256);
  const result::Result few = with_adcs(32);
  EXPECT_EQ(many.summary.conversions, 2048);
  EXPECT_EQ(few.summary.conversions, 2048);
  EXPECT_NEAR(dynamic_j(few, Component::adcs) / dynamic_j(many, Component::adcs), 1, 1e-4);
  EXPECT_GT(few.summary.latency_cycles, many.summary.latency_cycles);
  EXPECT_LT(few.summary.area_mm2, many.summary.area_mm2);
  EXPECT_LT(few.summary.static_power_w, many.summary.static_power_w);
}

TEST(Energy, BlocksLayersAndWindowsAddUpToTheTotals) {
  const result::Result result = run_priced(four_products(), {.samples = 12});
  const result::Summary& summary = result.summary;
  const double total_j = summary.energy_per_inference_j.value();
  double blocks_j = 0;
  double all_dynamic_j = 0;
  double area_mm2 = 0;
  for (const result::BlockCost& block : result.blocks) {
    blocks_j += block.energy_j.value();
    all_dynamic_j += block.dynamic_j.value();
    area_mm2 += block.area_mm2;
  }
  EXPECT_EQ(blocks_j, total_j);
  EXPECT_EQ(area_mm2, summary.area_mm2);
  EXPECT_NEAR(total_j - all_dynamic_j,
              summary.static_power_w.value() / summary.inferences_per_s.value(), 1e-12 * total_j);
  EXPECT_NEAR(summary.tops_per_w.value(), summary.tops.value() / summary.power_w.value(), 1e-12);

  double layers_j = 0;
  for (const result::Layer& layer : result.layers) {
    layers_j += layer.analog_energy_j.value() + layer.digital_energy_j.value();
  }
  EXPECT_NEAR(layers_j, all_dynamic_j, 1e-12 * total_j);

  const result::PowerTrace& power = result.power.value();
  const double watts = std::accumulate(power.analog_w.begin(), power.analog_w.end(), 0.0) +
                       std::accumulate(power.digital_w.begin(), power.digital_w.end(), 0.0);
  EXPECT_NEAR(
      (watts * power.window_cycles / result.chip.clock_hz - start_up_j(four_products())) / 12,
      all_dynamic_j, 1e-6 * total_j);
}

TEST(Energy, WithoutAnIntervalStaticPowerIsStillThatOfTheSteadyState) {
  const result::Summary alone = run_priced(four_products()).summary;
  const result::Summary steady = run_priced(four_products(), {.samples = 32}).summary;
  EXPECT_NEAR(alone.energy_per_inference_j.value() / steady.energy_per_inference_j.value(), 1,
              0.01);
  EXPECT_GE(alone.peak_power_w, alone.power_w);
}

TEST(Energy, TheDieWarmsToItsSteadyTemperature) {
  const result::Result result =
      run_priced(four_products(),
                 {.samples = 32, .values = false, .settings = {"thermal.capacity_j_per_k=1e-6"}});
  const std::vector<double>& kelvin = result.power.value().temperature_k;
  const double steady = result.summary.temperature_k.value();
  EXPECT_NEAR(kelvin[kelvin.size() / 2], steady, 0.05 * (steady - kelvin.front()));
}

TEST(Energy, TimingDiffersFromCycleOnlyInTheCells) {
  const artifact::Program program =
      four_products({"energy.input_activity=0.5", "energy.weight_activity=0.5"});
  const result::Result cycle = run_priced(program, {.samples = 8});
  const result::Result timing =
      run_priced(program, {.samples = 8, .values = false, .build_order = 3});
  for (std::size_t block = 1; block < cycle.blocks.size(); ++block) {
    EXPECT_EQ(cycle.blocks[block].energy_j, timing.blocks[block].energy_j) << block;
  }
  EXPECT_EQ(cycle.power.value().digital_w, timing.power.value().digital_w);
  // Uniform inputs and weights have just the declared activity.
  EXPECT_NEAR(dynamic_j(cycle, Component::cells) / dynamic_j(timing, Component::cells), 1, 0.03);
  EXPECT_TRUE(cycle.counters.contains("tile_0_0.adc.driven_conductance"));
  EXPECT_FALSE(timing.counters.contains("tile_0_0.adc.driven_conductance"));
  EXPECT_FALSE(timing.summary.programming_energy_j);
}

TEST(Energy, CellsFollowTheRealConductances) {
  EXPECT_NEAR(dynamic_j(run_priced(four_products({}, 32)), Component::cells) /
                  dynamic_j(run_priced(four_products()), Component::cells),
              0.25, 0.02);
}

TEST(Energy, FunctionalKnowsTheAnalogPartAndNoTotal) {
  const artifact::Program program = four_products();
  const RecordedJob recorded(program, program.chip, 1, {1, false});
  const result::Summary functional = priced(program, functional::run(recorded.job)).summary;
  const result::Summary cycle = run_priced(program).summary;
  EXPECT_EQ(functional.analog_energy_per_inference_j, cycle.analog_energy_per_inference_j);
  EXPECT_EQ(functional.programming_energy_j, cycle.programming_energy_j);
  EXPECT_GT(functional.programming_energy_j, 0);
  EXPECT_FALSE(functional.energy_per_inference_j);
}

TEST(Energy, ALayerPaysForItsOwnSettings) {
  const result::Result result =
      run_priced(four_products({"layers.product1.adc.bits=4"}), {.values = false});
  EXPECT_LT(result.layers[3].analog_energy_j, 0.6 * result.layers[1].analog_energy_j.value());
  EXPECT_EQ(result.layers[5].analog_energy_j, result.layers[1].analog_energy_j);
}

TEST(Energy, DigitalLayersShareTheirTileByTheirMacs) {
  graph::Graph graph;
  graph.tensors = {{"x", DType::f32, {16, 32}, nullptr, {}}};
  for (const Index width : {64, 96}) {
    const auto input = static_cast<int>(graph.tensors.size()) - 1;
    const Index depth = graph.tensors[input].shape[1];
    const Tensor weights = random_tensor(DType::f32, {depth, width}, 1, -9, 9);
    const std::string name = fmt::format("to{}", width);
    graph.tensors.push_back(
        {name + "_w", DType::f32, weights.shape(), std::make_shared<Tensor>(weights), {}});
    graph.tensors.push_back({name, DType::f32, {16, width}, nullptr, {}});
    kernel::Operation& product =
        graph.nodes.emplace_back(kernel::Node{name, {}, input + 2}).operation;
    product.kernel = kernel::Kernel::matmul;
    product.loops = {16, width};
    product.reduction = {depth};
    product.inputs = {{input, {0, {depth, 0, 1}}, {}}, {input + 1, {0, {0, 1, width}}, {}}};
  }
  graph.inputs = {0};
  graph.outputs = {4};
  const config::Chip chip = config::with_settings(
      config::load_chip("machine-m"), {"digital.format=int8", "digital.dataflow=output"});
  const artifact::Program program = compiler::compile(compiler::quantise(graph, chip, {}), chip);
  const result::Result result = run_priced(program, {.samples = 4, .values = false});
  const auto area_of = [&](const std::string& name) {
    return std::ranges::find(result.layers, name, &result::Layer::name)->area_mm2.value();
  };
  EXPECT_NEAR(area_of("to96") / area_of("to64"), 3, 1e-9);
  EXPECT_NEAR(dynamic_j(result, Component::systolic_macs), 16 * 64 * (32 + 96) * 0.3e-12, 1e-18);
  EXPECT_EQ(result.summary.analog_energy_per_inference_j, 0);

  double blocks_j = 0;
  for (const result::BlockCost& block : result.blocks) blocks_j += block.dynamic_j.value();
  double layers_j = 0;
  for (const result::Layer& layer : result.layers) layers_j += layer.digital_energy_j.value();
  EXPECT_NEAR(layers_j / blocks_j, 1, 1e-12);
  const result::PowerTrace& power = result.power.value();
  const double watts = std::accumulate(power.digital_w.begin(), power.digital_w.end(), 0.0);
  EXPECT_NEAR((watts * power.window_cycles / chip.clock_hz - start_up_j(program)) / 4 / blocks_j, 1,
              1e-6);
}

TEST(PowerCap, StaggersFiringsAndChangesNoOutput) {
  const artifact::Program program = four_products();
  const RunOptions options = capped_at(2.5 * firing_watts(program));
  const ChipRun free = simulate(program, {.samples = 8});
  const ChipRun capped = simulate(program, options);
  EXPECT_TRUE(capped.outputs == free.outputs);
  EXPECT_EQ(free.counters.at("tile_0_0.array.power_stall_cycles"), 0);
  EXPECT_GT(capped.counters.at("tile_0_0.array.power_stall_cycles"), 0);
  EXPECT_NEAR(static_cast<double>(capped.measurement.finished.back()) /
                  static_cast<double>(free.measurement.finished.back()),
              2, 0.1)
      << "two of the four fire at a time";
}

TEST(PowerCap, HoldsInEveryWindowWhateverTheOrderOfBlocks) {
  const artifact::Program program = four_products();
  const double cap_w = 3.01 * firing_watts(program);
  RunOptions options = capped_at(cap_w);
  const ChipRun cycle = simulate(program, options);
  options.values = false;
  for (const std::uint64_t order : {1, 2, 3}) {
    options.build_order = order;
    const ChipRun timing = simulate(program, options);
    for (const auto& [path, value] : timing.counters)
      EXPECT_EQ(value, cycle.counters.at(path)) << path;
    const double most_w =
        std::ranges::max(priced(program, timing.measurement, options).power.value().analog_w);
    EXPECT_LE(most_w, cap_w);
    EXPECT_GT(most_w, 0.95 * cap_w);
  }
  options.values = true;
  options.settings.emplace_back("stress.delay_cycles=40");
  EXPECT_TRUE(simulate(program, options).outputs == cycle.outputs);
}

TEST(PowerCap, IsRefusedIfOneFiringExceedsIt) {
  const artifact::Program program = four_products();
  EXPECT_THROW(simulate(program, capped_at(0.99 * firing_watts(program))), InputError);
  EXPECT_NO_THROW(simulate(program, capped_at(firing_watts(program))));
}

}  // namespace
}  // namespace acim::test
