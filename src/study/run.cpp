#include "study/run.hpp"

#include <algorithm>

#include "acim/analog/timing.hpp"
#include "acim/base/job_files.hpp"
#include "acim/base/log.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/estimate/engine.hpp"
#include "acim/functional/engine.hpp"
#include "study/advice.hpp"
#include "study/assignment.hpp"
#include "study/caveats.hpp"
#include "study/experiments.hpp"
#include "study/fidelity.hpp"
#include "study/file_digests.hpp"
#include "study/mapping_error.hpp"
#include "study/period.hpp"
#include "study/result_folder.hpp"
#include "study/scenario.hpp"
#include "study/tabulate.hpp"
#include "study/threads.hpp"
#include "study/workload.hpp"

namespace acim::study {
namespace {

void check_options(const RunRequest& request) {
  const InputFile model(request.model);  // a wrong name is the first thing to be told of
  const bool on_arrays = request.engine == Engine::cycle || request.engine == Engine::functional;
  require(!computes_values(request.engine) || !request.inputs.empty(),
          "the {} engine computes values, so it needs --inputs X.npy; with no data, use "
          "--engine timing",
          name_of(request.engine));
  check_target(request);
  check_scenario(request);
  require(!request.target || (!request.ideal && request.engine != Engine::reference),
          "an accuracy target is reached despite analog error, which --ideal and --engine "
          "reference leave out");
  require(request.engine != Engine::reference || !is_artifact(request.model),
          "--engine reference needs the ONNX model; an artifact has no graph");
  require((on_arrays && !request.ideal) || !(request.experiments.any() || request.layer_errors),
          "--trials, --over, --budget and --layer-errors measure analog error, so they need "
          "--engine functional or cycle, without --ideal");
}

RunRequest with_engine_chosen(RunRequest request) {
  const bool wants_values = !request.inputs.empty() || !request.labels.empty() ||
                            request.experiments.any() || request.layer_errors;
  if (request.engine_is_default && !wants_values) request.engine = Engine::timing;
  return request;
}

/// Enough for an interval. A small program is cheap, and often has more samples in flight.
Index samples_for_timing(const artifact::Program& program) {
  constexpr Index kAffordableSteps = 200'000;
  return std::clamp<Index>(kAffordableSteps / steps_in_sample(program), 8, 64);
}

void require_timing_without_values(const artifact::Program& program, Engine engine) {
  for (const std::string& layer : analog_layers(program)) {
    const std::string_view setting = analog::value_dependent_timing(program.chip.analog_for(layer));
    require(setting.empty(),
            "with {}, the time that layer '{}' takes depends on its values, which the {} "
            "engine lacks; use --engine cycle with --inputs",
            setting, layer, name_of(engine));
  }
}

/// The constructor opens and checks all of the user's files; `finish` does the slow work. That
/// enters the threads' arena step by step, because a scenario forks between the steps.
class Run {
 public:
  Run(const RunRequest& request, SharedWork* shared)
      : request_(request),
        shared_(shared),
        workload_(
            request, notes_,
            request.engine == Engine::estimate ? artifact::Weights::blank : artifact::Weights::read,
            shared) {
    result_.engine = name_of(request.engine);
    result_.seed = request.seed;
    result_.ideal = request.ideal;
    record_chip(result_, workload_.chip());
    record_digest(result_, "model", workload_.model_digest());
    if (!request.inputs.empty()) open_data();
    if (request.engine_is_default && !has_values()) {
      notes_.add(
          "with no --inputs, the timing engine ran: it gives time and energy, but no outputs or "
          "accuracy");
    }
    if (request.out.empty()) return;
    folder_.emplace(request.out, has_values() ? workload_.outputs() : Ports(),
                    inputs_ ? inputs_->batch() : 1);
  }

  void compile() {
    on_threads([this] { build(); });
  }

  result::Result finish(const TimedEngine& timed) {
    if (request_.engine == Engine::reference) {
      on_threads([this] { run_without_chip(); });
    } else if (request_.engine == Engine::estimate) {
      run_on_chip(estimate::run);
      result_.summary.launch_cycles.reset();  // the firmware's start-up is not estimated
    } else {
      run_on_chip(request_.engine == Engine::functional ? functional::run : timed);
    }
    if (comparison_) comparison_->report(result_.summary, notes_);
    if (losses_) losses_->report(result_.summary);
    const auto recoveries = result_.counters.find("host.controller.recoveries");
    if (recoveries != result_.counters.end() && recoveries->second > 0) {
      notes_.add("the chip timed out and was reset; times and counters include the repeated work");
    }
    record_digest(result_, "outputs", outputs_.text());
    note_sample_size();
    result_.notes = notes_.all();
    if (folder_) folder_->commit(result_);
    return std::move(result_);
  }

 private:
  bool has_values() const { return computes_values(request_.engine); }
  void on_threads(const std::function<void()>& work) const { with_threads(request_.threads, work); }
  const Labels* labels() const { return labels_ ? &*labels_ : nullptr; }

