#include "acim/study/sweep.hpp"

#include <limits>

#include "acim/base/error.hpp"
#include "acim/base/log.hpp"
#include "acim/cli/model_options.hpp"
#include "acim/soc/simulate.hpp"

namespace acim::cli {
namespace {

using SweepRequest = study::sweep::Request;
/// Applies some options to what the sweep's file asks for. One that is not given changes nothing.
using SweepOptions = std::function<void(SweepRequest&)>;

constexpr Index kLargestSeed = std::numeric_limits<Index>::max();

SweepOptions sweep_run_options(Options& options) {
  const ChipOptions chip(options);
  const auto& engine = options.text("--engine", "timing|estimate|functional|cycle",
                                    "With --inputs, each gives accuracy too (default timing)");
  const auto& inputs = options.repeated("--inputs", "[NAME=]X.npy", "Samples, for each input");
  const auto& labels = options.text("--labels", "Y.npy", "Classes, as integers or one-hot");
  const auto& calib = options.repeated("--calib", "[NAME=]C.npy", "Samples that set the ranges");
  const auto& dimensions = options.repeated(
      "--dim", "NAME=N", "The size of a dynamic dimension; by default, the data's");
  const auto& samples =
      options.optional_integer("--samples", 1, 1'000'000'000, "By default, all of the inputs");
  const auto& timing_samples = options.optional_integer(
      "--timing-samples", 1, 1'000'000'000, "Samples to time; by default, those that are scored");
  const auto& seed = options.optional_integer("--seed", 0, kLargestSeed, "Of every point's chip");
  const bool& ideal = options.flag("--ideal", "No device error, ADC rounding or clipping");
  options.flag("--recompile", "Changes nothing: every point has the mapping that it would alone");
  return [&, chip](SweepRequest& request) {
    study::RunRequest& base = request.base;
    if (!chip.name().empty()) base.chip = chip.name();
    for (const config::Setting& setting : chip.settings()) base.settings.push_back(setting);
    if (!engine.empty())
      base.engine = within("--engine", [&] { return study::sweep::parse_engine(engine); });
    if (!inputs.empty()) base.inputs = inputs;
    if (!labels.empty()) base.labels = labels;
    if (!calib.empty()) base.calib = calib;
    for (const auto& [name, size] : parse_dimensions(dimensions)) base.dimensions[name] = size;
    if (samples) base.samples = samples;
    if (timing_samples) request.timing_samples = timing_samples;
    if (seed) base.seed = *seed;
    if (ideal) base.ideal = true;
  };
}

SweepOptions sweep_space_options(Options& options) {
  const auto& vary =
      options.repeated("--vary", "KEY=A,B,C|KEY=A..B", "A parameter, or the model, chip or seed");
  const auto& sampling = options.optional_choice("--sampling", study::sweep::kSamplingNames,
                                                 "By default, the whole grid");
  const auto& points =
      options.optional_integer("--points", 1, study::sweep::kMostPoints, "How many points to draw");
  const auto& seed = options.optional_integer("--sampling-seed", 0, kLargestSeed, "Picks them");
  return [&](SweepRequest& request) {
    for (const std::string& axis : vary) study::sweep::add_axis(request, axis);
    if (sampling) request.sampling = static_cast<study::sweep::Sampling>(*sampling);
    if (points) request.points = points;
    if (seed) request.sampling_seed = seed;
  };
}

SweepOptions sweep_goal_options(Options& options) {
  const auto& where =
      options.repeated("--where", "CONDITION", "A constraint, such as 'latency_s < 1e-4'");
  const auto& maximise = options.repeated("--maximise", "NAME", "An objective, such as top1");
  const auto& minimise = options.repeated("--minimise", "NAME", "An objective, such as latency_s");
  const auto& confirm =
      options.text("--confirm", "timing|cycle", "Run the points near the front again");
  const auto& margin =
      options.optional_number("--margin", "X", 0, 1, "How near, as a share (default 0.05)");
  return [&](SweepRequest& request) {
    request.constraints.insert(request.constraints.end(), where.begin(), where.end());
    if (!maximise.empty() || !minimise.empty()) request.objectives.clear();
    for (const std::string& name : maximise) request.objectives.push_back({name, true});
    for (const std::string& name : minimise) request.objectives.push_back({name, false});
    if (!confirm.empty())
      request.confirm = within("--confirm", [&] { return study::sweep::parse_engine(confirm); });
    if (margin) request.margin = margin;
  };
}

SweepOptions sweep_worker_options(Options& options) {
  const auto& out = options.required("--out", "DIR", "For the results; a sweep there is resumed");
  const bool& replace = options.flag("--replace", "Delete the results of a different sweep in DIR");
  const auto& jobs =
      options.optional_integer("--jobs", 1, 1000, "Worker processes; by default one for each core");
  const auto& timeout =
      options.optional_number("--timeout", "SECONDS", 1e-3, 1e9, "For each point (default 3600)");
  const auto& shard = options.text("--shard", "I/N", "Run only the I-th of N parts, from 1");
  const auto& point =
      options.optional_integer("--point", 0, study::sweep::kMostPoints, "Run only this point");
  const bool& quiet = options.flag("--quiet", "No notes or progress on standard error");
  return [&](SweepRequest& request) {
    set_quiet(quiet);
    request.base.out = out;
    request.replace = replace;
    request.jobs = jobs;
    request.only_point = point;
    if (timeout) request.timeout_s = *timeout;
    if (!shard.empty())
      request.shard = within("--shard", [&] { return study::sweep::parse_shard(shard); });
  };
}

}  // namespace

Action sweep(Options& options) {
  const auto& file = options.required("SWEEP", "FILE", "A sweep file, a model or an artifact");
  const std::array groups{sweep_space_options(options), sweep_run_options(options),
                          sweep_goal_options(options), sweep_worker_options(options)};
  return [&file, groups] {
    SweepRequest request = study::sweep::read_request(file);
    for (const SweepOptions& apply : groups) apply(request);
    const study::sweep::Outcome outcome = study::sweep::run(request, soc::simulate_before_exit);
    print_text(outcome.text);
    require(!outcome.barren, "no point gave a result; the table has the reasons");
    return 0;
  };
}

}  // namespace acim::cli
