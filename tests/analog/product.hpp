#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "acim/analog/region.hpp"
#include "acim/base/error.hpp"

// The tests name a few settings and mean the others to keep their defaults.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace acim::analog {

using Config = config::AnalogConfig;
using Totals = std::vector<std::int32_t>;

/// The default chip with every effect off, which still takes the analog path.
inline Config flawless() {
  Config config;
  config.device.programming_error = false;
  config.device.read_noise = false;
  config.adc.rounding = false;
  config.adc.clipping = false;
  return config;
}

inline auto refuses(const std::string& words) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
}

/// Random weights and inputs for one region.
struct Product {
  Product(int rows, int columns, int firings, std::uint64_t seed = 1)
      : rows(rows), columns(columns), firings(firings) {
    seed <<= 32;
    for (int i = 0; i < rows * columns; ++i)
      weights.push_back(static_cast<std::int8_t>(scramble(++seed) % 255 - 127));
    for (int i = 0; i < rows * firings; ++i)
      inputs.push_back(static_cast<std::uint8_t>(scramble(++seed)));
  }

  /// Calibrated on its own inputs.
  RegionLayout layout(const Config& config) const {
    RegionLayout layout{first_row, first_column, rows, columns, weights,
                        used,      zero_point,   0,    &config};
    RangeFinder finder(layout);
    finder.observe(firings, inputs.data(), rows);
    layout.adc_range = finder.range();
    return layout;
  }

  ProgrammedRegion program(const Config& config, const Instance& instance = {}) const {
    const RegionLayout region = layout(config);
    return program_array(0, {&region, 1}, instance)[0];
  }

  Totals fire(const ProgrammedRegion& region) {
    Totals totals(Index{firings} * columns);
    activity = {};
    region.fire({.count = firings}, inputs.data(), rows, totals.data(), columns, activity);
    return totals;
  }

  Totals run(const Config& config, const Instance& instance = {}) {
    return fire(program(config, instance));
  }

  Totals exact() const {
    Totals totals(Index{firings} * columns);
    for (int n = 0; n < firings; ++n) {
      for (int i = 0; i < rows; ++i) {
        const int input = inputs[n * rows + i] - zero_point;
        const std::int8_t* row = &weights[Index{i} * columns];
        std::int32_t* out = &totals[Index{n} * columns];
        for (int j = 0; j < columns; ++j) out[j] += input * row[j];
      }
    }
    return totals;
  }

  /// RMS error over the RMS of the exact totals.
  double error(const Config& config) {
    const Totals got = run(config);
    const Totals want = exact();
    double noise = 0;
    double signal = 0;
    for (std::size_t i = 0; i < want.size(); ++i) {
      noise += std::pow(got[i] - want[i], 2);
      signal += std::pow(want[i], 2);
    }
    return std::sqrt(noise / signal);
  }

  int rows;
  int columns;
  int firings;
  int first_row = 0;
  int first_column = 0;
  int zero_point = 0;
  std::vector<std::int8_t> weights;
  std::vector<std::uint8_t> used;
  std::vector<std::uint8_t> inputs;
  Activity activity;
};

struct Spread {
  template <class Values>
  explicit Spread(const Values& values) {
    const auto* data = values.data();
    const std::size_t count = values.size();
    for (std::size_t i = 0; i < count; ++i) mean += data[i];
    mean /= static_cast<double>(count);
    for (std::size_t i = 0; i < count; ++i) {
      const double square = (data[i] - mean) * (data[i] - mean);
      variance += square;
      kurtosis += square * square;
    }
    variance /= static_cast<double>(count);
    kurtosis = variance > 0 ? kurtosis / static_cast<double>(count) / (variance * variance) : 1;
    sigma = std::sqrt(variance);
  }

  double mean = 0;
  double variance = 0;
  double sigma = 0;
  double kurtosis = 0;
};

}  // namespace acim::analog
