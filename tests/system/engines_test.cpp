#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "acim/artifact/file.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/functional/engine.hpp"
#include "support/files.hpp"
#include "support/runs.hpp"
#include "system/random_cases.hpp"

namespace acim::test {
namespace {

using Outputs = std::vector<std::vector<Tensor>>;

constexpr Index kSamples = 3;

struct Compiled {
  compiler::QuantisedGraph network;
  artifact::Program program;
};

/// Compiles and calibrates on the inputs that RecordedJob draws, and passes through a file.
Compiled compile(const OnnxBuilder& model, const std::vector<std::string>& settings) {
  const ScratchFolder folder;
  const graph::Graph imported = graph::import_onnx(model.save(folder / "model.onnx"));
  const config::Chip chip = config::with_settings({}, settings);
  const auto load = [&](Index sample) {
    return random_inputs(imported.tensors, imported.inputs, sample);
  };
  Compiled compiled{compiler::quantise(imported, chip, {kSamples, load}), {}};
  compiled.program = compiler::compile(compiled.network, chip);
  functional::calibrate(compiled.program, kSamples, load);
  artifact::save(compiled.program, folder / "artifact.json");
  try {
    compiled.program = artifact::load(folder / "artifact.json");
  } catch (const InputError& error) {
    fail<std::logic_error>("the compiler wrote an artifact that does not load: {}", error.what());
  }
  return compiled;
}

ChipRun run_functional(const artifact::Program& program, bool ideal) {
  RecordedJob recorded(program, program.chip, kSamples, {1, ideal});
  result::Measurement measurement = functional::run(recorded.job);
  return {std::move(measurement), std::move(recorded.outputs)};
}

Outputs integer_reference(const Compiled& compiled) {
  const graph::Graph& graph = compiled.network.graph;
  const graph::Reference reference(graph);
  Outputs outputs;
  for (Index sample = 0; sample < kSamples; ++sample) {
    outputs.push_back(reference.run(random_inputs(graph.tensors, graph.inputs, sample)));
  }
  return outputs;
}

void expect_states_add_up(const ChipRun& run) {
  std::map<std::string, Index> cycles;
  for (const result::Reading& reading : run.measurement.counters) {
    EXPECT_GE(reading.value, 0) << reading.path();
    EXPECT_FALSE(reading.kind.meaning.empty()) << reading.path();
    const bool has_states = run.counters.contains(reading.block + ".busy_cycles");
    if (has_states && reading.kind.name.ends_with("_cycles"))
      cycles[reading.block] += reading.value;
  }
  EXPECT_GT(cycles.size(), 5);
  for (const auto& [block, total] : cycles) EXPECT_EQ(total, run.measurement.elapsed) << block;
}

void expect_counters_within(const ChipRun& part, const ChipRun& whole) {
  for (const auto& [path, value] : part.counters) EXPECT_EQ(value, whole.counters.at(path)) << path;
}

void expect_engines_agree(const Compiled& compiled, std::uint64_t seed) {
  const artifact::Program& program = compiled.program;
  EXPECT_TRUE(run_functional(program, true).outputs == integer_reference(compiled));

  const ChipRun functional = run_functional(program, false);
  const ChipRun cycle = simulate(program, {.samples = kSamples});
  EXPECT_TRUE(cycle.outputs == functional.outputs);
  expect_counters_within(functional, cycle);
  expect_states_add_up(cycle);

  const ChipRun timing =
      simulate(program, {.samples = kSamples, .values = false, .build_order = seed});
  EXPECT_EQ(timing.measurement.finished, cycle.measurement.finished);
  expect_counters_within(timing, cycle);
  for (const auto& [path, value] : cycle.counters) {
    const bool is_time_or_traffic = path.ends_with("_cycles") || path.ends_with("bytes_sent");
    EXPECT_TRUE(!is_time_or_traffic || timing.counters.contains(path)) << path;
  }
  EXPECT_FALSE(timing.counters.contains("tile_0_0.adc.saturations"));

  const ChipRun stressed = simulate(
      program,
      {.samples = kSamples, .settings = {"stress.delay_cycles=40"}, .build_order = seed + 1});
  EXPECT_TRUE(stressed.outputs == functional.outputs);
  expect_states_add_up(stressed);
}

class RandomPairs : public testing::TestWithParam<int> {};

constexpr int kSlices = 8;

// ACIM_RANDOM_PAIRS sets how many pairs run in all, for a longer search than CI's.
TEST_P(RandomPairs, AreRefusedWithAReasonOrRunWithTheEnginesAgreeing) {
  const char* wanted = std::getenv("ACIM_RANDOM_PAIRS");
  const int pairs = wanted != nullptr ? std::stoi(wanted) : 64;
  int ran = 0;
  for (int seed = GetParam(); seed < pairs; seed += kSlices) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::optional<Compiled> compiled;
    try {
      compiled = compile(RandomNetwork(seed).model, random_chip_settings(seed));
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::ContainsRegex("(array|sram|noc)\\.[a-z]+"));
      continue;
    }
    EXPECT_NO_THROW(expect_engines_agree(*compiled, seed));
    ++ran;
  }
  EXPECT_GE(2 * ran * kSlices, pairs) << "most pairs should fit";
}

