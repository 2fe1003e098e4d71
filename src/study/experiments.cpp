#include "study/experiments.hpp"

#include <algorithm>
#include <cmath>

#include "acim/analog/effects.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/functional/engine.hpp"
#include "acim/result/statistics.hpp"
#include "study/caveats.hpp"
#include "study/mapping_error.hpp"
#include "study/threads.hpp"

namespace acim::study {
namespace {

using result::Outcome;

std::vector<Variant> each_value(const config::Setting& over, const artifact::Job& job) {
  std::vector<Variant> variants;
  for (const std::string& value : split(over.value, ',')) {
    config::Chip chip = job.chip;
    config::apply_settings(chip, std::array{config::Setting{over.key, value, over.place}});
    within(over.place, [&] {
      check_chip_for(job.program, chip);
      check_ranges_for(job.program, job.chip, chip);
    });
    variants.push_back({value, chip});
  }
  const auto changes_values = [&](const Variant& variant) {
    return std::ranges::any_of(analog_layers(job.program), [&](const std::string& layer) {
      return !analog::value_changes(variant.chip.analog_for(layer), job.chip.analog_for(layer))
                  .empty();
    });
  };
  require(
      std::ranges::any_of(variants, changes_values),
      "{} {}={} changes no value in any layer's arrays, so it cannot change accuracy; to compare "
      "time or energy, give each value a run of its own with --set",
      over.place, over.key, over.value);
  return variants;
}

Outcome outcome_of(const std::string& name, const std::vector<Score>& scores) {
  std::vector<double> top1;
  std::vector<double> errors;
  for (const Score& score : scores) {
    if (score.top1) top1.push_back(*score.top1);
    errors.push_back(score.output_error.value_or(0));
  }
  Outcome outcome{name, std::nullopt, result::summarise(errors)};
  if (!top1.empty()) outcome.top1 = result::summarise(top1);
  return outcome;
}

/// By the accuracy that each costs, and among equals by the error.
std::vector<Outcome> worst_first(std::vector<Outcome> outcomes) {
  std::ranges::stable_sort(outcomes, {}, [](const Outcome& outcome) {
    const double top1 = outcome.top1 ? outcome.top1->mean : 0;
    return std::pair(static_cast<float>(top1), -outcome.output_error.mean);
  });
  return outcomes;
}

}  // namespace

std::vector<Outcome> quantisation_budget(Workload& workload, const artifact::Program& program,
                                         const Dataset& inputs, const Labels* labels,
                                         const ReferenceOutputs& float_outputs) {
  const std::vector<std::string> layers = analog_layers(program);
  std::vector<Outcome> rows;
  const auto add = [&](const std::string& name, Narrowing kept) {
    const config::Chip chip = narrowed_only(program.chip, layers, kept,
                                            [](const std::string& /*layer*/) { return true; });
    Scorer scorer(labels, nullptr);
    Comparison comparison(float_outputs);
    run_reference(compiler::quantise(*workload.model(), chip, workload.calibration()).graph, inputs,
                  float_outputs.samples, [&](Index sample, const std::vector<Tensor>& outputs) {
                    scorer.add(sample, outputs.front());
                    comparison.add(sample, outputs);
                  });
    Score score = scorer.score();
    score.output_error = comparison.error();
    if (std::isfinite(score.output_error.value_or(0))) rows.push_back(outcome_of(name, {score}));
  };
  const Narrowing all = narrowing_in(program.chip, layers);
  add("quantisation", all);
  if (all.weights && all.inputs) {
    add("weight_rounding", {.weights = true});
    add("input_rounding", {.inputs = true});
  }
  if (all.weights || all.inputs) add("at 8 bits", {});
  return rows;
}

Experimenter::Experimenter(const ExperimentRequest& request, const artifact::Job& job,
                           Workload& workload, const Labels* labels, Notes& notes)
    : request_(request), job_(job), labels_(labels) {
  job_.progress = nullptr;
  if (request.over) over_ = each_value(*request.over, job);
  for (const Variant& variant : over_) {
    note_unvalidated(job.program, variant.chip, notes);
    if (workload.model() == nullptr) {
      note_mapping_error(job.program, variant.chip, notes);
    } else if (program_for(variant.chip) == nullptr) {
      const std::string setting = fmt::format("{}={}", request.over.value().key, variant.name);
      within(setting, [&] { remapped_.push_back(workload.build_for(variant.chip)); });
      notes.add(fmt::format(
          "{} changes what packing and sharing cost in error, so the model is mapped again for it",
          setting));
    }
  }
  if (request.budget) {
    effects_ = each_effect_alone(job.chip, analog_layers(job.program));
    layers_ = each_layer_alone(job.chip, analog_layers(job.program));
    if (workload.model() != nullptr && copies_weights(job.program)) {
      within("--budget, without replicas",
             [&] { without_replicas_ = workload.build_for(without_copies(job.chip)); });
    }
    if (job.chip.analog.wires.resistive()) {
      notes.add("layers share their arrays' wires, so the budget by layer leaves the wires out");
    }
  }
  Scorer scorer(labels, nullptr);
  run_on(job.program, job.chip, {job.instance.seed, true}, [&](Index sample, const Tensor& output) {
    scorer.add(sample, output);
    ideal_outputs_.add(output);
  });
  ideal_ = scorer.score();
  require(ideal_outputs_.spread() > 0,
          "the ideal chip's outputs are all the same, so an error has no scale; use more samples");
}

const artifact::Program* Experimenter::program_for(const config::Chip& chip) const {
  if (need_same_caution(job_.program, job_.chip, chip)) return &job_.program;
  const auto found = std::ranges::find_if(remapped_, [&](const artifact::Program& program) {
    return need_same_caution(job_.program, program.chip, chip);
  });
  return found == remapped_.end() ? nullptr : &*found;
}

void Experimenter::run_on(const artifact::Program& program, const config::Chip& chip,
                          analog::Instance instance, const Watcher& watch) const {
  const auto store = [&](Index sample, const std::vector<Tensor>& outputs) {
    watch(sample, outputs.front());
  };
  functional::run({program, chip, instance, job_.samples, job_.load, store, nullptr});
}

result::Experiments Experimenter::run(const Score& first) const {
  const Index trials = request_.trials.value_or(1);
  const Index chips = 1 + std::ssize(over_) + std::ssize(effects_) + std::ssize(layers_) +
                      (without_replicas_ ? 1 : 0);
  Progress progress("samples in experiments", (chips * trials - 1) * job_.samples);
  Index finished = 0;
  const auto try_out = [&](const artifact::Program& program, const Variant& variant,
                           std::vector<Score> scores) {
    while (std::ssize(scores) < trials) {
      Scorer scorer(labels_, &ideal_outputs_);
      run_on(program, variant.chip, {job_.instance.seed + scores.size(), false},
             [&](Index sample, const Tensor& output) {
               scorer.add(sample, output);
               progress.update(++finished);
             });
      scores.push_back(scorer.score());
    }
    return outcome_of(variant.name, scores);
  };
  const auto try_each = [&](const std::vector<Variant>& variants) {
    std::vector<Outcome> outcomes;
    outcomes.reserve(variants.size());
    for (const Variant& variant : variants) outcomes.push_back(try_out(job_.program, variant, {}));
    return outcomes;
  };
  result::Experiments experiments{
      .trials = trials,
      .top1_ideal = ideal_.top1,
      .chip = try_out(job_.program, {job_.chip.name, job_.chip}, {first}),
      .over_key = request_.over ? std::optional(request_.over->key) : std::nullopt,
      .over = {},
      .effects = worst_first(try_each(effects_)),
      .layers = worst_first(try_each(layers_))};
  for (const Variant& variant : over_) {
    const artifact::Program* own = program_for(variant.chip);
    experiments.over.push_back(try_out(own != nullptr ? *own : job_.program, variant, {}));
  }
  if (without_replicas_) {
    experiments.without_replicas =
        try_out(*without_replicas_, {"without replicas", without_replicas_->chip}, {});
  }
  return experiments;
}

}  // namespace acim::study
