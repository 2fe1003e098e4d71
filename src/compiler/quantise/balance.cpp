#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "compiler/quantise/linear.hpp"
#include "compiler/quantise/outliers.hpp"
#include "compiler/quantise/rewrite.hpp"
#include "compiler/quantise/survey.hpp"

/// Which tensors are balanced, and the lines that this adds, follow from the graph alone. Samples
/// decide only the constants, so they do not change the timing.
namespace acim::compiler::quantiser {
namespace {

using kernel::Affine;
using kernel::Function;
using kernel::Kernel;
using kernel::Node;
using kernel::Operand;
using kernel::Operation;
using kernel::Value;

/// Disjoint sets of channels.
class Ties {
 public:
  explicit Ties(Index count) : leaders_(count) { std::iota(leaders_.begin(), leaders_.end(), 0); }

  Index leader(Index member) {
    while (leaders_[member] != member) member = leaders_[member] = leaders_[leaders_[member]];
    return member;
  }
  void tie(Index a, Index b) { leaders_[leader(a)] = leader(b); }

  /// Ties the channels that two reads are at, at each position of the loops.
  void tie(const Affine& a, const Affine& b, Shape loops) {
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      if (a.strides[loop] == 0 && b.strides[loop] == 0) loops[loop] = 1;
    }
    std::vector<Index> firsts;
    for_each_position(loops, a, [&](Index channel) { firsts.push_back(channel); });
    auto first = firsts.begin();
    for_each_position(loops, b, [&](Index channel) { tie(*first++, channel); });
  }

 private:
  std::vector<Index> leaders_;
};

/// A factor of attention, which comes from a projection, perhaps through a rotary embedding.
struct Factor {
  int tensor = 0;
  Index width = 0;
  Affine channel;  ///< that the product reads
  Node* projection = nullptr;
  const Node* rotation = nullptr;
};

/// Whether each output's weights lie on a grid of under 8 bits, which the layer can hold.
bool has_narrow_grid(const Tensor& matrix, Index width, analog::WeightPrecision precision) {
  precision.bits = std::min(precision.bits, 7);
  for (Index first = 0; first < matrix.size(); first += width) {
    if (!precision.exact_step(matrix.values<float>().subspan(first, width))) return false;
  }
  return true;
}

class Balancer {
 public:
  Balancer(QuantisedGraph& network, const Formats& formats, const StoragePlan& storage)
      : network_(network),
        graph_(network.graph),
        formats_(formats),
        storage_(storage),
        wiring_(network),
        members_(storage.groups.size()) {
    for (const std::optional<int>& group : storage.groups) {
      if (group) ++members_[*group];
    }
  }

  /// Returns the tensors that it balanced.
  std::set<int> run(const CalibrationSet& calibration) {
    for (Node& node : chip_nodes(network_)) {
      plan_against_weights(node);
      if (multiplies_activations(graph_, node.operation)) plan_attention(node.operation);
    }
    seen_.resize(watched_.size());
    if (!watched_.empty() && calibration.samples > 0) {
      seen_ = Survey(graph_, watched_, calibration)
                  .run<ChannelStatistics>([&](std::size_t i, auto values, ChannelStatistics& seen) {
                    seen.observe(values, widths_[i]);
                  });
    }
    for (const std::function<void()>& change : changes_) change();
    return {watched_.begin(), watched_.end()};
  }

 private:
  /// Whether a tensor has 8 bits, and a scale that calibration will choose for it alone.
  bool has_own_scale(int tensor) const {
    const std::optional<int> group = storage_.groups[tensor];
    return group && members_[*group] == 1 && is_scaled(storage_.types[tensor]) &&
           !graph_.tensors[tensor].quantisation && wiring_.makers[tensor];
  }

  /// The inputs of a layer whose weights are trained, not one value for all; else 0.
  Index inputs_of(const Operation& layer) const {
    const Index width = inputs_of_layer(graph_, layer);
    return width > 0 && varying_extents(layer.inputs[1], all_loops(layer)).back() == width ? width
                                                                                           : 0;
  }

  std::size_t watch(int tensor, Index width) {
    watched_.push_back(tensor);
    widths_.push_back(width);
    return watched_.size() - 1;
  }

