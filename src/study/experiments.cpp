#include "study/experiments.hpp"

#include <algorithm>

#include "acim/analog/effects.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/config/io.hpp"
#include "acim/functional/engine.hpp"
#include "acim/result/statistics.hpp"
#include "study/caveats.hpp"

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

Experimenter::Experimenter(const ExperimentRequest& request, const artifact::Job& job,
                           const Labels* labels, Notes& notes)
    : request_(request), job_(job), labels_(labels) {
  job_.progress = nullptr;
  if (request.over) over_ = each_value(*request.over, job);
  for (const Variant& variant : over_) note_unvalidated(job.program, variant.chip, notes);
  if (request.budget) {
    effects_ = each_effect_alone(job.chip, analog_layers(job.program));
    layers_ = each_layer_alone(job.chip, analog_layers(job.program));
    const std::string built_in = built_in_effects(job.chip, analog_layers(job.program));
    if (!built_in.empty()) notes.add(fmt::format("every row of the budget includes {}", built_in));
    if (job.chip.analog.wires.resistive()) {
      notes.add("layers share their arrays' wires, so the budget by layer leaves the wires out");
    }
  }
  Scorer scorer(labels, nullptr);
  run_on(job.chip, {job.instance.seed, true}, [&](Index sample, const Tensor& output) {
    scorer.add(sample, output);
    ideal_outputs_.add(output);
  });
  ideal_ = scorer.score();
  require(ideal_outputs_.spread() > 0,
          "the ideal chip's outputs are all the same, so an error has no scale; use more samples");
}

void Experimenter::run_on(const config::Chip& chip, analog::Instance instance,
                          const Watcher& watch) const {
  const auto store = [&](Index sample, const std::vector<Tensor>& outputs) {
    watch(sample, outputs.front());
  };
  functional::run({job_.program, chip, instance, job_.samples, job_.load, store, nullptr});
}

result::Experiments Experimenter::run(const Score& first) const {
  const Index trials = request_.trials.value_or(1);
  const Index chips = 1 + std::ssize(over_) + std::ssize(effects_) + std::ssize(layers_);
  Progress progress("samples in experiments", (chips * trials - 1) * job_.samples);
  Index finished = 0;
  const auto try_out = [&](const Variant& variant, std::vector<Score> scores) {
    while (std::ssize(scores) < trials) {
      Scorer scorer(labels_, &ideal_outputs_);
      run_on(variant.chip, {job_.instance.seed + scores.size(), false},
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
    for (const Variant& variant : variants) outcomes.push_back(try_out(variant, {}));
    return outcomes;
  };
  return {.trials = trials,
          .top1_ideal = ideal_.top1,
          .chip = try_out({job_.chip.name, job_.chip}, {first}),
          .over_key = request_.over ? std::optional(request_.over->key) : std::nullopt,
          .over = try_each(over_),
          .effects = worst_first(try_each(effects_)),
          .layers = worst_first(try_each(layers_))};
}

}  // namespace acim::study