  void open_data() {
    const Dataset& inputs = inputs_.emplace(request_.inputs, workload_.inputs(), "--inputs");
    samples_ = request_.samples.value_or(inputs.samples());
    workload_.fall_back_on(inputs);
    if (!has_values()) {
      notes_.add(no_accuracy_note(request_.engine));
      return;
    }
    // A scenario may go round the inputs again.
    samples_ = request_.scenario
                   ? std::min(samples_asked_for(request_).value_or(samples_), inputs.samples())
                   : inputs.first_samples(request_.samples);
    record_digest(result_, "inputs", digest_of_samples(inputs, samples_));
    if (request_.labels.empty()) return;
    require(!workload_.outputs().empty(), "--labels: the program has no output to score");
    within("--labels", [&] {
      labels_.emplace(request_.labels, workload_.outputs().front(), inputs, samples_);
    });
    record_digest(result_, "labels", labels_.value().digest());
  }

  void note_sample_size() {
    note_batch(result_.summary.batch.value_or(1), notes_);
    if (!result_.summary.batch && inputs_ && inputs_->batch() > 1) {
      notes_.add(fmt::format(
          "a sample is one call of the model, and takes {} rows of the inputs as one inference",
          inputs_->batch()));
    }
  }

  auto store_into(Scorer& scorer) {
    return [this, &scorer](Index sample, const std::vector<Tensor>& outputs) {
      if (sample >= samples_) return;
      if (!outputs.empty()) scorer.add(sample, outputs.front());
      if (comparison_) comparison_->add(sample, outputs);
      if (losses_) losses_->add(sample, outputs);
      outputs_.add(outputs);
      if (folder_) folder_->append(outputs);
    };
  }

  void run_without_chip() {
    note_settings_left_out("--engine reference", workload_.chip(), notes_);
    Scorer scorer(labels(), nullptr);
    const compiler::QuantisedGraph network = workload_.quantise();
    watch_fidelity(network.graph.tensors, network.graph.inputs,
                   std::span(network.graph.nodes).first(network.on_chip.first));
    run_reference(network.graph, *inputs_, samples_, store_into(scorer));
    add_score(scorer.score());
    result_.summary.samples = samples_;
    result_.summary.set_batch(workload_.model()->batch);
    result_.summary.macs = graph::count_macs(*workload_.model());
  }

  void add_score(const Score& score) {
    result_.summary.top1 = score.top1;
    result_.summary.perplexity = score.perplexity;
  }

  artifact::Program build() {
    if (!request_.target) return workload_.build();
    const Dataset* inputs = can_choose_on_calib(request_) ? nullptr : &inputs_.value();
    Assigned assigned =
        reach_target(request_, workload_, inputs, has_values() ? samples_ : INT64_MAX, notes_);
    record_chip(result_, workload_.chip());
    result_.assignment = std::move(assigned.record);
    return std::move(assigned.program);
  }

  artifact::Program prepare_program() {
    artifact::Program program = build();
    note_digital_settings(program, request_.settings, has_values(), notes_);
    note_reloads(program, notes_);
    if (!has_values()) {
      require_timing_without_values(program, request_.engine);
      if (!inputs_) samples_ = request_.samples.value_or(samples_for_timing(program));
      return program;
    }
    require(program.calibrated,
            "{} was compiled with no data, so its values would mean nothing; compile it again with "
            "--calib C.npy, or use --engine timing",
            request_.model.string());
    watch_fidelity(program.tensors, program.inputs, program.before);
    note_second_rounding(program, request_.ideal, notes_);
    if (request_.ideal) {
      note_settings_left_out("--ideal", program.chip, notes_);
    } else {
      if (!request_.target) workload_.calibrate_converters(program);
      note_unvalidated(program, program.chip, notes_);
      if (workload_.model() == nullptr) note_mapping_error(program, program.chip, notes_);
    }
    return program;
  }

  void run_on_chip(const TimedEngine& engine) {
    ensure(static_cast<bool>(engine), "study::run needs soc::simulate for a timed engine");
    artifact::Program program;
    on_threads([&] { program = prepare_program(); });
    const analog::Instance instance{static_cast<std::uint64_t>(request_.seed), request_.ideal};
    artifact::Job job{program, program.chip, instance, samples_, nullptr, nullptr, nullptr};
    if (has_values()) job.load = [this](Index sample) { return inputs_->load(sample); };
    std::optional<Experimenter> experimenter;
    if (request_.experiments.any())
      on_threads(
          [&] { experimenter.emplace(request_.experiments, job, workload_, labels(), notes_); });
    if ((experimenter || request_.layer_errors) && analog_layers(program).empty())
      notes_.add("no layer uses an analog array, so every chip instance equals the ideal one");

    const ReferenceOutputs* float_outputs = comparison_ ? &comparison_->wanted() : nullptr;
    if (has_values() && !request_.ideal && !analog_layers(program).empty() &&
        !program.outputs.empty())
      on_threads([&] { losses_.emplace(job, labels(), float_outputs); });

    Scorer scorer(labels(), experimenter ? &experimenter->ideal_outputs() : nullptr);
    add_mapping(result_, program);
    const std::vector<Cycle> longer = longer_run(engine, job);
    const result::Measurement measurement = measure(engine, job, scorer);
    const std::optional<Bottleneck> bottleneck =
        add_measurement(result_, program, measurement,
                        request_.scenario ? Period::measured : Period::steady, longer);
    add_score(scorer.score());
    on_threads([&] {
      if (bottleneck) add_advice(result_, program, *bottleneck, advice_request());
      if (request_.layer_errors) add_layer_errors(result_, functional::layer_errors(job));
      if (experimenter) result_.experiments = experimenter->run(scorer.score());
      if (request_.experiments.budget && workload_.model() != nullptr && float_outputs != nullptr) {
        result_.experiments.value().quantisation =
            quantisation_budget(workload_, program, *inputs_, labels(), *float_outputs);
      }
    });
  }