  /// Makes a number for each channel an operand of the operation.
  Value by_channel(Operation& operation, Affine channel, const std::vector<double>& values) {
    const Spread all{{std::ssize(values)}, values};
    channel.strides.resize(operation.loops.size());
    return append_operand(operation,
                          {add_spread(graph_, "balance", all, DType::f32).tensor, channel, {}});
  }

  static std::optional<Affine> channel_made(const Node& node, Index width) {
    const Shape& loops = node.operation.loops;
    return channel_of(dense_view(node.output, loops), loops, width);
  }

  void adjust_result(Node& node, Function function, const std::vector<double>& values) {
    Operation& operation = node.operation;
    const Value result = kernel::result_of(operation);
    const Affine channel = channel_made(node, std::ssize(values)).value_or(Affine{});
    append_line(operation, function, {result, by_channel(operation, channel, values)});
  }

  /// What a normalisation, an activation function or attention makes for layers with weights.
  void plan_against_weights(Node& maker) {
    const int tensor = maker.output;
    if (!has_own_scale(tensor)) return;
    Index width = 0;
    for (const Index reader : wiring_.readers[tensor]) {
      width = std::max(width, inputs_of(graph_.nodes[reader].operation));
    }
    if (width <= 1 || !channel_made(maker, width) || !runs_in_floats(maker.operation)) return;
    if (jumps(graph_, maker.operation)) return;  // a sign or a rounding has a grid of its own
    for (const Index position : wiring_.readers[tensor]) {
      const Operation& reader = graph_.nodes[position].operation;
      for (const Operand& input : reader.inputs) {
        if (input.tensor == tensor && inputs_of(reader) != width) return;
      }
      for (const Operand& operand : reader.operands) {
        if (operand.tensor == tensor && !channel_of(operand, reader.loops, width)) return;
      }
    }
    changes_.emplace_back([this, &maker, width, at = watch(tensor, width)] {
      balance_against_weights(maker, width, seen_[at]);
    });
  }

  /// There a gain for each channel costs no pass. A plain map of a wide tensor is its conversion.
  bool runs_in_floats(const Operation& operation) const {
    return !linear_form(operation, graph_.tensors) ||
           (operation.kernel == Kernel::map && operation.expression.empty());
  }

  void balance_against_weights(Node& maker, Index width, const ChannelStatistics& seen) {
    std::vector<Operation*> layers;
    std::vector<ReadingWeights> weights;
    for (const Index position : wiring_.readers[maker.output]) {
      Operation& reader = graph_.nodes[position].operation;
      if (reader.inputs.empty() || reader.inputs[0].tensor != maker.output) continue;
      layers.push_back(&reader);
      if (!seen.is_usable()) continue;
      const Operand& read = reader.inputs[1];
      const Node& layer = graph_.nodes[position];
      const bool is_int4 = formats_.of(layer).format == config::Format::int4;
      const analog::WeightPrecision precision = formats_.precision_of(layer).weights;
      Tensor matrix = materialise(read, *graph_.tensors[read.tensor].constant,
                                  varying_extents(read, all_loops(reader)));
      const bool keeps_grid = has_narrow_grid(matrix, width, precision);
      weights.push_back({std::move(matrix), is_int4 ? 7.5 : precision.top_level(), keeps_grid});
    }
    const analog::InputPrecision input = storage_.precisions[maker.output];
    const double steps = input.top_level() * (input.has_sign ? 2 : 1);
    const Balance balance =
        seen.is_usable() ? balance_against(seen, weights, steps)
                         : Balance{std::vector<double>(width, 0), std::vector<double>(width, 1)};
    adjust_result(maker, Function::sub, balance.centres);
    adjust_result(maker, Function::div, balance.divisors);
    for (std::size_t i = 0; i < layers.size(); ++i) {
      undo_in_weights(*layers[i], balance, weights.empty() ? nullptr : &weights[i].matrix);
    }
    for (const Index position : wiring_.readers[maker.output]) {
      undo_in_operands(graph_.nodes[position].operation, maker.output, balance);
    }
  }

