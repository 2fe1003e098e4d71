#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/cli/common.hpp"
#include "acim/cli/trace_flags.hpp"
#include "acim/report/summary.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"

namespace acim::cli {
namespace {

std::map<std::string, Index> parse_dimensions(const std::vector<std::string>& texts) {
  std::map<std::string, Index> sizes;
  for (const std::string& text : texts) {
    within(fmt::format("--dim {}", text), [&] {
      const std::size_t equals = text.rfind('=');
      require(equals != std::string::npos, "write it as NAME=N");
      const Index size = parse_integer(text.substr(equals + 1), 0, INT32_MAX);
      require(sizes.emplace(text.substr(0, equals), size).second, "it already has a size");
    });
  }
  return sizes;
}

/// The options that `compile` and `run` share.
class ModelOptions {
 public:
  ModelOptions(Options& options, const std::string& model_help)
      : model_(options.required("MODEL", "FILE", model_help)),
        chip_(options),
        calib_(options.repeated("--calib", "[NAME=]C.npy",
                                "Samples that set activation and ADC ranges, for each input")),
        dimensions_(options.repeated("--dim", "NAME=N",
                                     "The size of a dynamic dimension; by default, the data's")),
        threads_(options.optional_integer("--threads", 1, 1024, "By default, one for each core")),
        quiet_(options.flag("--quiet", "No notes or progress on standard error")),
        all_layers_(options.flag("--all-layers", "Never fold the table of layers")) {}

  void fill(study::CompileRequest& request) const {
    set_quiet(quiet_);
    request = {model_, chip_.name(), chip_.settings(), calib_, threads_};
    request.dimensions = parse_dimensions(dimensions_);
  }

  report::Layers layers() const { return all_layers_ ? report::Layers::all : report::Layers::fold; }

 private:
  const std::string& model_;
  ChipOptions chip_;
  const std::vector<std::string>& calib_;
  const std::vector<std::string>& dimensions_;
  const std::optional<Index>& threads_;
  const bool& quiet_;
  const bool& all_layers_;
};

}  // namespace

Action compile(Options& options) {
  const ModelOptions model(options, "An ONNX model");
  const std::string& output = options.required("-o,--output", "ARTIFACT.json", "Where to write");
  return [model, &output] {
    study::CompileRequest request;
    model.fill(request);
    return print_text(report::mapping_text(study::compile_to(request, output), model.layers()));
  };
}

Action run(Options& options) {
  const ModelOptions model(options, "An ONNX model, or an artifact ending in .json");
  const int& engine = options.choice(
      "--engine", {study::kEngineNames.begin(), study::kEngineNames.end()},
      "Time and values, time alone, values alone, the quantised model with no chip, or a quick "
      "estimate of time");
  const auto& inputs =
      options.repeated("--inputs", "[NAME=]X.npy", "Samples along axis 0, for each input");
  const auto& labels = options.text("--labels", "Y.npy", "Classes, as integers or one-hot");
  const auto& samples =
      options.optional_integer("--samples", 1, 1'000'000'000, "By default, all of the inputs");
  const bool& ideal = options.flag("--ideal", "No device error, ADC rounding or clipping");
  const Index& seed = seed_option(options);
  const auto& out = options.text("--out", "DIR", "Write result.json and outputs.npy here");
  const bool& layer_errors = options.flag("--layer-errors", "Measure each layer's signal-to-noise");
  const auto& trials =
      options.optional_integer("--trials", 1, 1'000'000, "Average accuracy over chip instances");
  const auto& over = options.text("--over", "KEY=A,B,C", "Accuracy against one analog parameter");
  const bool& budget = options.flag("--budget", "Rank effects and layers by what they cost");
  const TraceFlags trace_flags(options);
  return [&, model, trace_flags] {
    study::RunRequest request;
    model.fill(request);
    request.engine = static_cast<study::Engine>(engine);
    request.inputs = inputs;
    request.labels = labels;
    request.samples = samples;
    request.ideal = ideal;
    request.seed = seed;
    request.out = out;
    request.layer_errors = layer_errors;
    request.experiments = {trials, std::nullopt, budget};
    if (!over.empty()) request.experiments.over = config::parse_setting(over, "--over");
    const TraceOptions trace = trace_flags.read(request.engine == study::Engine::cycle ||
                                                request.engine == study::Engine::timing);
    const auto simulate = [&trace](artifact::Job job) {
      job.trace = trace;
      return soc::simulate(job);
    };
    return print_text(report::summary_text(study::run(request, simulate), model.layers()));
  };
}

}  // namespace acim::cli