  /// A second compilation is a small part of a simulation's time, but not of an estimate's.
  AdviceRequest advice_request() const {
    AdviceRequest advice;
    advice.for_latency =
        result_.chip.mapper.objective == config::MapperConfig::Objective::latency ||
        (request_.scenario && request_.scenario->kind == ScenarioRequest::Kind::single_stream);
    const graph::Graph* model = workload_.model();
    if (model != nullptr && request_.engine != Engine::estimate) {
      advice.recompile = [model](const config::Chip& chip) {
        return compiler::compile(compiler::quantise(*model, chip, {}), chip);
      };
    }
    return advice;
  }

  /// It comes first, since a process that has run SystemC cannot fork another simulation.
  std::vector<Cycle> longer_run(const TimedEngine& engine, const artifact::Job& job) const {
    const bool simulates = request_.engine == Engine::cycle || request_.engine == Engine::timing;
    const Index enough = samples_for_timing(job.program);
    if (!simulates || request_.scenario || job.samples >= enough || !needs_longer_run(job.chip))
      return {};
    return time_longer_run(engine, job, enough);
  }

  result::Measurement measure(const TimedEngine& engine, artifact::Job job, Scorer& scorer) {
    std::optional<LoadGenerator> generator;
    if (request_.scenario) apply_load(generator, engine, job);
    result_.summary.samples = job.samples;
    Progress progress("samples", job.samples);
    job.progress = [&](Index finished) { progress.update(finished); };
    job.trace = request_.trace;
    if (has_values()) job.store = store_into(scorer);
    result::Measurement measurement;
    on_threads([&] { measurement = engine(job); });
    if (generator) result_.scenario = generator->describe(measurement.finished);
    return measurement;
  }

  void apply_load(std::optional<LoadGenerator>& generator, const TimedEngine& engine,
                  artifact::Job& job) {
    const auto inputs = inputs_ ? std::optional(inputs_->samples()) : std::nullopt;
    if (has_values()) job.load = [this](Index sample) { return inputs_->load(sample % samples_); };
    generator.emplace(request_, job.program, inputs, notes_).schedule(job, engine);
    if (has_values() && job.samples > samples_) {
      notes_.add(
          fmt::format("the scenario goes round the {} inputs again; outputs and accuracy are of "
                      "the first round",
                      samples_));
    }
  }

  void watch_fidelity(const std::vector<kernel::Declaration>& tensors,
                      const std::vector<int>& inputs, std::span<const kernel::Node> conversions) {
    note_clipped_inputs(tensors, inputs, conversions, *inputs_, samples_, notes_);
    if (workload_.model() == nullptr) return;
    if (shared_ != nullptr) float_outputs_ = shared_->float_outputs;
    if (!float_outputs_)
      float_outputs_ =
          std::make_shared<ReferenceOutputs>(*workload_.model(), *inputs_, samples_, labels());
    if (shared_ != nullptr) shared_->float_outputs = float_outputs_;
    comparison_.emplace(*float_outputs_);
  }

  const RunRequest& request_;
  SharedWork* shared_;
  Notes notes_;
  Workload workload_;
  std::optional<Dataset> inputs_;
  std::optional<Labels> labels_;
  std::shared_ptr<const ReferenceOutputs> float_outputs_;
  std::optional<Comparison> comparison_;
  std::optional<LossSplit> losses_;
  std::optional<ResultFolder> folder_;
  TensorDigest outputs_;
  Index samples_ = 0;  ///< that are scored and stored
  result::Result result_;
};

std::unique_ptr<Run> open_run(const RunRequest& request, SharedWork* shared) {
  check_options(request);
  std::unique_ptr<Run> opened;
  with_threads(request.threads, [&] { opened = std::make_unique<Run>(request, shared); });
  return opened;
}

}  // namespace

std::string no_accuracy_note(Engine engine) {
  return fmt::format("the {} engine computes no values, so it gives no accuracy", name_of(engine));
}

result::Result run_sharing(SharedWork& shared, const RunRequest& request,
                           const TimedEngine& timed) {
  return open_run(request, &shared)->finish(timed);
}

void compile_into(SharedWork& shared, const RunRequest& request) {
  open_run(request, &shared)->compile();
}

result::Result run(const RunRequest& request, const TimedEngine& timed) {
  const JobFiles files;
  const RunRequest chosen = with_engine_chosen(request);
  return open_run(chosen, nullptr)->finish(timed);
}

}  // namespace acim::study