  /// The weights take the divisors, and a bias takes the centres. Without samples they stay.
  void undo_in_weights(Operation& layer, const Balance& balance, Tensor* matrix) {
    const Shape extents = varying_extents(layer.inputs[1], all_loops(layer));
    const Shape outputs(extents.begin(), extents.begin() + std::ssize(layer.loops));
    Spread bias{outputs, std::vector<double>(element_count(outputs))};
    if (matrix != nullptr) {
      float* weight = matrix->values<float>().data();
      for (double& sum : bias.values) {
        for (std::size_t c = 0; c < balance.centres.size(); ++c, ++weight) {
          sum += *weight * balance.centres[c];
          *weight = static_cast<float>(*weight * balance.divisors[c]);
        }
      }
      layer.inputs[1].tensor = add_constant(
          graph_, graph_.tensors[layer.inputs[1].tensor].name + ".balanced", std::move(*matrix));
      layer.inputs[1].address = {0, broadcast_strides(extents)};
    }
    adjust_uses(layer, {}, Function::add,
                append_operand(layer, add_spread(graph_, "balance", bias, DType::f32)));
  }

  void undo_in_operands(Operation& reader, int tensor, const Balance& balance) {
    for (int at = static_cast<int>(reader.operands.size()) - 1; at >= 0; --at) {
      if (reader.operands[at].tensor != tensor) continue;
      const Affine channel =
          channel_of(reader.operands[at], reader.loops, std::ssize(balance.centres))
              .value_or(Affine{});
      adjust_uses(reader, Value::operand(at), Function::add,
                  by_channel(reader, channel, balance.centres));
      adjust_uses(reader, Value::operand(at), Function::mul,
                  by_channel(reader, channel, balance.divisors));
    }
  }

  /// The node that makes a tensor for one reader, as a sum with no clamp.
  Node* linear_maker(int tensor) {
    if (!has_own_scale(tensor) || wiring_.readers[tensor].size() != 1) return nullptr;
    Node& node = graph_.nodes[wiring_.makers[tensor].value_or(0)];
    const std::optional<LinearForm> form = linear_form(node.operation, graph_.tensors);
    if (!form || !is_plain(*form)) return nullptr;
    return node.operation.kernel != Kernel::map || form->offset.largest_size() == 0 ? &node
                                                                                    : nullptr;
  }

  std::optional<Factor> find_factor(const Operation& product, int which) {
    Factor factor{product.inputs[which].tensor, 0, {}};
    factor.projection = linear_maker(factor.tensor);
    if (factor.projection != nullptr && factor.projection->operation.kernel == Kernel::map) {
      factor.rotation = factor.projection;
      std::set<int> sources;
      for (const Operand& read : factor.rotation->operation.operands) {
        if (!graph_.tensors[read.tensor].constant) sources.insert(read.tensor);
      }
      factor.projection = sources.size() == 1 ? linear_maker(*sources.begin()) : nullptr;
    }
    if (factor.projection == nullptr || inputs_of(factor.projection->operation) == 0) return {};
    factor.width = factor.projection->operation.loops.back();
    const auto channel = channel_of(product.inputs[which], all_loops(product), factor.width);
    if (!channel || (factor.rotation != nullptr && mixed_channels(factor).empty())) return {};
    factor.channel = *channel;
    return factor;
  }

  /// The channel that a rotation makes, then those that it reads; nothing unless all are affine.
  std::vector<Affine> mixed_channels(const Factor& factor) const {
    const Operation& rotation = factor.rotation->operation;
    std::vector<Operand> reads = rotation.operands;
    reads.insert(reads.begin(), dense_view(factor.tensor, rotation.loops));
    std::vector<Affine> channels;
    for (const Operand& read : reads) {
      if (graph_.tensors[read.tensor].constant) continue;
      const std::optional<Affine> channel = channel_of(read, rotation.loops, factor.width);
      if (!channel) return {};
      channels.push_back(*channel);
    }
    return channels;
  }

  static Affine at_first_term(Affine channel, const Operation& product) {
    std::fill(channel.strides.begin() + std::ssize(product.loops), channel.strides.end(), 0);
    return channel;
  }

