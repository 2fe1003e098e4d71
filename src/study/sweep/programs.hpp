#pragma once

#include <memory>
#include <string>
#include <vector>

#include "study/fidelity.hpp"
#include "study/sweep/kept.hpp"
#include "study/sweep/space.hpp"
#include "study/workload.hpp"

namespace acim::study::sweep {

struct Compiled {
  std::shared_ptr<const artifact::Program> program;
  std::vector<std::string> notes;
  std::shared_ptr<const FloatOutputs> float_outputs;  ///< of a model that has inputs
  std::string refusal;                                ///< if there is no program
};

/// Compiles points, and keeps the latest model and quantised network for the mappings that follow.
class Programs {
 public:
  Programs(const Space& space, bool with_accuracy) : space_(space), with_accuracy_(with_accuracy) {}

  /// For the point's settings up to `last`. Bad input becomes a refusal.
  Compiled compile(Index point, Role last);

 private:
  struct Model {
    std::shared_ptr<const graph::Graph> graph;
    std::vector<std::string> notes;
  };
  struct Network {
    compiler::QuantisedGraph quantised;
    std::vector<std::string> notes;
  };

  Compiled build(Index point, RunRequest request);
  /// Adds to `notes` what the quantiser had to say, now or when it made the network.
  const compiler::QuantisedGraph& quantise(Index point, Workload& workload, Notes& notes);

  const Space& space_;
  bool with_accuracy_;
  Kept<Model> model_;
  Kept<Network> network_;
  Kept<std::shared_ptr<const FloatOutputs>> float_outputs_;
};

}  // namespace acim::study::sweep
