#include "acim/study/generate.hpp"

#include "acim/cli/model_options.hpp"
#include "acim/report/generation.hpp"
#include "acim/soc/simulate.hpp"

namespace acim::cli {
namespace {

using GenerateOptions = std::function<void(study::GenerateRequest&)>;

constexpr Index kMostContext = 1 << 20;

GenerateOptions sequence_options(Options& options) {
  const auto& prompt = options.text("--prompt", "IDS.npy",
                                    "Token ids, in one row or one for each sequence; by default "
                                    "the start of --inputs");
  const auto& length = options.optional_integer("--prompt-length", 1, kMostContext,
                                                "By default all of --prompt, or else 16");
  const Index& tokens = options.integer("--tokens", study::GenerateRequest().tokens, 1,
                                        kMostContext, "How many to generate");
  const auto& batch = options.optional_integer("--batch", 1, 65536,
                                               "Sequences at once; by default the prompt's rows");
  const auto& context =
      options.optional_integer("--context", 1, kMostContext,
                               "Positions that attention reads; by default, all that are needed");
  const auto& temperature = options.optional_number(
      "--temperature", "T", 1e-6, 1e6, "Draw each token, with --seed; by default the likeliest");
  const auto& samples =
      options.optional_integer("--samples", 1, 1'000'000'000,
                               "Windows of --inputs that give the perplexity; by default all");
  return [&](study::GenerateRequest& request) {
    request.prompt = prompt;
    request.prompt_length = length;
    request.tokens = tokens;
    request.batch = batch;
    request.context = context;
    request.samples = samples;
    request.temperature = temperature;
  };
}

GenerateOptions simulation_options(Options& options) {
  const auto& engine = options.optional_choice("--engine", study::kEngineNames,
                                               "By default cycle, or timing for a shape");
  const auto& chunk = options.optional_integer(
      "--chunk", 1, kMostContext, "Prompt positions in a step; by default the fastest number");
  const auto& steps =
      options.optional_integer("--simulate-steps", 1, kMostContext,
                               "Time only this many decode steps; by default all, or 1 of a shape");
  const auto& layers = options.optional_integer(
      "--simulate-layers", 2, kMostContext,
      "Time only this many of a shape's layers; by default 2 if all weights come from DRAM");
  const bool& ideal = options.flag("--ideal", "No device error, ADC rounding or clipping");
  const auto& out =
      options.text("--out", "DIR", "Write result.json, the logits and tokens.npy here");
  return [&](study::GenerateRequest& request) {
    if (engine) {
      request.engine = static_cast<study::Engine>(*engine);
    } else if (study::is_artifact(request.model)) {
      request.engine = study::Engine::timing;
    }
    request.chunk = chunk;
    request.simulated_steps = steps;
    request.simulated_layers = layers;
    request.ideal = ideal;
    request.out = out;
  };
}

}  // namespace

Action generate(Options& options) {
  const ModelOptions model(options,
                           "A causal language model in ONNX, or its shape in a .json file");
  const GenerateOptions sequences = sequence_options(options);
  const GenerateOptions simulation = simulation_options(options);
  return [model, sequences, simulation] {
    study::GenerateRequest request;
    model.fill(request);
    sequences(request);
    simulation(request);
    return print_text(report::generation_text(study::generate(request, soc::simulate_before_exit),
                                              model.layers()));
  };
}

}  // namespace acim::cli
