#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acim/artifact/job.hpp"
#include "acim/config/parameters.hpp"
#include "acim/result/measurement.hpp"
#include "acim/result/result.hpp"

namespace acim::graph {
struct Graph;
}  // namespace acim::graph

/// The public interface: what `acimsim compile` and `acimsim run` do. Bad input throws InputError,
/// and a failure of the simulated chip ChipFailure.
namespace acim::study {

enum class Engine {
  cycle,
  timing,
  functional,
  reference,  ///< the quantised graph in integers, with no chip
  estimate,   ///< time and traffic from the cost functions
};
inline constexpr std::array<std::string_view, 5> kEngineNames{"cycle", "timing", "functional",
                                                              "reference", "estimate"};

constexpr std::string_view name_of(Engine engine) {
  return kEngineNames.at(static_cast<std::size_t>(engine));
}

constexpr bool computes_values(Engine engine) {
  return engine != Engine::timing && engine != Engine::estimate;
}

/// The accuracy to reach by moving the layers most sensitive to analog error to digital tiles.
struct AccuracyTarget {
  enum class Measure { top1, float_error, perplexity };

  Measure measure = Measure::top1;
  double value = 0;
};

struct CompileRequest {
  std::filesystem::path model;  ///< an ONNX file or, for a run, an artifact ending in .json
  std::string chip;             ///< a preset or a file; by default m1076, or an artifact's own
  std::vector<config::Setting> settings;
  std::vector<std::string> calib;  ///< "FILE" or "NAME=FILE" for each of the model's inputs
  std::optional<int> threads;      ///< by default, one for each core
  std::vector<std::string>
      inputs{};  ///< like `calib`; without a target, compiling reads only shapes
  /// Sizes for dynamic dimensions, by name. The others come from `inputs`, or else from `calib`.
  std::map<std::string, Index> dimensions{};
  /// `model` already compiled, which then serves as its artifact.
  std::shared_ptr<const artifact::Program> program{};
  /// `model` already imported, at the sizes that are wanted.
  std::shared_ptr<const graph::Graph> imported{};
  std::optional<AccuracyTarget> target{};
  std::string labels{};        ///< of `inputs`
  std::string calib_labels{};  ///< of `calib`, so that a target is reached without `inputs`
  Index seed = 0;
};

/// Further runs of the same program on the functional engine.
struct ExperimentRequest {
  std::optional<Index> trials;          ///< chip instances, with seeds counting up from the run's
  std::optional<config::Setting> over;  ///< a parameter and its values, between commas
  bool budget = false;

  bool any() const { return trials || over || budget; }
};

/// How queries arrive, after the scenarios of MLPerf Inference.
struct ScenarioRequest {
  enum class Kind { single_stream, multi_stream, server, offline };

  Kind kind = Kind::single_stream;
  std::optional<Index> queries{};
  std::optional<Index> samples_per_query{};  ///< of `multi_stream`; by default, 8
  std::optional<double> qps{};  ///< of `server`; by default, the most that holds the bound
  std::optional<double> latency_bound_s{};
};
inline constexpr std::array<std::string_view, 4> kScenarioNames{"single-stream", "multi-stream",
                                                                "server", "offline"};

struct RunRequest : CompileRequest {
  Engine engine = Engine::cycle;
  /// The user named no engine, so `timing` serves a run that has no data and asks for no values.
  bool engine_is_default = false;
  std::optional<Index> samples;  ///< by default, all of the inputs
  bool ideal = false;
  bool layer_errors = false;
  ExperimentRequest experiments;
  std::optional<ScenarioRequest> scenario;
  TraceOptions trace;
  std::filesystem::path out;  ///< the folder for result.json and the outputs, if any
};

/// soc::simulate, which a caller hands in so that nothing here links SystemC.
using TimedEngine = std::function<result::Measurement(const artifact::Job&)>;

/// Whether the name ends in .json, as that of an artifact or of a language model's shape does.
bool is_artifact(const std::filesystem::path& model);

/// Imports, quantises, maps and calibrates.
artifact::Program compile(const CompileRequest& request);
/// The same, into an artifact file. Returns the mapping and its bounds, as a result with no
/// samples.
result::Result compile_to(const CompileRequest& request, const std::filesystem::path& file);

/// Reads an artifact, and gives it the request's chip and settings if it can run with them.
artifact::Program open_artifact(const CompileRequest& request);

/// `timed` is needed only for the `cycle` and `timing` engines.
result::Result run(const RunRequest& request, const TimedEngine& timed = {});

}  // namespace acim::study
