#include "compiler/quantise/weights.hpp"

#include <tbb/parallel_for.h>

#include <cmath>

namespace acim::compiler::quantiser {
namespace {

constexpr int kMostLevel = 127;

/// Adding and subtracting it rounds a small number, without a call on the baseline instruction set.
double nearest(double value) { return value + 0x1.8p52 - 0x1.8p52; }

/// Weights that a model stores as integers keep their grid, even if it leaves levels unused.
double choose_scale(std::span<const float> weights) {
  float largest = 0;
  bool finite = true;
  for (const float weight : weights) {
    largest = std::max(largest, std::abs(weight));
    finite &= std::isfinite(weight);
  }
  require(finite, "a weight is NaN or infinite; export the model again");
  if (largest == 0) return 0;
  for (int top = kMostLevel; top > kMostLevel / 2; --top) {  // coarser grids lie within these
    const double levels_per_unit = top / double{largest};
    const auto on_grid = [&](float weight) {
      const double level = weight * levels_per_unit;
      return std::abs(level - nearest(level)) < 1e-3;
    };
    if (std::ranges::all_of(weights, on_grid)) return 1 / levels_per_unit;
  }
  return double{largest} / kMostLevel;
}

}  // namespace

Weights quantise_weights(const kernel::Operation& matmul, const Tensor& constant) {
  const kernel::Operand& view = matmul.inputs[1];
  const Shape extents = varying_extents(view, kernel::all_loops(matmul));
  const Shape channels(extents.begin(), extents.begin() + std::ssize(matmul.loops));
  const Tensor real = materialise(view, constant, extents);
  Weights weights{Tensor(DType::i8, extents),
                  {0, broadcast_strides(extents)},
                  {channels, std::vector<double>(element_count(channels))}};
  const Index terms = element_count({extents.begin() + std::ssize(channels), extents.end()});
  tbb::parallel_for(Index{0}, element_count(channels), [&](Index channel) {
    const auto own = real.values<float>().subspan(channel * terms, terms);
    const double scale = weights.scales.values[channel] = choose_scale(own);
    const double levels_per_unit = scale == 0 ? 0 : 1 / scale;
    std::ranges::transform(
        own, weights.levels.values<std::int8_t>().begin() + channel * terms,
        [&](float weight) { return static_cast<std::int8_t>(nearest(weight * levels_per_unit)); });
  });
  return weights;
}

}  // namespace acim::compiler::quantiser
