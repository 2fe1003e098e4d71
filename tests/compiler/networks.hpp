#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "acim/compiler/quantise.hpp"

namespace acim::test {

struct Convolution {
  Index channels = 8;
  Index kernel = 3;
  Index stride = 1;
  Index pad = 1;
  Index dilation = 1;
  Index groups = 1;
  std::optional<int> plus = {};     ///< a tensor to add to the results
  std::optional<int> weights = {};  ///< those of an earlier layer, in place of new ones
};

/// Builds quantised graphs directly, with seeded weights. Images are [height, width, channels].
class Network {
 public:
  explicit Network(std::uint64_t seed = 1) : state_(seed << 32) {}

  const Shape& shape(int tensor) const { return graph_.tensors[tensor].shape; }
  int weights_of_last_layer() const { return graph_.nodes.back().operation.inputs[1].tensor; }

  int input(const Shape& shape) {
    graph_.inputs.push_back(declare(DType::u8, shape));
    return graph_.inputs.back();
  }

  int convolve(int image, const Convolution& layer) {
    const Index depth = shape(image)[2] / layer.groups;
    const Index each = layer.channels / layer.groups;
    const Index terms = layer.kernel * layer.kernel * depth;
    kernel::Operation product = slide(image, layer, {layer.groups, each}, {depth, 0}, depth);
    product.kernel = kernel::Kernel::matmul;
    product.inputs[0].fill = product.inputs[0].zero_point = kZeroPoint;
    const int weights =
        layer.weights ? *layer.weights : constant(DType::i8, {terms, layer.channels}, -127, 127);
    const Index tap = depth * layer.channels;
    product.inputs.push_back(
        view(weights, {0, 0, each, 1, layer.kernel * tap, tap, layer.channels}));
    // Scales that keep the results spread over the codes, so that a misplaced weight shows.
    const auto scale = static_cast<Index>(700 / std::sqrt(static_cast<double>(terms)));
    product.operands = {
        view(constant(DType::i32, {layer.channels}, -999, 999), {0, 0, each, 1}),
        view(constant(DType::i32, {layer.channels}, scale, 2 * scale), {0, 0, each, 1})};
    product.expression = lines({"add(acc, $0)", "rescale(%0, $1, 16)", "add(%1, 120)"});
    if (layer.plus) {
      product.operands.push_back(view(*layer.plus, dense_strides(product.loops)));
      product.operands.back().zero_point = kZeroPoint;
      product.expression.push_back(kernel::parse_line("add(%2, $2)"));
    }
    return node("conv", product, {product.loops[0], product.loops[1], layer.channels});
  }

  int dense(int image, Index outputs) { return convolve(image, {outputs, 1, 1, 0}); }

  int max_pool(int image, Index size, Index stride) {
    kernel::Operation pool = slide(image, {0, size, stride, size / 2}, {shape(image)[2]}, {1}, 1);
    pool.kernel = kernel::Kernel::reduce;
    pool.reducer = kernel::Reducer::max;
    return node("pool", pool, pool.loops);
  }

  int mean(int image) {
    const Shape in = shape(image);
    kernel::Operation sum = nest(kernel::Kernel::reduce, {in[2]}, {view(image, {1, in[2]})});
    sum.reduction = {in[0] * in[1]};
    sum.expression = {kernel::parse_line("div(acc, " + std::to_string(in[0] * in[1]) + ")")};
    return node("mean", sum, {1, 1, in[2]});
  }

  /// `b` has the shape of `a`, or is one pixel.
  int add(int a, int b) {
    const Shape strides = dense_strides(shape(a));
    kernel::Operation sum = nest(kernel::Kernel::map, shape(a), {});
    sum.operands = {view(a, strides), view(b, shape(a) == shape(b) ? strides : Shape{0, 0, 1})};
    sum.expression = lines({"add($0, $1)", "sub(%0, 120)"});
    return node("add", sum, sum.loops);
  }

  int concatenate(int a, int b) {
    kernel::Operation copy = nest(kernel::Kernel::copy, shape(a), {});
    copy.loops[2] = 0;
    for (const int part : {a, b}) {
      kernel::Operand& input = copy.inputs.emplace_back(view(part, dense_strides(shape(part))));
      input.address.offset = -copy.loops[2];
      input.guards = {{{-copy.loops[2], {0, 0, 1}}, shape(part)[2]}};
      copy.loops[2] += shape(part)[2];
    }
    return node("concat", copy, copy.loops);
  }

  /// Swaps the rows and the columns, which needs almost the whole image for the first row.
  int transpose(int image) {
    const Shape in = shape(image);
    const Shape out{in[1], in[0], in[2]};
    return node("transpose",
                nest(kernel::Kernel::copy, out, {view(image, {in[2], in[1] * in[2], 1})}), out);
  }

  int flatten(int image) {
    const Index elements = element_count(shape(image));
    return node("flatten", nest(kernel::Kernel::copy, {elements}, {view(image, {1})}),
                {1, 1, elements});
  }

