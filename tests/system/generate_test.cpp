#include "acim/study/generate.hpp"

#include <onnx/onnx_pb.h>

#include <set>

#include "acim/artifact/product.hpp"
#include "acim/base/digest.hpp"
#include "acim/base/npy.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/compiler/decode.hpp"
#include "acim/config/io.hpp"
#include "acim/graph/decoder.hpp"
#include "acim/report/generation.hpp"
#include "acim/result/file.hpp"
#include "acim/soc/simulate.hpp"
#include "support/files.hpp"
#include "support/kernel_test.hpp"
#include "support/language_model.hpp"
#include "support/refusal.hpp"

namespace acim::test::generation {
namespace {

using enum study::Engine;

class Generate : public testing::Test {
 protected:
  Generate() {
    request_.model = LanguageModel({}).save(scratch_ / "model.onnx");
    write_npy(scratch_ / "calib.npy", LanguageModel::text(16, 1));
    write_npy(scratch_ / "text.npy", LanguageModel::text(5, 2));
    request_.calib = {scratch_ / "calib.npy"};
    request_.inputs = {scratch_ / "text.npy"};
    request_.chip = "hybrid";
    request_.prompt_length = 4;
    request_.tokens = 8;
  }

  void use_shape(const std::string& json) {
    request_ = {};
    write_file(request_.model = scratch_ / "shape.json", json);
  }

  result::Generation run(study::Engine engine, const std::vector<std::string>& settings = {}) {
    request_.engine = engine;
    request_.settings = config::parse_settings(settings);
    request_.out = scratch_ / "out";
    fresh_kernel();
    return study::generate(request_, soc::simulate).generation.value();
  }

  std::string written(const std::string& name) const { return read_file(scratch_ / "out" / name); }

  void expect_the_cache_changes_no_bit() {
    request_.ideal = true;
    for (const Index batch : {1, 3}) {
      request_.batch = batch;
      const result::Generation recomputed = run(reference);
      const std::string logits = written("outputs.npy");
      for (const std::string home : {"sram", "dram"}) {
        const result::Generation cached = run(cycle, {"digital.kv_cache=" + home});
        EXPECT_EQ(cached.cache_home, home);
        EXPECT_EQ(cached.tokens, recomputed.tokens);
        EXPECT_TRUE(written("outputs.npy") == logits) << home << ", batch " << batch;
        EXPECT_NEAR(cached.perplexity.value(), recomputed.perplexity.value(), 1e-9);
      }
    }
  }

  void expect_noise_alike_in_both_engines() {
    request_.ideal = false;
    const std::string exact = written("outputs.npy");
    const result::Generation simulated = run(cycle);
    const std::string logits = written("outputs.npy");
    EXPECT_EQ(run(functional).tokens, simulated.tokens);
    EXPECT_TRUE(written("outputs.npy") == logits);
    EXPECT_FALSE(logits == exact);
  }

