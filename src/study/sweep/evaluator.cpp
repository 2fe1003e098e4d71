#include "study/sweep/evaluator.hpp"

#include <limits>

#include "acim/base/lists.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/result/file.hpp"
#include "study/run.hpp"
#include "study/sweep/short_run.hpp"
#include "study/threads.hpp"
#include "study/workers.hpp"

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

void add_accuracy(result::Result& result, const result::Result& accuracy) {
  result.summary.top1 = accuracy.summary.top1;
  result.summary.top1_float = accuracy.summary.top1_float;
  result.summary.perplexity = accuracy.summary.perplexity;
  result.summary.perplexity_float = accuracy.summary.perplexity_float;
  result.summary.float_error = accuracy.summary.float_error;
  result.summary.float_error_samples = accuracy.summary.float_error_samples;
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
      const Compiled& shared = compiled_.get(space_.identity(point, Role::mapping), [&] {
        return programs_.compile(point, Role::mapping);
      });
      return run_point(point, shared, Role::values);
    });
    if (!encodes(row, Status::refused)) return;
    if (space_.settings(point, Role::values, Role::time).empty()) return;
    // The chip may be valid, or the model fit, only if it is mapped with all of the settings.
    row =
        guarded([&] { return run_point(point, programs_.compile(point, Role::time), Role::time); });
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
      return run_on(compiled, request);
    });
  }
  const Parts parts{point, compiled, accuracy};
  const RunRequest request = run_request(point, compiled, pass_.engine, Role::time);
  if (pass_.engine == Engine::timing && !request.samples && !request_.recompile) {
    if (std::optional<std::string> row = try_short_run(parts, request)) return std::move(*row);
  }
  const auto finish = [&] { return finish_point(parts, run_on(compiled, request)); };
  const bool on_systemc = pass_.engine == Engine::cycle || pass_.engine == Engine::timing;
  return on_systemc ? in_own_process(finish) : finish();
}

std::optional<std::string> Evaluator::try_short_run(const Parts& parts, RunRequest request) {
  result::Summary estimated;
  try {
    request.engine = Engine::estimate;
    estimated = estimates_.run(request).summary;
  } catch (const InputError&) {
    return std::nullopt;  // something that only `timing` models
  } catch (const ChipFailure&) {
    return std::nullopt;  // `timing` is to say how it fails
  }
  request.engine = Engine::timing;
  const auto short_run = [&] {
    result::Result result = study::run(request, timed_);
    if (!short_run_suffices(result.summary, estimated)) return std::string();
    result.notes.emplace_back(
        "where an array or a SIMD unit sets the pace, fewer samples are timed than by `acimsim "
        "run`");
    return finish_point(parts, std::move(result));
  };
  for (const Index samples : short_run_samples(estimated)) {
    request.samples = samples;
    if (std::string row = in_own_process(short_run); !row.empty()) return row;
  }
  return std::nullopt;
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

result::Result Evaluator::run_on(const Compiled& compiled, const RunRequest& request) {
  if (request.engine == Engine::estimate) return estimates_.run(request);
  return run_against(compiled.float_outputs.get(), request, timed_);
}

std::string Evaluator::finish_point(const Parts& parts, result::Result result) const {
  const std::vector<std::string>& notes = parts.compiled.notes;
  result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
  if (parts.accuracy != nullptr) add_accuracy(result, *parts.accuracy);
  Row row;
  row.metrics = metrics_of(result, parts.accuracy);
  row.notes = result.notes;
  try {
    folder_.store(parts.point, pass_, row, result::format_result(result));
  } catch (const InputError& error) {
    return encode({Status::crashed, error.what()});  // a full disk is no fault of the point's
  }
  return encode(row);
}

}  // namespace acim::study::sweep
