#include <cstdlib>

#include "system/agreement.hpp"
#include "system/random_cases.hpp"

namespace acim::test::agreement {
namespace {

class RandomPairs : public testing::TestWithParam<int> {
 protected:
  static void run_slice(const std::function<Compiled(int seed)>& compile_pair);
};

constexpr int kSlices = 8;

// ACIM_RANDOM_PAIRS sets how many pairs run in all, for a longer search than CI's.
void RandomPairs::run_slice(const std::function<Compiled(int seed)>& compile_pair) {
  const char* wanted = std::getenv("ACIM_RANDOM_PAIRS");
  const int pairs = wanted != nullptr ? std::stoi(wanted) : 64;
  int ran = 0;
  for (int seed = GetParam(); seed < pairs; seed += kSlices) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::optional<Compiled> compiled;
    try {
      compiled = compile_pair(seed);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::ContainsRegex("(array|sram|noc|digital|dram)\\.[a-z]+"));
      continue;
    }
    EXPECT_NO_THROW(expect_engines_agree(*compiled, seed));
    ++ran;
  }
  EXPECT_GE(2 * ran * kSlices, pairs) << "most pairs should fit";
}

TEST_P(RandomPairs, AreRefusedWithAReasonOrRunWithTheEnginesAgreeing) {
  run_slice(
      [](int seed) { return compile(RandomNetwork(seed).model, random_chip_settings(seed)); });
}

TEST_P(RandomPairs, WithDigitalTilesDoTheSame) {
  run_slice([](int seed) {
    return compile(seed / kSlices % 2 == 0 ? RandomNetwork(seed).model : random_encoder(seed),
                   random_digital_chip_settings(seed));
  });
}

TEST_P(RandomPairs, WithFewBitsDoTheSame) {
  run_slice([](int seed) {
    return compile(seed / kSlices % 4 == 0 ? random_encoder(seed) : RandomNetwork(seed).model,
                   random_narrow_chip_settings(seed));
  });
}

INSTANTIATE_TEST_SUITE_P(Slices, RandomPairs, testing::Range(0, kSlices));

TEST(LargeProduct, MapsToTwelveBlocksAndIsExact) {
  OnnxBuilder model;
  model.output(model.node("MatMul", {model.input({2, 3072}), model.random({3072, 4096})}));
  const Compiled compiled = compile(model, {"mapper.objective=plain"});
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
}  // namespace acim::test::agreement