  void plan_attention(Operation& product) {
    if (product.inputs[0].tensor == product.inputs[1].tensor) return;
    const std::optional<Factor> left = find_factor(product, 0);
    const std::optional<Factor> right = find_factor(product, 1);
    if (!right) return;
    if (right->rotation == nullptr && right->channel == at_first_term(right->channel, product)) {
      changes_.emplace_back([this, &product, right, at = watch(right->tensor, right->width)] {
        const std::vector<double> divisors = peaks(at);  // of values, undone in the results
        adjust_result(*right->projection, Function::div, divisors);
        adjust_uses(product, {}, Function::mul, by_channel(product, right->channel, divisors));
      });
    } else if (left) {
      watch(left->tensor, left->width);
      changes_.emplace_back([this, &product, left, right, at = watch(right->tensor, right->width)] {
        balance_scores(product, {*left, *right}, {peaks(at - 1), peaks(at)});
      });
    }
  }

  std::vector<double> peaks(std::size_t watched) const {
    const ChannelStatistics& seen = seen_[watched];
    return seen.is_usable() ? cautious_peaks(seen) : std::vector<double>(widths_[watched], 1);
  }

  /// Channels that meet in a term or in a rotation are tied. Each set of them shares its peak
  /// evenly between queries and keys; then each head is scaled to one range, which its scores undo.
  void balance_scores(Operation& product, const std::array<Factor, 2>& factors,
                      const std::array<std::vector<double>, 2>& channel_peaks) {
    const std::array<Index, 2> firsts{0, factors[0].width};
    const auto numbered = [&](Affine channel, int side) {
      channel.offset += firsts[side];
      return channel;
    };
    const Index count = factors[0].width + factors[1].width;
    Ties terms(count);
    terms.tie(factors[0].channel, numbered(factors[1].channel, 1), all_loops(product));
    for (const int side : {0, 1}) {
      if (factors[side].rotation == nullptr) continue;
      const std::vector<Affine> channels = mixed_channels(factors[side]);
      for (const Affine& channel : channels) {
        terms.tie(numbered(channels[0], side), numbered(channel, side),
                  factors[side].rotation->operation.loops);
      }
    }
    Ties heads = terms;
    heads.tie(factors[0].channel, at_first_term(factors[0].channel, product), all_loops(product));

    std::vector<std::array<double, 2>> term_peaks(count);
    for (const int side : {0, 1}) {
      for (Index c = 0; c < factors[side].width; ++c) {
        double& peak = term_peaks[terms.leader(firsts[side] + c)][side];
        peak = std::max(peak, channel_peaks[side][c]);
      }
    }
    std::vector<double> head_peaks(count);  // of a query times a key
    for (Index c = 0; c < count; ++c) {
      std::array<double, 2>& both = term_peaks[terms.leader(c)];
      for (double& peak : both) peak = peak > 0 ? peak : std::max(both[0], both[1]);
      head_peaks[heads.leader(c)] = std::max(head_peaks[heads.leader(c)], both[0] * both[1]);
    }
    std::vector<double> gains(factors[0].width);
    for (const int side : {0, 1}) {
      std::vector<double> divisors(factors[side].width);
      for (Index c = 0; c < factors[side].width; ++c) {
        const std::array<double, 2>& both = term_peaks[terms.leader(firsts[side] + c)];
        const double head = head_peaks[heads.leader(firsts[side] + c)];
        divisors[c] = std::sqrt(head * both[side] / both[1 - side]);
        if (side == 0) gains[c] = head;
      }
      adjust_result(*factors[side].projection, Function::div, divisors);
    }
    adjust_uses(product, {}, Function::mul, by_channel(product, factors[0].channel, gains));
  }

  QuantisedGraph& network_;
  graph::Graph& graph_;
  const Formats& formats_;
  const StoragePlan& storage_;
  Wiring wiring_;
  std::vector<int> members_;  ///< of each group
  std::vector<int> watched_;
  std::vector<Index> widths_;
  std::vector<ChannelStatistics> seen_;
  std::vector<std::function<void()>> changes_;
};

}  // namespace

void balance_outliers(QuantisedGraph& network, const Formats& formats, StoragePlan& storage,
                      const CalibrationSet& calibration) {
  storage.balanced = Balancer(network, formats, storage).run(calibration);
  storage.groups.resize(network.graph.tensors.size());
  storage.precisions.resize(network.graph.tensors.size());
  storage.types.resize(network.graph.tensors.size(), DType::f32);
}

}  // namespace acim::compiler::quantiser