  /// Each pixel's product with each pixel of the first row: two views of one stream.
  int correlate(int image) {
    const Shape in = shape(image);
    kernel::Operation product =
        nest(kernel::Kernel::matmul, {in[0], in[1], in[1]},
             {view(image, {in[1] * in[2], in[2], 0, 1}), view(image, {0, 0, in[2], 1})});
    product.reduction = {in[2]};
    product.inputs[0].zero_point = product.inputs[1].zero_point = kZeroPoint;
    product.expression = lines({"rescale(acc, 1, 8)", "add(%0, 120)"});
    return node("correlate", product, product.loops);
  }

  /// Turns each pixel's first channel into a row of a table.
  int embed(int image, Index channels) {
    const Shape in = shape(image);
    kernel::Operation pick = nest(kernel::Kernel::map, {in[0], in[1]}, {});
    pick.operands = {view(image, {in[1] * in[2], in[2]})};
    const int indices = node("index", pick, {in[0], in[1], 1}, DType::i32);
    kernel::Operation lookup = nest(kernel::Kernel::gather, {in[0], in[1], channels},
                                    {view(constant(DType::u8, {256, channels}, 0, 255), {0, 0, 1}),
                                     view(indices, {in[1], 1, 0})});
    lookup.lookup = {channels, 256};
    return node("embed", lookup, lookup.loops);
  }

  compiler::QuantisedGraph finish(std::vector<int> outputs) {
    graph_.outputs = std::move(outputs);
    return {graph_, {0, std::ssize(graph_.nodes)}, true};
  }

 private:
  static constexpr int kZeroPoint = 120;

  static kernel::Operand view(int tensor, Shape strides) {
    kernel::Operand operand;
    operand.tensor = tensor;
    operand.address.strides = std::move(strides);
    return operand;
  }

  static kernel::Operation nest(kernel::Kernel kernel, Shape loops,
                                std::vector<kernel::Operand> inputs) {
    kernel::Operation operation;
    operation.kernel = kernel;
    operation.loops = std::move(loops);
    operation.inputs = std::move(inputs);
    return operation;
  }

  static kernel::Expression lines(std::initializer_list<const char*> texts) {
    kernel::Expression expression;
    for (const char* text : texts) expression.push_back(kernel::parse_line(text));
    return expression;
  }

  /// A window over an image, with `inner` loops after the two over its positions.
  kernel::Operation slide(int image, const Convolution& layer, const Shape& inner,
                          const Shape& inner_strides, Index depth) const {
    const Shape in = shape(image);
    const auto positions = [&](Index extent) {
      return (extent + 2 * layer.pad - layer.dilation * (layer.kernel - 1) - 1) / layer.stride + 1;
    };
    const auto affine = [&](Index down, Index across, const Shape& middle, Index channel) {
      kernel::Affine index{-layer.pad * (down + across),
                           {layer.stride * down, layer.stride * across}};
      index.strides.insert(index.strides.end(), middle.begin(), middle.end());
      index.strides.insert(index.strides.end(),
                           {layer.dilation * down, layer.dilation * across, channel});
      return index;
    };
    kernel::Operation operation = nest({}, {positions(in[0]), positions(in[1])}, {view(image, {})});
    operation.loops.insert(operation.loops.end(), inner.begin(), inner.end());
    operation.reduction = {layer.kernel, layer.kernel, depth};
    operation.inputs[0].address = affine(in[1] * in[2], in[2], inner_strides, 1);
    if (layer.pad > 0) {
      const Shape still(inner.size());
      operation.inputs[0].guards = {{affine(1, 0, still, 0), in[0]},
                                    {affine(0, 1, still, 0), in[1]}};
    }
    return operation;
  }

  int declare(DType type, const Shape& shape) {
    graph_.tensors.push_back(
        {"t" + std::to_string(graph_.tensors.size()), type, shape, nullptr, {}});
    return static_cast<int>(graph_.tensors.size()) - 1;
  }

  int constant(DType type, const Shape& shape, Index least, Index most) {
    auto values = std::make_shared<Tensor>(type, shape);
    with_type(type, [&](auto zero) {
      using Element = decltype(zero);
      auto* element = values->values<Element>().data();
      for (Index left = values->size(); left > 0; --left) {
        state_ = state_ * 6364136223846793005 + 1442695040888963407;
        *element++ =
            static_cast<Element>(least + static_cast<Index>(state_ >> 33) % (most - least + 1));
      }
    });
    const int tensor = declare(type, shape);
    graph_.tensors[tensor].constant = std::move(values);
    return tensor;
  }

  /// Nodes are named after their kind and their position: "conv0", "pool1".
  int node(const std::string& kind, const kernel::Operation& operation, const Shape& shape,
           DType type = DType::u8) {
    const int output = declare(type, shape);
    graph_.nodes.push_back({kind + std::to_string(graph_.nodes.size()), operation, output});
    return output;
  }

  graph::Graph graph_;
  std::uint64_t state_;
};

}  // namespace acim::test
