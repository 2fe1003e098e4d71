#include "acim/study/generate.hpp"

#include "acim/base/job_files.hpp"
#include "acim/base/log.hpp"
#include "acim/functional/engine.hpp"
#include "study/assignment.hpp"
#include "study/caveats.hpp"
#include "study/file_digests.hpp"
#include "study/generate/folder.hpp"
#include "study/generate/model.hpp"
#include "study/generate/phases.hpp"
#include "study/generate/programs.hpp"
#include "study/generate/values.hpp"
#include "study/threads.hpp"

namespace acim::study {
namespace generation {
namespace {

/// The defaults for a model that is only a shape, since it may be huge.
constexpr Index kShapeLayers = 2;
constexpr Index kShapeSteps = 1;

std::string digest_of_text(const Text& text) {
  Digest digest;
  for (const std::vector<Index>& row : text) digest.add(std::as_bytes(std::span(row)));
  return text.empty() ? "" : digest.text();
}

/// The constructor opens and checks all of the user's files; `finish` does the slow work.
class Generator {
 public:
  Generator(const GenerateRequest& request, TimedEngine timed)
      : request_(request),
        setup_(request, notes_),
        timed_(request.engine == Engine::estimate ? estimate_steps : std::move(timed)),
        text_(setup_, [this](const Tensor& logits) {
          outputs_.add({&logits, 1});
          if (folder_) folder_->append(logits);
        }) {
    result_.engine = name_of(request.engine);
    result_.seed = request.seed;
    result_.ideal = request.ideal;
    record_chip(result_, setup_.workload.chip());
    record_sources();
    found_.batch = setup_.batch;
    found_.prompt_tokens = setup_.prompt_length;
    found_.new_tokens = request.tokens;
    found_.context = setup_.context;
    if (request.out.empty()) return;
    const Shape logits{setup_.batch, setup_.vocabulary};
    folder_.emplace(request.out, setup_.has_values() ? std::optional(logits) : std::nullopt);
  }

  result::Result finish() {
    if (request_.target) move_layers();
    const compiler::Decoder decoder(setup_.workload.quantise());
    found_.cache_bytes_per_token = decoder.cache_bytes();
    found_.cache_bytes = decoder.cache_bytes() * setup_.batch * setup_.context;
    if (request_.engine == Engine::reference) {
      run_without_chip(decoder.whole().graph);
    } else {
      run_on_chip(decoder);
    }
    if (setup_.has_values()) found_.tokens = text_.new_tokens();
    if (found_.perplexity) found_.perplexity_float = score_whole(setup_.model(), setup_).value();
    record_digest(result_, "outputs", outputs_.text());
    result_.notes = notes_.all();
    result_.generation = found_;
    if (folder_) folder_->commit(result_);
    return std::move(result_);
  }

 private:
  bool has_time() const { return request_.engine != Engine::functional; }

  void record_sources() {
    record_digest(result_, "model", setup_.model_digest);
    if (!setup_.has_values()) return;
    record_digest(result_, "prompt", digest_of_text(setup_.prompts));
    record_digest(result_, "inputs", digest_of_text(setup_.windows));
    record_digest(result_, "labels", digest_of_text(setup_.labels));
  }

  void move_layers() {
    const Dataset* inputs = can_choose_on_calib(request_) ? nullptr : &setup_.inputs.value();
    const Assigned assigned = reach_target(request_, setup_.workload, inputs,
                                           request_.samples.value_or(INT64_MAX), notes_);
    notes_.add(
        "the target is sought on the model with no cache, whose cells have other errors than the "
        "decode program's");
    result_.assignment = assigned.record;
    result_.chip = assigned.program.chip;
    setup_.workload.change_chip(result_.chip);
  }

  void report(const Perplexity& perplexity) {
    found_.perplexity = perplexity.value();
    found_.scored_tokens = perplexity.tokens();
  }