  ScratchFolder scratch_;
  study::GenerateRequest request_;
};

TEST_F(Generate, TheCacheChangesNoBitAndNoiseIsAlikeInBothEngines) {
  expect_the_cache_changes_no_bit();
  expect_noise_alike_in_both_engines();
}

TEST_F(Generate, ATrainedModelKeepsItsBitsAndItsPerplexity) {
  SKIP_WITHOUT_SHARED();
  const std::filesystem::path folder = shared_file("workloads/stories260k");
  request_.model = folder / "model.onnx";
  request_.inputs = {folder / "inputs.npy"};
  request_.labels = folder / "labels.npy";
  request_.calib = {folder / "calib.npy"};
  request_.ideal = true;
  const result::Generation scored = run(functional);
  EXPECT_NEAR(scored.perplexity_float.value(), 4.351, 0.001) << "as onnxruntime gives it";
  EXPECT_LT(scored.perplexity, 1.05 * 4.351);
  EXPECT_EQ(scored.cache_bytes_per_token, 5 * 2 * 4 * 8);

  write_npy(scratch_ / "calib.npy", NpyReader(folder / "calib.npy").read({0, 6}));
  request_.calib = {scratch_ / "calib.npy"};
  request_.samples = 1;
  expect_the_cache_changes_no_bit();
  expect_noise_alike_in_both_engines();
}

TEST_F(Generate, TimingGivesTheTimesOfCycleAndEstimateComesNear) {
  for (const Index chunk : {1, 3}) {
    request_.chunk = chunk;
    const result::Generation simulated = run(cycle);
    const result::Generation timed = run(timing);
    const double step = simulated.decode.value().cycles;
    EXPECT_EQ(timed.time_to_first_token_s, simulated.time_to_first_token_s);
    EXPECT_NEAR(timed.decode.value().cycles, step, 1e-3 * step);
    EXPECT_FALSE(timed.tokens || timed.perplexity || exists(scratch_ / "out" / "tokens.npy"));
    EXPECT_NEAR(run(estimate).decode.value().cycles, step, 0.25 * step);
  }
}

TEST_F(Generate, ResultsRepeatAndTheSeedDrawsTheTokens) {
  request_.temperature = 2;
  request_.batch = 2;
  request_.ideal = true;
  const result::Generation first = run(cycle);
  const std::string text = written("result.json");
  run(cycle);
  EXPECT_EQ(written("result.json"), text);
  const result::Result reread = result::read_result(scratch_ / "out" / "result.json");
  EXPECT_EQ(result::format_result(reread), text);
  EXPECT_THAT(report::generation_text(reread), testing::HasSubstr("tokens/s"));
  EXPECT_NEAR(first.energy_per_token_j.value() / reread.summary.energy_per_inference_j.value(), 1,
              1e-12);
  const Tensor tokens = read_npy(scratch_ / "out" / "tokens.npy");
  EXPECT_EQ(tokens.shape(), (Shape{2, 8}));
  EXPECT_EQ(tokens.at(15), first.tokens.value()[1][7]);

  request_.seed = 1;
  EXPECT_NE(run(functional).tokens, first.tokens);
  request_.temperature = 1e-6;
  const result::Generation cold = run(functional);
  request_.temperature.reset();
  EXPECT_EQ(run(functional).tokens, cold.tokens);
}

TEST_F(Generate, AFewLayersForetellAllAndABatchSharesTheWeights) {
  use_shape(R"({"layers": 6, "width": 256, "heads": 4, "kv_heads": 2, "vocabulary": 500})");
  request_.chip = "machine-m";
  const std::vector<std::string> streaming{"digital.weights=dram", "digital.kv_cache=dram"};
  const result::Generation few = run(timing, streaming);
  request_.simulated_layers = 6;
  const result::Generation all = run(timing, streaming);
  EXPECT_EQ(few.simulated_layers, 2);
  EXPECT_EQ(few.decode.value().macs, all.decode.value().macs);
  // A prefill's steps overlap from layer to layer, so it grows less evenly than a decode step.
  EXPECT_NEAR(few.time_to_first_token_s.value() / all.time_to_first_token_s.value(), 1, 0.03);
  EXPECT_NEAR(few.tokens_per_s.value() / all.tokens_per_s.value(), 1, 0.02);
  EXPECT_NEAR(few.energy_per_token_j.value() / all.energy_per_token_j.value(), 1, 0.02);
  const double weight_bytes =
      2. * static_cast<double>(graph::read_decoder_shape(request_.model).weights());
  EXPECT_LT(all.tokens_per_s, 51.2e9 / weight_bytes);
  request_.simulated_layers.reset();
  request_.batch = 8;
  EXPECT_GT(run(timing, streaming).tokens_per_s, 4 * few.tokens_per_s.value());

  EXPECT_REFUSAL(run(timing, {"digital.weights=dram", "dram.bytes=8388608"}), "dram.bytes");
}

/// Each copy of each block: its layer, its memory, and where it lies in the layer's matrix.
std::multiset<std::string> stored_weights(const artifact::Program& program) {
  std::multiset<std::string> blocks;
  std::set<std::string> in_dram;
  for (const artifact::Task& task : program.tasks) {
    const std::string& layer = program.layers[task.layer].name;
    for (const artifact::Region& region : task.regions) {
      const Tensor& weights = *program.tensors[region.weights].constant;
      Digest digest;
      digest.add(weights.bytes());
      blocks.insert(
          fmt::format("{} in cells: {} rows, {}", layer, weights.shape()[0], digest.text()));
    }
    if (!task.blocking || !program.tensors[task.operation.inputs[1].tensor].constant) continue;
    if (task.blocking->dram_address) {
      in_dram.insert(layer + " in DRAM");
    } else {
      blocks.insert(fmt::format("{} in SRAM: {} columns", layer,
                                artifact::Product(program, task).extents().columns));
    }
  }
  blocks.insert(in_dram.begin(), in_dram.end());
  return blocks;
}

TEST_F(Generate, APrefillKeepsTheWeightsOfTheDecodeProgram) {
  const graph::Graph model = graph::import_onnx(request_.model);
  const std::vector<std::vector<std::string>> chips{
      {},
      {"array.rows=8", "array.columns=16", "array.count=4", "adc.count=4"},
      {"digital.everywhere=true", "noc.width=4", "digital.columns=4"},
      {"digital.everywhere=true", "noc.width=1", "noc.height=2", "dram.attached=true",
       "layers.*1*.digital.weights=dram"}};
  for (const std::vector<std::string>& settings : chips) {
    const config::Chip chip = config::with_settings({}, settings);
    const compiler::Decoder decoder(compiler::quantise(model, chip, {}));
    for (const Index batch : {1, 4}) {
      const artifact::Program decode = compiler::compile(decoder.step({1, batch, 8, false}), chip);
      compiler::QuantisedGraph prefill = decoder.step({8, batch, 8, false});
      compiler::keep_weights_of(decode, prefill);
      EXPECT_EQ(stored_weights(compiler::compile(prefill, chip)), stored_weights(decode))
          << testing::PrintToString(settings) << ", batch " << batch;
    }
  }
}

TEST_F(Generate, SevenBillionWeightsDecodeAtTheRateOfTheirBytes) {
  request_ = {};
  request_.model = source_file("examples/generation/7b.json");
  request_.chip = source_file("examples/generation/terabyte.json");
  request_.prompt_length = 1;
  request_.context = 2048;
  const result::Generation found = run(estimate);
  EXPECT_EQ(found.cache_bytes_per_token, 512 * 1024);
  const double bound = 1e12 / (2 * 7.01e9 + 2048 * 512 * 1024);
  EXPECT_LT(found.tokens_per_s, bound);
  EXPECT_GT(found.tokens_per_s, 0.95 * bound);
  EXPECT_EQ(found.decode.value().busiest_block, "dram_channels");
}

TEST_F(Generate, ReadsTheShapesOfOtherTools) {
  use_shape(R"({"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096,
      "num_attention_heads": 32, "num_key_value_heads": 8, "intermediate_size": 14336,
      "vocab_size": 128256, "rms_norm_eps": 1e-5, "torch_dtype": "bfloat16"})");
  // Llama 3 8B has 8,030,261,248 parameters, with its embedding and 65 normalisations.
  EXPECT_EQ(graph::read_decoder_shape(request_.model).weights(),
            8'030'261'248 - Index{128256 + 65} * 4096);
  use_shape(R"({"model_type": "gpt2", "n_layer": 6, "n_embd": 768, "n_head": 12, "n_inner": null,
      "vocab_size": 50257})");
  const graph::DecoderShape gpt = graph::read_decoder_shape(request_.model);
  EXPECT_FALSE(gpt.gated || gpt.rms_norm || gpt.rotary);
  EXPECT_EQ(gpt.weights(), 6 * 12 * 768 * 768 + 768 * 50257);

