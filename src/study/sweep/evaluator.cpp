#include "study/sweep/evaluator.hpp"

#include <algorithm>
#include <limits>

#include "acim/base/lists.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/result/file.hpp"
#include "study/run.hpp"
#include "study/threads.hpp"
#include "study/workers.hpp"

namespace acim::study::sweep {
namespace {

/// Stands for a newline in an answer. JSON has it only escaped.
constexpr char kLineEnd = '\x1e';
/// Starts an answer that is a message about a file.
constexpr char kFileFault = '!';

std::string on_one_line(std::string text) {
  std::ranges::replace(text, '\n', kLineEnd);
  return text;
}

std::string encode_answer(const Answer& answer) {
  return on_one_line(encode(answer.row) + '\n' + answer.result);
}

std::string failure(Status status, std::string reason) {
  return encode_answer({{status, std::move(reason)}});
}

void add_accuracy(result::Result& result, const result::Result& accuracy, Engine engine) {
  result.summary.top1 = accuracy.summary.top1;
  result.summary.top1_float = accuracy.summary.top1_float;
  result.summary.perplexity = accuracy.summary.perplexity;
  result.summary.perplexity_float = accuracy.summary.perplexity_float;
  result.summary.float_error = accuracy.summary.float_error;
  result.summary.float_error_samples = accuracy.summary.float_error_samples;
  result.summary.top1_quantised = accuracy.summary.top1_quantised;
  result.summary.perplexity_quantised = accuracy.summary.perplexity_quantised;
  result.summary.quantisation_error = accuracy.summary.quantisation_error;
  result.summary.analog_error = accuracy.summary.analog_error;
  result.experiments = accuracy.experiments;
  result.digests = accuracy.digests;
  std::erase(result.notes, no_accuracy_note(engine));
  for (const std::string& note : accuracy.notes) add_once(result.notes, note);
  result.notes.push_back(
      fmt::format("accuracy is the functional engine's, on {} samples", accuracy.summary.samples));
}

Answer answer_of(result::Result result, const std::optional<result::Result>& accuracy,
                 Engine engine) {
  if (accuracy) add_accuracy(result, *accuracy, engine);
  Row row;
  row.metrics = result::summary_to_json(result.summary);
  if (result.experiments) row.metrics["output_error"] = result.experiments->chip.output_error.mean;
  if (accuracy) row.metrics["accuracy_samples"] = accuracy->summary.samples;
  row.notes = result.notes;
  return {std::move(row), result::format_result(result)};
}

}  // namespace

Answer decode_answer(std::string_view line) {
  std::string text(trimmed(line));
  std::ranges::replace(text, kLineEnd, '\n');
  if (text.starts_with(kFileFault)) throw InputError(text.substr(1));
  const std::size_t end = text.find('\n');
  return {decode_row(JsonReader::parse(text.substr(0, end), "a worker's answer")),
          text.substr(end + 1)};
}

std::string Evaluator::evaluate(Index point) {
  set_quiet(true);
  if (std::string data = space_.identity(point, Role::data); data != data_) {
    data_ = std::move(data);
    shared_ = {};
  }
  std::string answer;
  with_threads(1, [&] { answer = guarded([&] { return run_point(point); }); });
  return answer;
}

std::string Evaluator::guarded(const std::function<std::string()>& work) const {
  std::string answer;
  try {
    answer = work();
  } catch (const InputError& error) {
    answer = failure(Status::refused, error.what());
  } catch (const ChipFailure& error) {
    answer = failure(Status::chip_failed, error.what());
  } catch (const std::bad_alloc&) {
    answer = failure(Status::crashed, "out of memory; use fewer --jobs");
  } catch (const std::exception& error) {
    answer = failure(Status::crashed, fmt::format("a bug in acimsim: {}", error.what()));
  }
  try {
    files_.require_sound();
  } catch (const InputError& error) {
    return kFileFault + on_one_line(error.what());
  }
  return answer;
}

/// SystemC simulates once in a process. The copy starts with the shared work in its memory.
std::string Evaluator::in_own_process(const std::function<std::string()>& work) const {
  std::string answer;
  const auto take = [&](Index /*job*/, const Reply& reply) {
    answer = reply.kind == Reply::Kind::answered ? std::string(trimmed(reply.text))
                                                 : failure(Status::crashed, reply.text);
  };
  try {
    run_in_workers(
        1, 1, std::numeric_limits<double>::infinity(), [&](Index) { return guarded(work); }, take);
  } catch (const InputError& error) {
    return failure(Status::crashed, error.what());
  }
  return answer;
}

std::string Evaluator::run_point(Index point) {
  std::optional<result::Result> accuracy;
  if (pass_.with_accuracy && !computes_values(pass_.engine))
    accuracy = run_sharing(shared_, run_request(point, Engine::functional), timed_);
  const RunRequest request = run_request(point, pass_.engine);
  const auto finish = [&] {
    return encode_answer(answer_of(run_sharing(shared_, request, timed_), accuracy, pass_.engine));
  };
  if (pass_.engine != Engine::cycle && pass_.engine != Engine::timing) return finish();
  compile_into(shared_, request);
  return in_own_process(finish);
}

RunRequest Evaluator::run_request(Index point, Engine engine) const {
  RunRequest request = space_.request_for(point);
  request.engine = engine;
  request.threads.reset();
  if (computes_values(engine)) {
    // With no labels, one trial measures the outputs against the ideal chip's.
    if (request.labels.empty() && !request.ideal) request.experiments.trials = 1;
  } else if (request_.timing_samples) {
    request.samples = request_.timing_samples;
  }
  return request;
}

}  // namespace acim::study::sweep