INSTANTIATE_TEST_SUITE_P(Slices, RandomPairs, testing::Range(0, kSlices));

TEST(LargeProduct, MapsToTwelveBlocksAndIsExact) {
  OnnxBuilder model;
  model.output(model.node("MatMul", {model.input({2, 3072}), model.random({3072, 4096})}));
  const Compiled compiled = compile(model, {"mapper.max_replicas=1"});
  Index blocks = 0;
  for (const artifact::Task& task : compiled.program.tasks) blocks += std::ssize(task.regions);
  EXPECT_EQ(blocks, 12);
  EXPECT_TRUE(simulate(compiled.program, {.samples = kSamples, .ideal = true}).outputs ==
              integer_reference(compiled));
}

OnnxBuilder two_products() {
  OnnxBuilder model;
  const std::string hidden = model.node("MatMul", {model.input({4, 32}), model.random({32, 32})});
  model.output(model.node("MatMul", {model.node("Relu", {hidden}), model.random({32, 32})}));
  return model;
}

const std::vector<std::string> kTinyChip{"noc.width=1", "noc.height=1", "array.rows=32",
                                         "array.columns=32", "adc.count=32"};

TEST(SeveralChips, RunWhatOneRefusesWithTheEnginesAgreeing) {
  EXPECT_THAT([] { compile(two_products(), kTinyChip); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("set system.chips=2")));
  std::vector<std::string> settings = kTinyChip;
  settings.emplace_back("system.chips=2");
  const Compiled compiled = compile(two_products(), settings);
  expect_engines_agree(compiled, 1);
  EXPECT_GT(simulate(compiled.program).counters.at("chip_0.south_link.crossed_bytes"), 4 * 32);
}

TEST(HostLayer, IsExactAndFreesItsArray) {
  std::vector<std::string> settings = kTinyChip;
  settings.emplace_back("system.chips=2");
  const std::string first = compile(two_products(), settings).program.layers[1].name;
  settings.back() = "layers." + first + ".mapping.on_host=true";
  const Compiled compiled = compile(two_products(), settings);
  EXPECT_EQ(compiled.program.layers[1].kind, "digital matmul on host");
  expect_engines_agree(compiled, 1);
}

TEST(SkipConnection, AnIdentityConvolutionPlusItsInputDoublesIt) {
  OnnxBuilder model;
  Tensor identity(DType::f32, {4, 4, 1, 1});
  for (Index channel = 0; channel < 4; ++channel) identity.set(channel * 5, 1);
  const std::string x = model.input({1, 4, 6, 6});
  model.output(model.node("Add", {model.node("Conv", {x, model.constant(identity)}), x}));
  const Compiled compiled = compile(model, {});
  const ChipRun run = simulate(compiled.program, {.ideal = true});
  const Tensor input = random_inputs(compiled.program.tensors, compiled.program.inputs, 0)[0];
  for (Index position = 0; position < input.size(); ++position) {
    EXPECT_NEAR(run.outputs[0][0].at(position), 2 * input.at(position), 400.0 / 255);
  }
}

TEST(SkipConnection, ThatWaitsInTheDramKeepsTheEnginesAgreeing) {
  OnnxBuilder model;
  const std::string skip = model.conv(model.input({1, 16, 24, 24}), 16, 16, 3);
  std::string x = skip;
  for (int layer = 0; layer < 3; ++layer) x = model.conv(x, 16, 16, 3);
  model.output(model.node("Add", {x, skip}));
  const Compiled compiled =
      compile(model, {"sram.bytes=3072", "noc.width=1", "noc.height=2", "dram.attached=true"});
  EXPECT_GT(simulate(compiled.program).counters.at("dram_channels.written_bytes"), 0);
  expect_engines_agree(compiled, 1);
}

TEST(HandWrittenArtifact, ComputesWhatItsCommentSays) {
  const artifact::Program program =
      artifact::load(source_file("examples/hand_written/two_tiles.json"));
  const Tensor x = random_inputs(program.tensors, program.inputs, 0)[0];
  const Tensor y = simulate(program, {.ideal = true}).outputs[0][0];
  for (Index row = 0; row < 3; ++row) {
    const auto in = [&](Index column) { return x.at(row * 4 + column); };
    EXPECT_EQ(y.at(row * 2),
              std::max(0.0, 100 * in(0) + 20 * in(1) - 127 * in(2) + 60 * in(3) + 1000));
    EXPECT_EQ(y.at(row * 2 + 1),
              std::max(0.0, -50 * in(0) + 127 * in(1) + 10 * in(2) - 90 * in(3) - 1000));
  }
}

}  // namespace
}  // namespace acim::test
