#include <benchmark/benchmark.h>

#include <vector>

#include "acim/analog/region.hpp"

namespace acim::analog {
namespace {

using Config = config::AnalogConfig;

/// A region with its data, which fires `firings` times for each image.
struct Layer {
  /// Each of `pixels` neighbouring outputs of a 3x3 convolution takes three runs of rows.
  static Layer convolution(int channels, int pixels, int firings) {
    const int line = (pixels + 2) * channels;
    Layer layer(3 * line, pixels * channels, firings);
    for (int i = 0; i < layer.rows * layer.columns; ++i) {
      const int tap = i / layer.columns % line / channels - i % layer.columns / channels;
      layer.used.push_back(tap >= 0 && tap < 3 ? 1 : 0);
      if (layer.used.back() == 0) layer.weights[i] = 0;
    }
    return layer;
  }

  Layer(int rows, int columns, int firings)
      : rows(rows), columns(columns), firings(firings), totals(Index{firings} * columns) {
    for (int i = 0; i < rows * columns; ++i)
      weights.push_back(static_cast<std::int8_t>(scramble(i + 1) % 129 - 64));
    for (int i = 0; i < rows * firings; ++i)
      inputs.push_back(static_cast<std::uint8_t>(scramble(~i)));
  }

  ProgrammedRegion program(const Config& config, bool ideal = false) const {
    const RegionLayout layout{
        0,       0,    rows, columns,
        weights, used, 0,    3000.0 * ((1 << config.input.bits_per_phase) - 1),
        &config};
    return program_array(0, {&layout, 1}, {0, ideal})[0];
  }

  void fire(const ProgrammedRegion& region, Index batch) {
    Activity activity;
    for (Index first = 0; first < firings; first += batch) {
      region.fire({0, first, std::min(batch, firings - first)}, &inputs[first * rows], rows,
                  &totals[first * columns], columns, activity);
    }
    std::fill(totals.begin(), totals.end(), 0);
  }

  int rows;
  int columns;
  int firings;
  std::vector<std::int8_t> weights;
  std::vector<std::uint8_t> used;
  std::vector<std::uint8_t> inputs;
  std::vector<std::int32_t> totals;
};

Config mode(int bits_per_phase, bool read_noise) {
  Config config;
  config.input.bits_per_phase = bits_per_phase;
  config.device.read_noise = read_noise;
  return config;
}

Config wired(config::WiresConfig::Circuit circuit) {
  Config config = mode(1, false);
  config.wires = {.circuit = circuit, .row_ohm = 1, .column_ohm = 1};
  return config;
}

/// Images a second, for 18 convolutions of ResNet-20's sizes: 42.5 million products.
void analog_resnet20(benchmark::State& state, const Config& config, bool ideal, Index batch) {
  std::vector<Layer> layers;
  std::vector<ProgrammedRegion> regions;
  for (int i = 0; i < 6; ++i) {
    layers.insert(layers.end(), {Layer::convolution(16, 16, 64), Layer::convolution(32, 8, 32),
                                 Layer::convolution(64, 2, 32)});
  }
  regions.reserve(layers.size());
  for (const Layer& layer : layers) regions.push_back(layer.program(config, ideal));
  while (state.KeepRunning()) {
    for (std::size_t i = 0; i < layers.size(); ++i) layers[i].fire(regions[i], batch);
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK_CAPTURE(analog_resnet20, ideal, Config(), true, 64);
BENCHMARK_CAPTURE(analog_resnet20, one_phase, mode(8, false), false, 64);
BENCHMARK_CAPTURE(analog_resnet20, eight_phases, mode(1, false), false, 64);
BENCHMARK_CAPTURE(analog_resnet20, read_noise, Config(), false, 64);
BENCHMARK_CAPTURE(analog_resnet20, read_noise_singly, Config(), false, 1);

/// Products a second on 256 columns of weights.
void analog_mvm(benchmark::State& state, const Config& config, int rows = 256) {
  Layer layer(rows, 256, 16);
  const ProgrammedRegion region = layer.program(config);
  while (state.KeepRunning()) layer.fire(region, layer.firings);
  state.SetItemsProcessed(state.iterations() * layer.firings);
}
BENCHMARK_CAPTURE(analog_mvm, read_noise, Config());
BENCHMARK_CAPTURE(analog_mvm, read_noise_1024_rows, Config(), 1024);
BENCHMARK_CAPTURE(analog_mvm, driven_rows, wired(config::WiresConfig::Circuit::driven_rows));
BENCHMARK_CAPTURE(analog_mvm, gated_rows, wired(config::WiresConfig::Circuit::gated_rows));
BENCHMARK_CAPTURE(analog_mvm, gated_source_lines,
                  wired(config::WiresConfig::Circuit::gated_source_lines));

/// Weights programmed a second.
void analog_program(benchmark::State& state, const Config& config, bool ideal, int rows,
                    int columns) {
  const Layer layer(rows, columns, 1);
  while (state.KeepRunning()) benchmark::DoNotOptimize(layer.program(config, ideal));
  state.SetItemsProcessed(state.iterations() * rows * columns);
}
BENCHMARK_CAPTURE(analog_program, 1024x1024, Config(), false, 1024, 1024);
BENCHMARK_CAPTURE(analog_program, 128x128, Config(), false, 128, 128);
BENCHMARK_CAPTURE(analog_program, ideal, Config(), true, 1024, 1024);
BENCHMARK_CAPTURE(analog_program, driven_rows_1024x256,
                  wired(config::WiresConfig::Circuit::driven_rows), false, 1024, 256);

}  // namespace
}  // namespace acim::analog
