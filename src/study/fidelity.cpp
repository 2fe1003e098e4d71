#include "study/fidelity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "acim/artifact/geometry.hpp"
#include "study/threads.hpp"

namespace acim::study {
namespace {

constexpr Index kUnlabelledSamples = 64;
constexpr double kNotableShare = 0.01;

/// The real outputs, if there are any: the distance between two class numbers says little.
std::vector<std::size_t> outputs_to_compare(const graph::Graph& model) {
  std::vector<std::size_t> all(model.outputs.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::size_t> real;
  std::ranges::copy_if(all, std::back_inserter(real), [&](std::size_t output) {
    return model.tensors[model.outputs[output]].type == DType::f32;
  });
  return real.empty() ? all : real;
}

/// Beyond an end of the 256 levels by over half their span, which no calibration means to clip.
bool is_far_outside(std::int32_t level) { return level < -128 || level > 255 + 128; }

/// Adds a conversion to `graph`. If it quantises, its unclipped levels become an output, which has
/// the name of the input that they come from.
void add_conversion(graph::Graph& graph, kernel::Node node, std::vector<std::string>& origins) {
  graph.nodes.push_back(node);
  for (const int tensor : artifact::tensors_read(node.operation)) {
    if (!origins[tensor].empty()) origins[node.output] = origins[tensor];
  }
  const kernel::Declaration stored = graph.tensors[node.output];
  const kernel::Expression& lines = node.operation.expression;
  if (!stored.quantisation || lines.empty() || lines.back().function != kernel::Function::round)
    return;
  graph.tensors.push_back({origins[node.output], DType::i32, stored.shape, nullptr, {}});
  node.output = static_cast<int>(graph.tensors.size()) - 1;
  graph.outputs.push_back(node.output);
  graph.nodes.push_back(std::move(node));
}

}  // namespace

FloatOutputs::FloatOutputs(const graph::Graph& model, const Dataset& inputs, Index most_samples,
                           const Labels* labels)
    : samples(labels != nullptr ? most_samples : std::min(most_samples, kUnlabelledSamples)),
      compared(outputs_to_compare(model)),
      baselines(compared.size()) {
  Scorer scorer(labels, nullptr);
  run_reference(model, inputs, samples, [&](Index sample, const std::vector<Tensor>& outputs) {
    scorer.add(sample, outputs.front());
    for (std::size_t i = 0; i < compared.size(); ++i) baselines[i].add(outputs[compared[i]]);
  });
  score = scorer.score();
}

void FloatComparison::add(Index sample, const std::vector<Tensor>& outputs) {
  if (sample >= wanted_.samples) return;
  for (std::size_t i = 0; i < squares_.size(); ++i) {
    squares_[i] += wanted_.baselines[i].squared_distance(sample, outputs[wanted_.compared[i]]);
  }
}

std::optional<double> FloatComparison::error() const {
  std::optional<double> worst;
  for (std::size_t i = 0; i < squares_.size(); ++i) {
    if (!std::isfinite(squares_[i])) return squares_[i];
    const double spread = wanted_.baselines[i].spread();
    if (spread != 0) worst = std::max(worst.value_or(0), std::sqrt(squares_[i] / spread));
  }
  return worst;
}

void FloatComparison::report(result::Summary& summary, Notes& notes) const {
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
      outside[i] += std::ranges::count_if(levels[i].values<std::int32_t>(), is_far_outside);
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
