#include "acim/compiler/decode.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "acim/artifact/geometry.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/functional/engine.hpp"
#include "acim/graph/decoder.hpp"
#include "compiler/decoder.hpp"
#include "support/language_model.hpp"
#include "support/refusal.hpp"

namespace acim::compiler::decode_test {
namespace {

using test::LanguageModel;

constexpr Index kSequence = LanguageModel::kSize;
static_assert(kSequence == test::Decoder::kTokens);

graph::Graph import(const LanguageModel::Form& form) {
  const test::ScratchFolder folder;
  return graph::import_onnx(LanguageModel(form).save(folder / "model.onnx"));
}

compiler::Decoder decoder_of(const graph::Graph& model, const config::Chip& chip = {}) {
  const auto load = [](Index row) { return std::vector{LanguageModel::text(1, row)}; };
  return compiler::Decoder(quantise(model, chip, {16, load}));
}

/// Two batches follow each other, so that the second finds the first's keys in its history.
void expect_steps_equal_whole(const graph::Graph& model, const config::Chip& chip, StepSize size) {
  const compiler::Decoder decoder = decoder_of(model, chip);
  const artifact::Program program = compile(decoder.step(size), chip);
  const graph::Reference whole(decoder.whole().graph);
  const Index steps = size.context / size.positions;
  const auto text = [&](Index step, Index sequence) {
    return LanguageModel::text(1, 100 + step / steps * size.batch + sequence);
  };
  const auto load = [&](Index step) {
    std::vector inputs{Tensor(DType::i64, {size.positions * size.batch}),
                       Tensor(DType::i32, {size.positions})};
    for (Index at = 0; at < inputs[0].size(); ++at) {
      const Index position = step % steps * size.positions + at / size.batch;
      inputs[0].set(at, text(step, at % size.batch).at(position));
      inputs[1].set(at / size.batch, static_cast<double>(position));
    }
    return inputs;
  };
  Index compared = 0;
  const auto store = [&](Index step, const std::vector<Tensor>& outputs) {
    const Index last = (step % steps + 1) * size.positions - 1;
    const Index words = decoder.vocabulary();
    for (Index sequence = 0; sequence < size.batch; ++sequence, ++compared) {
      const Tensor wanted = whole.run({text(step, sequence)})[0];
      EXPECT_TRUE(std::ranges::equal(outputs[0].values<float>().subspan(sequence * words, words),
                                     wanted.values<float>().subspan(last * words, words)))
          << "step " << step << ", sequence " << sequence;
    }
  };
  functional::run({program, chip, {.ideal = true}, 2 * steps, load, store, nullptr});
  EXPECT_EQ(compared, 2 * steps * size.batch);
}

TEST(Decode, EverySpellingGivesTheWholeGraphsBitsInEveryFormat) {
  for (const test::Spelling spelling :
       {test::Spelling{}, {.operators = true}, {.joint_projection = true}}) {
    const graph::Graph model = test::Decoder(spelling).import();
    expect_steps_equal_whole(model, {}, {1, 1, kSequence});
    for (const char* format : {"int8", "int4", "fp16", "e4m3"}) {
      SCOPED_TRACE(format);
      const config::Chip chip = config::load_chip(
          "machine-m", config::parse_settings({fmt::format("digital.format={}", format)}));
      expect_steps_equal_whole(model, chip, {3, 2, 9});
    }
  }
}

[[maybe_unused]] const int kSeeded = setenv("RC_PARAMS", "seed=1", 0);

RC_GTEST_PROP(Decode, StepsOfAnySizeGiveTheWholeGraphsBitsUnderAnyCausalMask, ()) {
  const Index window = *rc::gen::inRange<Index>(2, 2 * kSequence);
  const double slope = *rc::gen::element(0., 0., 0.25);
  const double hidden = *rc::gen::element(-HUGE_VAL, -1e9);
  const Index positions = *rc::gen::inRange<Index>(1, 7);
  const Index steps = *rc::gen::inRange<Index>(1, kSequence / positions + 1);
  const auto bias = [&](Index query, Index key) {
    return key > query || query - key >= window ? hidden : slope * static_cast<double>(key - query);
  };
  expect_steps_equal_whole(import({.bias = bias}), config::load_chip("tiny"),
                           {positions, *rc::gen::inRange<Index>(1, 4), positions * steps});
  RC_ASSERT(!testing::Test::HasFailure());
}

TEST(Decode, TheCacheHoldsEachSharedHeadOnce) {
  constexpr Index kDepth = 10;
  const compiler::Decoder decoder = decoder_of(test::Decoder({}, kDepth).import());
  EXPECT_EQ(decoder.cache_bytes(), 2 * test::Decoder::kShared * kDepth);
  Index history = 0;
  for (const kernel::Declaration& tensor : decoder.step({1, 3, 8}).graph.tensors)
    history += tensor.history;
  EXPECT_EQ(history, 7 * 3 * decoder.cache_bytes());
}

TEST(Decode, AShapeDoesTheProductsThatItsSizesSay) {
  const graph::DecoderShape shape{3, 64, 8, 2, 16, 100, 300};
  const compiler::Decoder decoder(quantise(graph::build_decoder(shape, 8), {}, {}));
  constexpr Index kContext = 500;
  constexpr Index kLayer = 2 * 64 * 128 + 2 * 64 * 32 + 3 * 64 * 100;
  constexpr Index kAttention = 2 * 128 * kContext;
  constexpr Index kKeysAndValues = 2 * 64 * 32;
  constexpr Index kHead = 64 * 300;
  const auto macs = [&](Index positions) {
    return graph::count_macs(decoder.step({positions, 1, kContext, false}).graph);
  };
  EXPECT_EQ(shape.weights(), 3 * kLayer + kHead);
  EXPECT_EQ(macs(1), 3 * (kLayer + kAttention) + kHead);
  EXPECT_EQ(macs(10), macs(1) + 9 * (2 * (kLayer + kAttention) + kKeysAndValues))
      << "before the last position, only what a cache needs is computed";
}

artifact::Program wide_prefill(Index positions, const std::string& activations) {
  const config::Chip chip = config::with_settings(
      config::load_chip(test::source_file("examples/generation/terabyte.json").string()),
      {"digital.activations=" + activations});
  const graph::DecoderShape shape{2, 4096, 2, 2, 128, 256, 300};
  const compiler::Decoder decoder(quantise(graph::build_decoder(shape, 8), chip, {}));
  return compile(decoder.step({positions, 1, positions, false}), chip);
}

TEST(Decode, AWideNormalisationSendsWholeRows) {
  const artifact::Program program = wide_prefill(4, "sram");
  int rows = 0;
  for (const artifact::Task& task : program.tasks) {
    if (!task.name.ends_with("norm.2")) continue;
    EXPECT_EQ(program.flows[task.output].token_elements, 4096) << task.name;
    ++rows;
  }
  EXPECT_EQ(rows, 5);
}

TEST(Decode, APrimeContextTakesNoMoreStepsThanItsNeighbour) {
  const auto steps = [](Index positions) {
    Index sum = 0;
    const artifact::Program program = wide_prefill(positions, "dram");
    for (const artifact::Task& task : program.tasks) sum += artifact::step_count(task);
    return sum;
  };
  EXPECT_LT(steps(1031), 2 * steps(1032));
}

TEST(Decode, RefusesWhatIsNotACausalModelAndNamesTheNode) {
  const auto with_bias = [](auto hides) {
    return import({.bias = [&](Index query, Index key) { return hides(query, key) ? -1e9 : 0; }});
  };
  const auto not_causal = testing::ContainsRegex("node 'Softmax.*depend on later tokens");
  EXPECT_THAT(test::refusal_of([&] { decoder_of(with_bias([](Index, Index) { return false; })); }),
              not_causal);
  const auto sees_its_prefix = [](Index query, Index key) { return key > query && key > 3; };
  EXPECT_THAT(test::refusal_of([&] { decoder_of(with_bias(sees_its_prefix)); }), not_causal);
  EXPECT_THAT(test::refusal_of([] { decoder_of(import({.mixes_tokens = true})); }),
              testing::ContainsRegex("node '.*[Oo]nly attention may join positions"));
  EXPECT_REFUSAL(decoder_of(import({.only_last = true})), "logits of all of them");
  EXPECT_REFUSAL(
      sequence_of(graph::import_onnx(test::source_file("models/fashion_cnn/model.onnx"))),
      "integer token ids");
}

}  // namespace
}  // namespace acim::compiler::decode_test
