#include "study/sweep/evaluator.hpp"

#include <algorithm>
#include <limits>

#include "acim/base/lists.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/result/file.hpp"
#include "acim/study/scoring.hpp"
#include "study/sweep/workers.hpp"
#include "study/threads.hpp"
#include "study/workload.hpp"

namespace acim::study::sweep {
namespace {

/// Turns any failure into a row.
std::string guarded(const std::function<std::string()>& work) {
  try {
    return work();
  } catch (const InputError& error) {
    return encode({Status::refused, error.what()});
  } catch (const ChipFailure& error) {
    return encode({Status::chip_failed, error.what()});
  } catch (const std::bad_alloc&) {
    return encode({Status::crashed, "out of memory; use fewer --jobs"});
  } catch (const std::exception& error) {
    return encode({Status::crashed, fmt::format("a bug in acimsim: {}", error.what())});
  }
}

/// SystemC simulates once in a process. The copy starts with the program already in its memory.
std::string in_own_process(const std::function<std::string()>& work) {
  std::string row;
  try {
    run_in_workers(
        1, 1, std::numeric_limits<double>::infinity(), [&](Index) { return guarded(work); },
        [&](Index, const Reply& reply) {
          row = reply.kind == Reply::Kind::answered ? std::string(trimmed(reply.text))
                                                    : encode({Status::crashed, reply.text});
        });
  } catch (const InputError& error) {
    return encode({Status::crashed, error.what()});
  }
  return row;
}

std::optional<double> float_top1(const RunRequest& request, const Workload& workload,
                                 const Dataset& inputs) {
  if (request.labels.empty() || workload.model() == nullptr) return std::nullopt;
  const Index samples = request.samples.value_or(inputs.samples());
  const Labels labels(request.labels, workload.outputs().front(), inputs, samples);
  Scorer scorer(&labels, nullptr);
  run_reference(*workload.model(), inputs, samples,
                [&](Index sample, const auto& outputs) { scorer.add(sample, outputs.front()); });
  return scorer.score().top1;
}

void note_late_settings(const std::vector<config::Setting>& settings, Notes& notes) {
  std::vector<std::string> keys;
  keys.reserve(settings.size());
  for (const config::Setting& setting : settings) keys.push_back(setting.key);
  if (keys.empty()) return;
  notes.add(fmt::format(
      "one mapping serves all values of {}; --recompile maps each point for its own", join(keys)));
}

void add_accuracy(result::Result& result, const result::Result& accuracy) {
  result.summary.top1 = accuracy.summary.top1;
  result.experiments = accuracy.experiments;
  for (const std::string& note : accuracy.notes) {
    add_once(result.notes, note);
  }
  result.notes.push_back(
      fmt::format("accuracy is the functional engine's, on {} samples", accuracy.summary.samples));
}

Json metrics_of(const result::Result& result, const result::Result* accuracy) {
  Json metrics = result::summary_to_json(result.summary);
  if (result.experiments) metrics["output_error"] = result.experiments->chip.output_error.mean;
  if (accuracy != nullptr) metrics["accuracy_samples"] = accuracy->summary.samples;
  return metrics;
}

}  // namespace

std::string Evaluator::evaluate(Index point) {
  set_quiet(true);
  std::string row;
  with_threads(1, [&] {
    row = guarded([&] {
      const Compiled& shared = compiled_.get(space_.identity(point, Role::mapping),
                                             [&] { return compile_point(point, Role::mapping); });
      return run_point(point, shared, Role::values);
    });
    if (decode_row(JsonReader::parse(row, "a row")).status != Status::refused) return;
    if (space_.settings(point, Role::values, Role::time).empty()) return;
    // The chip may be valid, or the model fit, only if it is mapped with all of the settings.
    row = guarded([&] { return run_point(point, compile_point(point, Role::time), Role::time); });
  });
  return row;
}

std::string Evaluator::run_point(Index point, const Compiled& compiled, Role accuracy_role) {
  require(compiled.program != nullptr, "{}", compiled.refusal);
  const result::Result* accuracy = nullptr;
  if (pass_.with_accuracy && !computes_values(pass_.engine)) {
    const std::string identity = fmt::format("{} {}", static_cast<int>(accuracy_role),
                                             space_.identity(point, accuracy_role));
    accuracy = &accuracy_.get(identity, [&] {
      RunRequest request = run_request(point, compiled, Engine::functional, accuracy_role);
      // The cap only delays firings, and would be checked here against another point's clock.
      request.settings.push_back({"power.analog_cap_w", "none"});
      return study::run(request);
    });
  }
  const auto finish = [&] { return finish_point(point, compiled, accuracy); };
  const bool on_systemc = pass_.engine == Engine::cycle || pass_.engine == Engine::timing;
  return on_systemc ? in_own_process(finish) : finish();
}

Evaluator::Compiled Evaluator::compile_point(Index point, Role last) {
  RunRequest request = space_.request_for(point);
  for (config::Setting& setting : space_.settings(point, Role::mapping, last))
    request.settings.push_back(std::move(setting));
  if (!pass_.with_accuracy && !request.inputs.empty()) request.calib.clear();
  Compiled compiled;
  try {
    Notes notes;
    Workload workload(request, notes);
    std::optional<Dataset> inputs;
    if (pass_.with_accuracy)
      workload.fall_back_on(inputs.emplace(request.inputs, workload.inputs(), "--inputs"));
    artifact::Program program = workload.build();
    if (inputs) {
      if (!request.ideal) workload.calibrate_converters(program);
      compiled.top1_float = top1_float_.get(space_.identity(point, Role::source),
                                            [&] { return float_top1(request, workload, *inputs); });
    }
    if (last == Role::mapping && workload.model() != nullptr) {
      note_late_settings(space_.settings(point, Role::values, Role::time), notes);
    }
    compiled.program = std::make_shared<const artifact::Program>(std::move(program));
    compiled.notes = notes.all();
  } catch (const InputError& error) {
    compiled.refusal = error.what();
  }
  return compiled;
}

RunRequest Evaluator::run_request(Index point, const Compiled& compiled, Engine engine,
                                  Role last) const {
  RunRequest request = space_.request_for(point);
  request.program = compiled.program;
  request.engine = engine;
  request.chip.clear();
  request.calib.clear();
  request.threads.reset();
  request.settings = space_.settings(point, Role::values, last);
  if (computes_values(engine)) {
    // With no labels, one trial measures the outputs against the ideal chip's.
    if (request.labels.empty() && !request.ideal) request.experiments.trials = 1;
  } else if (!request.inputs.empty()) {
    request.inputs.clear();
    request.labels.clear();
    request.samples = request_.timing_samples;
  }
  return request;
}

std::string Evaluator::finish_point(Index point, const Compiled& compiled,
                                    const result::Result* accuracy) const {
  result::Result result =
      study::run(run_request(point, compiled, pass_.engine, Role::time), timed_);
  result.notes.insert(result.notes.begin(), compiled.notes.begin(), compiled.notes.end());
  result.summary.top1_float = compiled.top1_float;
  if (accuracy != nullptr) add_accuracy(result, *accuracy);
  Row row;
  row.metrics = metrics_of(result, accuracy);
  row.notes = result.notes;
  try {
    folder_.store(point, pass_, row, result::format_result(result));
  } catch (const InputError& error) {
    return encode({Status::crashed, error.what()});  // a full disk is no fault of the point's
  }
  return encode(row);
}

}  // namespace acim::study::sweep
