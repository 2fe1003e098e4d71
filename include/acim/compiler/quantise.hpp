#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "acim/config/chip.hpp"
#include "acim/graph/graph.hpp"

namespace acim::compiler {

/// Samples that show the ranges of a network's tensors.
struct CalibrationSet {
  Index samples = 0;
  std::function<std::vector<Tensor>(Index sample)> load;  ///< called from several threads
};

/// The largest block of a layer's weights in an array.
struct BlockShape {
  Index rows = 0;
  Index columns = 0;

  bool operator==(const BlockShape&) const = default;
};

/// What is fixed of a product with weights, over the chip's settings for that layer.
struct ProductPins {
  std::optional<int> rows;  ///< these four as in config::LayerMapping
  std::optional<int> columns;
  std::optional<int> pixels;
  std::optional<int> replicas;
  std::optional<BlockShape> block;
  std::optional<config::Store> weights;  ///< of a layer on digital tiles
};

/// A network as the chip computes it. graph::Reference on it is the integer reference.
///
/// Nodes before `on_chip` turn the model's inputs into the chip's types and layouts, and those
/// after it turn the chip's outputs back; the host runs both. On the chip, stored tensors are
/// uint8, or int32 or float32 inside a fused chain. A `matmul` with constant weights has a uint8
/// inputs[0], and an int8 inputs[1] with no zero point and no guard. On arrays, both hold only the
/// levels of the layer's `input.bits` and `weights.bits`.
///
/// On a digital tile, both inputs may be of a narrow float type instead. In int4 the weights lie in
/// [-8, 7], the reduction ends in blocks and their terms, and inputs[2] has the blocks' scales.
struct QuantisedGraph {
  graph::Graph graph;
  Range on_chip;  ///< positions in graph.nodes
  bool calibrated = false;
  /// What computes each `matmul`, by the node's name. The mapper decides for those not listed.
  std::map<std::string, config::Unit> units{};
  std::map<std::string, ProductPins> pins{};  ///< likewise
};

/// With no samples, the scales that the model does not bring itself are placeholders: the nodes
/// are the same, so timing is right, but the values mean nothing.
QuantisedGraph quantise(const graph::Graph& model, const config::Chip& chip,
                        const CalibrationSet& calibration);

}  // namespace acim::compiler