  use_shape(R"({"model_type": "stablelm", "num_hidden_layers": 1, "hidden_size": 8,
      "num_attention_heads": 2, "vocab_size": 8, "hidden_act": "silu", "layer_norm_eps": 1e-5})");
  const graph::DecoderShape mixed = graph::read_decoder_shape(request_.model);
  EXPECT_TRUE(mixed.gated && !mixed.rms_norm);

  use_shape(R"({"model_type": "mixtral", "num_hidden_layers": 1, "hidden_size": 8,
      "num_attention_heads": 2, "vocab_size": 8, "num_local_experts": 8})");
  EXPECT_REFUSAL(run(timing), "num_local_experts");
  use_shape(R"({"layers": 1, "width": 8, "heads": 2, "kv_head": 1, "vocabulary": 8})");
  EXPECT_REFUSAL(run(timing), "kv_heads");
  EXPECT_REFUSAL(run(cycle), "--engine timing");
}

TEST_F(Generate, ATargetIsChosenOnTheCalibrationSamplesIfTheyCanTell) {
  request_.engine = functional;
  request_.target = {study::AccuracyTarget::Measure::perplexity, 1e6};
  request_.calib_labels = scratch_ / "calib.npy";
  const result::Assignment chosen = study::generate(request_).assignment.value();
  EXPECT_EQ(chosen.chosen_on, "calib");
  EXPECT_EQ(chosen.samples, 16);
}

TEST_F(Generate, WithNoDecodeStepTheSummaryHasNoTotals) {
  request_.tokens = 1;
  request_.chunk = 2;
  EXPECT_TRUE(run(cycle).time_to_first_token_s);
  const result::Summary summary = result::read_result(scratch_ / "out" / "result.json").summary;
  EXPECT_FALSE(summary.latency_s || summary.power_w || summary.bottleneck);
}

TEST_F(Generate, RefusesAnExportOfOneStep) {
  OnnxBuilder step;
  step.output(step.node("Gather", {step.random({12, 12}), step.input({1, 1}, DType::i64)}));
  step.input({1, 3, 11, 4});
  step.proto().mutable_graph()->mutable_input(1)->set_name("past_key_values.0.key");
  request_.model = step.save(scratch_ / "step.onnx");
  EXPECT_REFUSAL(run(timing), "export the model with no cache");
}

TEST_F(Generate, RefusesWhatItCannotDo) {
  request_.samples = 1;
  EXPECT_REFUSAL(run(timing), "--samples");
  request_.samples.reset();
  request_.tokens = 10;
  EXPECT_REFUSAL(run(functional), "a context of 13 tokens, but the model takes 12");
  request_.context = 8;
  EXPECT_REFUSAL(run(timing), "--context is 8");
  request_.tokens = 2;
  request_.simulated_steps = 1;
  EXPECT_REFUSAL(run(cycle), "--simulate-steps");
  request_.simulated_steps.reset();
  Tensor prompt = LanguageModel::text(1, 0);
  prompt.set(1, LanguageModel::kSize);
  write_npy(request_.prompt = scratch_ / "prompt.npy", prompt);
  EXPECT_REFUSAL(run(functional), "has the id 12");
  request_.prompt.clear();
  write_file(scratch_ / "out" / "tokens.npy", "the user's");
  EXPECT_REFUSAL(run(functional), "tokens.npy");
}

}  // namespace
}  // namespace acim::test::generation
