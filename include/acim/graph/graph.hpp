#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "acim/kernel/operation.hpp"

namespace acim::graph {

/// A network for one sample, which is one call of the model; a dynamic batch becomes 1.
///
/// Tensors between spatial operators are channels-last, so a node yields whole pixels in raster
/// order. A `matmul` with a constant factor has it as inputs[1]; its loops are the positions, then
/// the groups if any, then the output channels; and a convolution's reduction is the kernel's
/// spatial axes, then the input channels.
struct Graph {
  std::vector<kernel::Declaration> tensors;
  std::vector<kernel::Node> nodes;  ///< in dependency order, uniquely named after the model's
  /// Tensors with the model's own names, types, shapes and layouts.
  std::vector<int> inputs;
  std::vector<int> outputs;
  Index batch = 1;  ///< the inferences in a sample
};

struct ImportOptions {
  /// Sizes for the inputs' dynamic dimensions, by the model's names for them. One with no name is
  /// called "INPUT:AXIS". Only a first axis may go without a size, and is then 1.
  std::map<std::string, Index> dimensions;
  /// Inputs that become constants, and so leave Graph::inputs.
  std::map<std::string, Tensor> fixed_inputs;
};

/// Folds constants and lowers every operator. Throws InputError with all unknown operators at once.
Graph import_onnx(const std::filesystem::path& model, const ImportOptions& options = {});

/// Multiply-accumulates of the graph's `matmul` nodes for one sample.
Index count_macs(const Graph& graph);

/// Runs a graph as written, with no chip: the float reference on an imported graph, the integer
/// reference on a quantised one. Safe to share among threads.
class Reference {
 public:
  explicit Reference(const Graph& graph);

  /// One sample's outputs.
  std::vector<Tensor> run(std::vector<Tensor> inputs) const;
  /// The same, but leaves every tensor in `values`, by position; reuse it from call to call.
  void trace(std::vector<Tensor> inputs, std::vector<Tensor>& values) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace acim::graph
