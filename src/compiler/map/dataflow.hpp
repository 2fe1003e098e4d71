#pragma once

#include <memory>
#include <string>
#include <vector>

#include "acim/artifact/program.hpp"
#include "acim/compiler/quantise.hpp"
#include "compiler/map/lags.hpp"

namespace acim::compiler {

constexpr double real(Index count) { return static_cast<double>(count); }
constexpr double ratio(Index part, Index whole) { return real(part) / real(whole); }

/// A stream that a stage reads.
struct Read {
  int tensor = 0;
  int writer = 0;     ///< a stage
  Index tokens = 0;   ///< in a sample
  Index history = 0;  ///< tokens of earlier samples
  Index token_elements = 1;
  Index element_bytes = 1;
  bool in_dram = false;
  std::shared_ptr<const Lags> lags;

  Index token_bytes() const { return token_elements * element_bytes; }
  Index bytes() const { return tokens * token_bytes(); }
};

struct KnownOptions;
struct Option;

/// Which blocks may lie in one array.
enum class Sharing { any, within_task, none };

/// A whole operation on the chip, before it is tiled. Its first `position_loops` loops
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
  config::ProductConfig product = {};    ///< of a `systolic` stage
  std::optional<BlockShape> block = {};  ///< of an `ace` stage, if it is pinned
  int phase = 0;
  bool is_relay = false;    ///< it is there to hold a stream for a late reader
  Index readers = 0;        ///< the stages that read its output
  bool feeds_edge = false;  ///< one of them is on the host or the DRAM node
  /// The first stage that fires the same cells, if it is another. This one is tiled as that is.
  std::optional<int> leader = {};
  Index members = 1;  ///< of a leader: itself, and those that follow it
  std::shared_ptr<const std::vector<Option>> options = {};  ///< which like stages share

  /// Of a `simd` stage.
  void move_to_host(const config::NocConfig& noc);

  bool is_on(int node) const { return nodes.size() == 1 && nodes.front() == node; }
  /// Whether it runs on the host or the DRAM node.
  bool is_at_edge(const config::Chip& chip) const {
    return !nodes.empty() && nodes.front() >= chip.tiles();
  }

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
  std::shared_ptr<KnownOptions> options{};                          ///< the same
  int partial_sums = 0;  ///< stands for any stream of them, while tilings are only costed
  Sharing sharing = Sharing::any;
  bool has_history = false;
  bool is_short_of_cells = false;  ///< the weights fill most of the arrays
  Index batch = 1;                 ///< the samples in a phase's turn

  const config::Chip& chip() const { return program.chip; }
  int phases() const { return stages.back().phase + 1; }

  int add_stream(std::string name, DType type, Shape shape, Index token_elements);
  /// A new stream like `tensor`.
  int add_twin(int tensor, std::string_view suffix);
};

/// Turns the chip's nodes into stages joined by streams, between a load from the host for each
/// input and a store for each output.
Dataflow make_dataflow(const QuantisedGraph& network, const config::Chip& chip);
/// Works out each stage's `reads`, once the stages are as they will stay.
void find_reads(Dataflow& dataflow);

/// The weights that the arrays must hold, if each is held once.
Index count_array_weights(const Dataflow& dataflow);
Index array_capacity(const config::Chip& chip);
config::AnalogConfig analog_of(const artifact::Program& program, const Stage& stage);

int add_layer(artifact::Program& program, std::string name, std::string_view kind, Index macs = 0);
/// It has no values yet.
int add_constant(artifact::Program& program, std::string name, DType type, Shape shape);
/// A copy between a stream and the memory of the host or DRAM node. It takes `from`'s history too.
Stage make_transfer(const artifact::Program& program, int layer, int node, int from, int to);
/// A task that takes all of a stage's positions, one a step.
artifact::Task whole_task(const Stage& stage);

/// The streams among an operation's tensors, each once.
std::vector<int> streams_read(const artifact::Program& program, const kernel::Operation& operation);

}  // namespace acim::compiler
