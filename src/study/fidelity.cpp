#include "study/fidelity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "acim/artifact/geometry.hpp"
#include "acim/functional/engine.hpp"
#include "study/threads.hpp"

namespace acim::study {
namespace {

constexpr Index kUnlabelledSamples = 64;
constexpr double kNotableShare = 0.01;

/// The real outputs, if there are any: the distance between two class numbers says little.
template <class Network>
std::vector<std::size_t> outputs_to_compare(const Network& model) {
  std::vector<std::size_t> all(model.outputs.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::size_t> real;
  std::ranges::copy_if(all, std::back_inserter(real), [&](std::size_t output) {
    return model.tensors[model.outputs[output]].type == DType::f32;
  });
  return real.empty() ? all : real;
}

Index samples_to_compare(Index most, const Labels* labels) {
  return labels != nullptr ? most : std::min(most, kUnlabelledSamples);
}

std::optional<double> if_finite(std::optional<double> value) {
  return value && std::isfinite(*value) ? value : std::nullopt;
}

/// Beyond an end of the levels by more than any calibration means to clip: half the span of 256,
/// or several times that of a few.
bool is_far_outside(std::int32_t level, int top) {
  const int margin = std::min(128, 4 * top);
  return level < -margin || level > top + margin;
}

/// Adds a conversion to `graph`. If it quantises, its unclipped levels become an output, which has
/// the name of the input that they come from.
void add_conversion(graph::Graph& graph, kernel::Node node, std::vector<std::string>& origins) {
  graph.nodes.push_back(node);
  for (const int tensor : artifact::tensors_read(node.operation)) {
    if (!origins[tensor].empty()) origins[node.output] = origins[tensor];
  }
  const kernel::Declaration stored = graph.tensors[node.output];
  if (!stored.quantisation) return;
  kernel::Expression& lines = node.operation.expression;
  if (!lines.empty() && lines.back().function == kernel::Function::min) lines.pop_back();
  if (lines.empty() || lines.back().function != kernel::Function::round) return;
  graph.tensors.push_back(
      {origins[node.output], DType::i32, stored.shape, nullptr, stored.quantisation});
  node.output = static_cast<int>(graph.tensors.size()) - 1;
  graph.outputs.push_back(node.output);
  graph.nodes.push_back(std::move(node));
}

}  // namespace

ReferenceOutputs::ReferenceOutputs(const graph::Graph& model, const Dataset& inputs,
                                   Index most_samples, const Labels* labels)
    : samples(samples_to_compare(most_samples, labels)),
      compared(outputs_to_compare(model)),
      baselines(compared.size()) {
  Scorer scorer(labels, nullptr);
  run_reference(model, inputs, samples, [&](Index sample, const std::vector<Tensor>& outputs) {
    scorer.add(sample, outputs.front());
    keep(outputs);
  });
  score = scorer.score();
}

ReferenceOutputs::ReferenceOutputs(artifact::Job job, const Labels* labels)
    : samples(samples_to_compare(job.samples, labels)),
      compared(outputs_to_compare(job.program)),
      baselines(compared.size()) {
  Scorer scorer(labels, nullptr);
  const auto pass_on = job.store;
  job.instance.ideal = true;
  job.samples = samples;
  job.store = [&](Index sample, const std::vector<Tensor>& outputs) {
    scorer.add(sample, outputs.front());
    keep(outputs);
    if (pass_on) pass_on(sample, outputs);
  };
  functional::run(job);
  score = scorer.score();
}

void ReferenceOutputs::keep(const std::vector<Tensor>& outputs) {
  for (std::size_t i = 0; i < compared.size(); ++i) baselines[i].add(outputs[compared[i]]);
}

void Comparison::add(Index sample, const std::vector<Tensor>& outputs) {
  if (sample >= wanted_.samples) return;
  for (std::size_t i = 0; i < squares_.size(); ++i) {
    squares_[i] += wanted_.baselines[i].squared_distance(sample, outputs[wanted_.compared[i]]);
  }
}

std::optional<double> Comparison::error() const {
  std::optional<double> worst;
  for (std::size_t i = 0; i < squares_.size(); ++i) {
    if (!std::isfinite(squares_[i])) return squares_[i];
    const double spread = wanted_.baselines[i].spread();
    if (spread != 0) worst = std::max(worst.value_or(0), std::sqrt(squares_[i] / spread));
  }
  return worst;
}

void Comparison::report(result::Summary& summary, Notes& notes) const {
  summary.top1_float = wanted_.score.top1;
  summary.perplexity_float = wanted_.score.perplexity;
  const std::optional<double> worst = error();
  if (worst && !std::isfinite(*worst)) {
    notes.add("an output is NaN or infinite where the float model's is finite");
    return;
  }
  summary.float_error = worst;
  if (worst) {
    summary.float_error_samples = wanted_.samples;
  } else {
    notes.add("the float model's outputs do not vary, so no error is given as a share of them");
  }
}

LossSplit::LossSplit(artifact::Job job, const Labels* labels,
                     const ReferenceOutputs* float_outputs) {
  std::optional<Comparison> rounding;
  if (float_outputs != nullptr) rounding.emplace(*float_outputs);
  job.store = [&](Index sample, const std::vector<Tensor>& outputs) {
    if (rounding) rounding->add(sample, outputs);
  };
  ideal_ = std::make_unique<ReferenceOutputs>(std::move(job), labels);
  analog_ = std::make_unique<Comparison>(*ideal_);
  if (rounding) quantisation_error_ = rounding->error();
}

void LossSplit::report(result::Summary& summary) const {
  summary.top1_quantised = ideal_->score.top1;
  summary.perplexity_quantised = ideal_->score.perplexity;
  summary.quantisation_error = if_finite(quantisation_error_);
  summary.analog_error = if_finite(analog_->error());
}

void note_clipped_inputs(const std::vector<kernel::Declaration>& tensors,
                         const std::vector<int>& inputs, std::span<const kernel::Node> conversions,
                         const Dataset& data, Index samples, Notes& notes) {
  graph::Graph graph{tensors, {}, inputs, {}};
  std::vector<std::string> origins(tensors.size());
  for (const int input : inputs) origins[input] = tensors[input].name;
  for (const kernel::Node& node : conversions) add_conversion(graph, node, origins);
  if (graph.outputs.empty()) return;
  std::vector<Index> outside(graph.outputs.size());
  run_reference(graph, data, samples, [&](Index /*sample*/, const std::vector<Tensor>& levels) {
    for (std::size_t i = 0; i < levels.size(); ++i) {
      const int top = graph.tensors[graph.outputs[i]].quantisation.value().top;
      outside[i] +=
          std::ranges::count_if(levels[i].values<std::int32_t>(),
                                [&](std::int32_t level) { return is_far_outside(level, top); });
    }
  });
  for (std::size_t i = 0; i < outside.size(); ++i) {
    const kernel::Declaration& levels = graph.tensors[graph.outputs[i]];
    const double share = static_cast<double>(outside[i]) /
                         static_cast<double>(samples * element_count(levels.shape));
    if (share < kNotableShare) continue;
    notes.add(fmt::format(
        "{:.0f}% of the values of the input '{}' lie far outside the calibrated range, and are "
        "clipped; prepare the inputs and the calibration samples in the same way",
        100 * share, levels.name));
  }
}

}  // namespace acim::study