  void run_without_chip(const graph::Graph& whole) {
    note_settings_left_out("--engine reference", result_.chip, notes_);
    text_.recompute(whole);
    result_.summary.samples = request_.tokens * setup_.batch;
    result_.summary.macs = graph::count_macs(setup_.model());
    if (setup_.inputs) report(score_whole(whole, setup_));
  }

  compiler::StepSize step_size() const {
    return {1, setup_.batch, setup_.context, setup_.has_values()};
  }

  void run_on_chip(const compiler::Decoder& decoder) {
    ensure(!has_time() || timed_, "study::generate needs soc::simulate for a timed engine");
    Programs programs = compile_programs(decoder, result_.chip, step_size(), setup_.prompt_length,
                                         has_time() ? request_.chunk : 1);
    programs.decode.batch = setup_.batch;
    found_.cache_home = cache_home(programs.decode);
    note_digital_settings(programs.decode, request_.settings, setup_.has_values(), notes_);
    note_reloads(programs.decode, notes_);
    if (programs.prefill) note_reloads(*programs.prefill, notes_);
    require((setup_.has_values() && !programs.prefill) || !timing_needs_values(programs.decode),
            "with these analog settings, time depends on values, which only the one-token program "
            "has; use --engine cycle with --chunk 1");
    if (setup_.has_values()) prepare_values(programs);
    const Efforts efforts = setup_.shape ? simulate_shape(programs) : simulate(programs);
    if (has_time()) report(efforts, programs.chunk);
    if (request_.engine == Engine::estimate) result_.summary.launch_cycles.reset();
    if (setup_.has_values() && setup_.inputs) report(score_steps(programs.decode, setup_));
  }

  void prepare_values(Programs& programs) {
    if (programs.prefill) {
      notes_.add(
          "the prefill is timed on a program of its own with no values, so its energy is that of "
          "the declared activity");
    }
    if (request_.ideal) return note_settings_left_out("--ideal", result_.chip, notes_);
    calibrate_steps(programs.decode, setup_);
    note_unvalidated(programs.decode, result_.chip, notes_);
  }

  /// With no values, a prompt that has a program of its own leaves one step to start the others,
  /// and one is timed even if the run asks for no second token.
  Steps decode_steps(const Programs& programs) const {
    const Index asked = request_.tokens - 1;
    if (setup_.has_values()) return {setup_.prompt_length, asked};
    const Index most = request_.simulated_steps.value_or(setup_.shape ? kShapeSteps : asked);
    return {programs.prefill ? 1 : setup_.prompt_length, std::max<Index>(std::min(asked, most), 1)};
  }

  static SideRun prefill_run(const Programs& programs) {
    return {&programs.prefill.value(), {programs.prefill_steps, 0}};
  }

  Efforts simulate(const Programs& programs) {
    std::optional<Effort> prefill;
    if (programs.prefill) prefill = time_apart({prefill_run(programs)}, timed_).front().prefill;
    const Steps steps = decode_steps(programs);
    artifact::Job job = make_job(programs.decode, steps, setup_.instance());
    if (setup_.has_values()) text_.attach(job);
    Progress progress("steps", steps.total());
    job.progress = [&](Index finished) { progress.update(finished); };
    Efforts efforts = tabulate_steps(result_, programs.decode, steps,
                                     has_time() ? timed_(job) : functional::run(job), Advise::yes);
    efforts.prefill = prefill.value_or(efforts.prefill);
    return efforts;
  }

