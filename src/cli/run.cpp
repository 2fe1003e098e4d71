#include "acim/base/text.hpp"
#include "acim/cli/model_options.hpp"
#include "acim/cli/trace_flags.hpp"
#include "acim/report/summary.hpp"
#include "acim/soc/simulate.hpp"
#include "acim/study/study.hpp"

namespace acim::cli {
namespace {

/// Seconds, or a number with a unit.
std::optional<double> duration_if_given(const char* option, const std::string& text) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kPerSecond{
      {{"ns", 1e9}, {"us", 1e6}, {"ms", 1e3}, {"s", 1}}};
  if (text.empty()) return std::nullopt;
  const std::size_t digits = text.find_last_of("0123456789.") + 1;
  const std::string_view unit = digits == text.size() ? "s" : trimmed(&text[digits]);
  for (const auto& [name, parts] : kPerSecond) {
    if (digits > 0 && unit == name)
      return within(option, [&] { return parse_number(text.substr(0, digits), 0, 1e15); }) / parts;
  }
  fail<InputError>("{}: '{}' is not a time; write seconds, or as 15ms, 40us or 500ns", option,
                   text);
}

class ScenarioOptions {
 public:
  explicit ScenarioOptions(Options& options)
      : kind_(options.optional_choice("--scenario", study::kScenarioNames,
                                      "Let queries arrive in the manner of MLPerf Inference")),
        queries_(options.optional_integer("--queries", 1, 100'000'000,
                                          "By default, enough for the scenario's percentile")),
        per_query_(options.optional_integer("--samples-per-query", 1, 65'536,
                                            "In multi-stream (default 8)")),
        qps_(options.optional_number(
            "--qps", "X", 0, 1e12,
            "A server's queries a second; by default, the most within the bound")),
        bound_(options.text("--latency-bound", "TIME",
                            "For 99% of a server's queries: seconds, or as 15ms or 40us")) {}

  std::optional<study::ScenarioRequest> read() const {
    if (!kind_) {
      require(!queries_ && !per_query_ && !qps_ && bound_.empty(),
              "--queries, --samples-per-query, --qps and --latency-bound need --scenario");
      return std::nullopt;
    }
    return study::ScenarioRequest{static_cast<study::ScenarioRequest::Kind>(*kind_), queries_,
                                  per_query_, qps_, duration_if_given("--latency-bound", bound_)};
  }

 private:
  const std::optional<int>& kind_;
  const std::optional<Index>& queries_;
  const std::optional<Index>& per_query_;
  const std::optional<double>& qps_;
  const std::string& bound_;
};

}  // namespace

Action compile(Options& options) {
  const ModelOptions model(options, "An ONNX model");
  const std::string& output = options.required("-o,--output", "ARTIFACT.json", "Where to write");
  return [model, &output] {
    study::CompileRequest request;
    model.fill(request);
    require(request.target || (request.inputs.empty() && request.seed == 0),
            "compiling reads --inputs, --labels and --seed only to reach a target such as "
            "--target-top1; samples that set ranges go in --calib");
    return print_text(report::mapping_text(study::compile_to(request, output), model.layers()));
  };
}

Action run(Options& options) {
  const ModelOptions model(options, "An ONNX model, or an artifact ending in .json");
  const auto& engine = options.optional_choice(
      "--engine", study::kEngineNames,
      "Time and values, time alone, values alone, the quantised model with no chip, or a quick "
      "estimate of time. By default cycle, or timing with no --inputs");
  const auto& samples =
      options.optional_integer("--samples", 1, 1'000'000'000, "By default, all of the inputs");
  const bool& ideal = options.flag("--ideal", "No device error, ADC rounding or clipping");
  const auto& out = options.text("--out", "DIR", "Write result.json and outputs.npy here");
  const bool& layer_errors = options.flag("--layer-errors", "Measure each layer's signal-to-noise");
  const auto& trials =
      options.optional_integer("--trials", 1, 1'000'000, "Average accuracy over chip instances");
  const auto& over = options.text("--over", "KEY=A,B,C", "Accuracy against one analog parameter");
  const bool& budget = options.flag("--budget", "Rank effects and layers by what they cost");
  const ScenarioOptions scenario(options);
  const TraceFlags trace_flags(options);
  return [&, model, scenario, trace_flags] {
    study::RunRequest request;
    model.fill(request);
    if (engine) request.engine = static_cast<study::Engine>(*engine);
    request.engine_is_default = !engine;
    request.samples = samples;
    request.ideal = ideal;
    request.out = out;
    request.layer_errors = layer_errors;
    request.experiments = {trials, std::nullopt, budget};
    if (!over.empty()) request.experiments.over = config::parse_setting(over, "--over");
    request.scenario = scenario.read();
    request.trace = trace_flags.read(request.engine == study::Engine::cycle ||
                                     request.engine == study::Engine::timing);
    return print_text(
        report::summary_text(study::run(request, soc::simulate_before_exit), model.layers()));
  };
}

}  // namespace acim::cli
