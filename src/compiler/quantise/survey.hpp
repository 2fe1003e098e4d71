#pragma once

#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <utility>

#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {

/// Runs a float graph on the calibration samples, as far as the tensors that are watched.
class Survey {
 public:
  Survey(const graph::Graph& graph, std::vector<int> watched, const CalibrationSet& calibration)
      : watched_(std::move(watched)), calibration_(calibration), reference_(needed_part(graph)) {}

  /// Spares later runs the first samples, by keeping as many of their tensors as `bytes` hold.
  void keep_samples(const graph::Graph& graph, Index bytes) {
    Index each = 1;
    for (const kernel::Node& node : graph.nodes) {
      const kernel::Declaration& result = graph.tensors[node.output];
      each += element_count(result.shape) * size_of(result.type);
    }
    kept_.resize(std::min(calibration_.samples, bytes / each));
  }

  /// Adds up what observe(i, values, summary) sees of each watched tensor, in an order that does
  /// not depend on the threads.
  template <class Summary, class Observe>
  std::vector<Summary> run(Observe&& observe) {
    using Summaries = std::vector<Summary>;
    const auto look = [&](const tbb::blocked_range<Index>& samples, Summaries seen) {
      for (Index sample = samples.begin(); sample < samples.end(); ++sample) {
        const std::vector<Tensor>& values = values_of(sample);
        for (std::size_t i = 0; i < watched_.size(); ++i) {
          observe(i, values[watched_[i]].values<float>(), seen[i]);
        }
      }
      return seen;
    };
    const auto join = [](Summaries total, const Summaries& more) {
      for (std::size_t i = 0; i < total.size(); ++i) total[i].add(more[i]);
      return total;
    };
    return tbb::parallel_deterministic_reduce(tbb::blocked_range<Index>(0, calibration_.samples),
                                              Summaries(watched_.size()), look, join);
  }

 private:
  const std::vector<Tensor>& values_of(Index sample) {
    const bool is_kept = sample < std::ssize(kept_);
    std::vector<Tensor>& values = is_kept ? kept_[sample] : values_.local();
    if (!is_kept || values.empty()) reference_.trace(calibration_.load(sample), values);
    return values;
  }

  graph::Graph needed_part(graph::Graph graph) const {
    while (!graph.nodes.empty() && std::ranges::count(watched_, graph.nodes.back().output) == 0) {
      graph.nodes.pop_back();
    }
    return graph;
  }

  std::vector<int> watched_;
  const CalibrationSet& calibration_;
  graph::Reference reference_;
  tbb::enumerable_thread_specific<std::vector<Tensor>> values_;
  std::vector<std::vector<Tensor>> kept_;
};

}  // namespace acim::compiler::quantiser