  /// Layers cost the same only if they take turns on the same hardware.
  Efforts simulate_shape(const Programs& whole) {
    const Index all = setup_.shape.value().layers;
    found_.layers = found_.simulated_layers = all;
    const Index layers =
        request_.simulated_layers.value_or(request_.engine == Engine::timing ? kShapeLayers : all);
    if (layers < all && streams_all_weights(whole.decode) && result_.chip.layers.empty()) {
      const Programs shallower = compile_fewer(whole, layers - 1);
      const Programs deeper = compile_fewer(whole, layers);
      if (grows_evenly(shallower, deeper, whole, all - layers)) {
        found_.simulated_layers = layers;
        return simulate_fewer(shallower, deeper, all - layers);
      }
    }
    require(layers >= all || !request_.simulated_layers,
            "--simulate-layers needs layers that each add the same time: with their weights in "
            "DRAM, no settings of their own, and the same tiles; leave it out");
    if (layers < all) notes_.add("the layers do not each add the same time, so all are simulated");
    return simulate(whole);
  }

  Programs compile_fewer(const Programs& whole, Index layers) const {
    graph::DecoderShape shape = setup_.shape.value();
    shape.layers = layers;
    Programs fewer = compile_like(whole, build_from_shape(shape), step_size());
    fewer.decode.batch = setup_.batch;
    return fewer;
  }

  Efforts simulate_fewer(const Programs& shallower, const Programs& deeper, Index more) {
    notes_.add(fmt::format(
        "all {} layers fit the chip, but only {} were simulated, and the result's layers and "
        "counters are theirs; each of the others adds what the last of those added",
        found_.layers.value(), found_.simulated_layers.value()));
    std::vector<SideRun> runs{{&shallower.decode, decode_steps(shallower)}};
    if (shallower.prefill) runs.push_back(prefill_run(shallower));
    const std::vector<Efforts> without_one = time_apart(runs, timed_);
    const Efforts few = simulate(deeper);
    forget_totals();
    return {extended(few.prefill, without_one.back().prefill, more),
            extended(few.decode, without_one.front().decode, more)};
  }

  /// Where they would be mistaken for those of a decode step of the whole model.
  void forget_totals() {
    result::Summary& summary = result_.summary;
    for (auto* total : {&summary.latency_s, &summary.interval_cycles, &summary.inferences_per_s,
                        &summary.tops, &summary.tops_per_w, &summary.energy_per_inference_j,
                        &summary.analog_energy_per_inference_j, &summary.unassigned_energy_j,
                        &summary.power_w, &summary.peak_power_w, &summary.temperature_k}) {
      total->reset();
    }
    summary.latency_cycles.reset();
    result_.bounds.clear();
    for (result::BlockCost& block : result_.blocks) block.dynamic_j = block.energy_j = std::nullopt;
  }

  void report(const Efforts& efforts, Index chunk) {
    found_.prefill = phase_of(efforts.prefill, result_, setup_.batch * setup_.prompt_length);
    found_.prefill->chunk = chunk;
    found_.time_to_first_token_s = found_.prefill->time_s;
    if (efforts.decode.simulated_steps == 0) {
      forget_totals();
      if (chunk > 1) result_.summary.bottleneck.reset();  // it is not the prefill program's
      return;
    }
    found_.decode = phase_of(efforts.decode, result_, setup_.batch);
    found_.tokens_per_s = found_.decode->tokens_per_s;
    found_.energy_per_token_j = found_.decode->energy_j / static_cast<double>(setup_.batch);
    if (efforts.decode.simulated_steps >= request_.tokens - 1) return;
    notes_.add(
        fmt::format("decode steps all do the same work, so the simulation took only {} of the {}",
                    efforts.decode.simulated_steps, request_.tokens - 1));
  }

  const GenerateRequest& request_;
  Notes notes_;
  Setup setup_;
  TimedEngine timed_;
  std::optional<Folder> folder_;
  TensorDigest outputs_;
  Continuation text_;
  result::Generation found_;
  result::Result result_;
};

}  // namespace
}  // namespace generation

result::Result generate(const GenerateRequest& request, const TimedEngine& timed) {
  const JobFiles files;
  result::Result result;
  with_threads(request.threads, [&] { result = generation::Generator(request, timed).finish(); });
  return result;
}

}  // namespace acim::study
