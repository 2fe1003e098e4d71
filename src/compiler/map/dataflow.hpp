#pragma once

#include <memory>
#include <string>
#include <vector>

#include "acim/artifact/program.hpp"
#include "acim/artifact/schedule.hpp"
#include "acim/compiler/quantise.hpp"
#include "compiler/map/lags.hpp"

namespace acim::compiler {

/// A stream that a stage reads, as if one task took all its positions one at a time.
struct Read {
  int tensor = 0;
  Index tokens = 0;  ///< in a sample
  artifact::Lag lag;
};

/// A whole operation on the chip, before it is cut into tasks. Its first `position_loops` loops
/// count positions (pixels, as a rule), and the others yield one position's results.
///
/// An `ace` stage has two of those, the groups and each group's output channels; its weights are
/// its second input; and the last axis of its reduction is the input channels.
struct Stage {
  std::string name;
  int layer = 0;
  artifact::Engine engine = artifact::Engine::simd;
  kernel::Operation operation;
  int position_loops = 0;
  int output = 0;
  std::vector<int> nodes = {};  ///< where it may run; if none are named, on any tile
  std::vector<Read> reads = {};
  config::LayerMapping pins = {};
  // For a `systolic` stage:
  config::ProductConfig product = {};
  bool weights_in_dram = false;

  /// Of a `simd` stage.
  void move_to_host(const config::NocConfig& noc);

  Index positions() const;
  /// Results at each position.
  Index width() const;
  /// Of an `ace` stage.
  Index weights() const;
  /// Whether a few stored values stand for all of them, as in a model that has no trained weights.
  /// Layers that read the same such constant still have weights of their own.
  bool has_uniform_weights() const;
};

/// A program that has its tensors, but stages in place of tasks.
struct Dataflow {
  artifact::Program program;
  std::vector<Stage> stages;                                        ///< in dependency order
  std::shared_ptr<KnownLags> lags = std::make_shared<KnownLags>();  ///< shared with its copies

  int add_stream(std::string name, DType type, Shape shape, Index token_elements);
  /// A new stream like `tensor`.
  int add_twin(int tensor, std::string_view suffix);
  Index token_bytes(int tensor) const;
};

/// Turns the chip's nodes into stages joined by streams, between a load from the host for each
/// input and a store for each output.
Dataflow make_dataflow(const QuantisedGraph& network, const config::Chip& chip);
/// Works out each stage's `reads`, once the stages are as they will stay.
void find_reads(Dataflow& dataflow);

int add_layer(artifact::Program& program, std::string name, std::string_view kind, Index macs = 0);
/// A copy between a stream and the memory of the host or DRAM node. It takes `from`'s history too.
Stage make_transfer(const artifact::Program& program, int layer, int node, int from, int to);
/// A task that takes all of a stage's positions, one a step.
artifact::Task whole_task(const Stage& stage);

/// The streams among an operation's tensors, each once.
std::vector<int> streams_read(const artifact::Program& program, const kernel::Operation& operation);

}  // namespace acim::compiler
