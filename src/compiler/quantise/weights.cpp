#include "compiler/quantise/weights.hpp"

#include <tbb/parallel_for.h>

#include <cmath>

#include "acim/base/narrow_float.hpp"
#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {
namespace {

constexpr double kLeastNibble = -8;
constexpr double kMostNibble = 7;
/// Small enough that sums of scaled blocks fit float16, should they be rounded to it.
constexpr double kLargestBlockScale = 1. / 64;

/// Adding and subtracting it rounds a small number, without a call on the baseline instruction set.
double nearest(double value) { return value + 0x1.8p52 - 0x1.8p52; }

/// Inputs have a mean, as after a ReLU, so the sum of a channel's rounding errors shifts all of its
/// results, which few levels magnify. Rounds the weights that are nearest to a half the other way,
/// until that sum is gone.
void cancel_rounding_errors(std::span<const float> weights, double step, int top,
                            std::int8_t* levels) {
  constexpr double kLeastError = 0.25;
  const auto error_at = [&](Index i) { return levels[i] - weights[i] / step; };
  double sum = 0;
  for (Index i = 0; i < std::ssize(weights); ++i) sum += error_at(i);
  const int excess = sum > 0 ? 1 : -1;
  std::vector<Index> candidates;
  for (Index i = 0; i < std::ssize(weights); ++i) {
    if (excess * error_at(i) > kLeastError && std::abs(levels[i] - excess) <= top)
      candidates.push_back(i);
  }
  std::ranges::stable_sort(candidates, std::greater{},
                           [&](Index i) { return excess * error_at(i); });
  candidates.resize(std::min<std::size_t>(candidates.size(), std::llround(std::abs(sum))));
  for (const Index i : candidates) levels[i] = static_cast<std::int8_t>(levels[i] - excess);
}

double store_integers(std::span<const float> weights, Index terms, const Precision& precision,
                      std::int8_t* levels) {
  const double step = precision.weights.quantise(weights, levels);
  const bool is_narrow = precision.input.is_narrow() || precision.weights.bits < 8;
  if (!is_narrow || precision.weights.bits == 1 || step == 0) return step;
  for (Index first = 0; first < std::ssize(weights); first += terms) {
    cancel_rounding_errors(weights.subspan(first, terms), step, precision.weights.top_level(),
                           levels + first);
  }
  return step;
}

/// Each of these stores one output channel's weights, and returns its scale.
double store_floats(std::span<float> weights, DType type, double fp8_peak, std::byte* stored) {
  const double peak = analog::peak_weight(weights);
  require(is_scaled(type) || peak <= largest_float(type),
          "a weight of {} does not fit {}; use digital.format=bf16", peak, name_of(type));
  const double scale = is_scaled(type) && peak > 0 ? peak / fp8_peak : 1;
  for (float& weight : weights) weight = static_cast<float>(weight / scale);
  narrow(weights, type, stored);
  return scale;
}

/// A block's largest weight becomes -8, whatever its sign, so that all 16 levels serve. The last
/// block of each run of terms is filled up with zeros.
double store_int4(std::span<const float> weights, Index run, Index block, std::int8_t* levels,
                  std::byte* block_scales) {
  const double peak = analog::peak_weight(weights);
  const double scale = peak > 0 ? peak / -kLeastNibble / kLargestBlockScale : 1;
  std::vector<float> steps;
  for (; !weights.empty(); weights = weights.subspan(run)) {
    for (Index first = 0; first < run; first += block, levels += block) {
      const auto own = weights.subspan(first, std::min(block, run - first));
      const float extreme = std::ranges::max(own, {}, [](float w) { return std::abs(w); });
      float& step = steps.emplace_back(static_cast<float>(extreme / kLeastNibble / scale));
      round_to(DType::f16, {&step, 1});
      const double levels_per_unit = step == 0 ? 0 : 1 / (step * scale);
      std::ranges::transform(own, levels, [&](float weight) {
        return static_cast<std::int8_t>(
            std::clamp(nearest(weight * levels_per_unit), kLeastNibble, kMostNibble));
      });
    }
  }
  narrow(steps, DType::f16, block_scales);
  return scale;
}

Stored dense_constant(DType type, const Shape& extents) {
  return {Tensor(type, extents), {0, broadcast_strides(extents)}};
}

}  // namespace

Index block_length(const kernel::Operation& matmul, const config::ProductConfig& product) {
  return std::min<Index>(product.scale_block, matmul.reduction.back());
}

Weights quantise_weights(const kernel::Operation& matmul, const Tensor& constant,
                         const config::ProductConfig& product, const Precision& precision,
                         double fp8_peak) {
  const kernel::Operand& view = matmul.inputs[1];
  Shape extents = varying_extents(view, kernel::all_loops(matmul));
  const Shape channels(extents.begin(), extents.begin() + std::ssize(matmul.loops));
  Tensor real = materialise(view, constant, extents);
  const DType type = config::is_float(product.format) ? activation_type(product.format) : DType::i8;
  const Index run = extents.back();
  Index block = 0;
  Weights weights;
  if (product.format == config::Format::int4) {
    block = std::min(block_length(matmul, product), run);
    extents.back() = ceil_div(run, block);
    extents.push_back(1);
    weights.block_scales = dense_constant(DType::f16, extents);
    extents.back() = block;
  }
  weights.levels = dense_constant(type, extents);

  const Index count = element_count(channels);
  Spread scales{channels, std::vector<double>(count)};
  const auto part = [&](Tensor& tensor, Index channel) {
    return tensor.bytes().data() + channel * (std::ssize(tensor.bytes()) / count);
  };
  const Index terms = real.size() / count;
  // As the mapper cuts a matrix into equal blocks.
  const Index sharing = ceil_div(count, ceil_div(count, precision.channels_in_scale));
  tbb::parallel_for(Index{0}, ceil_div(count, sharing), [&](Index group) {
    const Index channel = group * sharing;
    const Index members = std::min(sharing, count - channel);
    const std::span<float> own = real.values<float>().subspan(channel * terms, members * terms);
    std::byte* stored = part(weights.levels.values, channel);
    auto* levels = reinterpret_cast<std::int8_t*>(stored);
    double scale = 0;
    if (weights.block_scales) {
      scale = store_int4(own, run, block, levels, part(weights.block_scales->values, channel));
    } else {
      scale = is_float(type) ? store_floats(own, type, fp8_peak, stored)
                             : store_integers(own, terms, precision, levels);
    }
    std::fill_n(&scales.values[channel], members, scale);
  });
  if (is_scaled(type)) weights.scales = std::move(scales);
  return weights;
}

}  // namespace acim::compiler::quantiser
