#include "analog/compensation.hpp"

#include <cmath>
#include <numeric>

#include "acim/analog/timing.hpp"

namespace acim::analog {
namespace {

/// The sum over one-hot inputs of the magnitude of each column's output.
std::vector<double> responses(const Site& site, const config::AnalogConfig& config) {
  const Cells cells = write_cells(site, config);
  const WeightCode code(config.weights);
  std::vector<double> sums(cells.columns);
  std::vector<double> outputs(cells.columns);
  for (int row = 0; row < cells.rows; ++row) {
    std::ranges::fill(outputs, 0);
    for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
      const double place = code.crossbar_place(crossbar);
      const std::span<const float> us = cells.row(crossbar, row);
      for (int column = 0; column < cells.columns; ++column)
        outputs[column] += place * cells.mean_us(us[column]);
    }
    for (int column = 0; column < cells.columns; ++column)
      sums[column] += std::abs(outputs[column]);
  }
  return sums;
}

std::vector<double> weight_errors(const Site& site, const Cells& cells,
                                  std::span<const double> gains) {
  const WeightCode code(site.config().weights);
  std::vector<double> errors(cells.columns);
  for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
    const double scale = code.crossbar_place(crossbar) / cells.model->level_us;
    for (int row = 0; row < cells.rows; ++row) {
      const std::span<const float> us = cells.row(crossbar, row);
      const CellModel::Targets targets = cells.model->targets(site.weights(row), crossbar);
      for (int column = 0; column < cells.columns; ++column) {
        const double gain = gains.empty() ? 1 : gains[column];
        errors[column] += scale * (gain * cells.mean_us(us[column]) - targets[column].us);
      }
    }
  }
  const double reference = cells.columns > site.layout.columns ? errors.back() : 0;
  for (double& error : errors) error -= reference;
  return errors;
}

/// Random codes on a share of the rows, and zero on the rest.
std::vector<std::uint8_t> probe_inputs(const Site& site, int probes, double share) {
  const RandomKey key = site.key.with(-1, Source::probes);
  std::vector<std::uint8_t> inputs(Index{probes} * site.layout.rows);
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    const double draw = key.uniform(i) / share;
    inputs[i] = static_cast<std::uint8_t>(draw < 1 ? draw * kCodes : site.layout.input_zero_point);
  }
  return inputs;
}

struct Line {
  double slope = 1;
  double intercept = 0;
};

/// Least squares of measured on exact, whose values are free of noise.
Line fit(const std::int32_t* exact, const std::int32_t* measured, int count, Index pitch) {
  double exact_mean = 0;
  double measured_mean = 0;
  for (Index i = 0; i < count; ++i) {
    exact_mean += static_cast<double>(exact[i * pitch]) / count;
    measured_mean += static_cast<double>(measured[i * pitch]) / count;
  }
  double variance = 0;
  double covariance = 0;
  for (Index i = 0; i < count; ++i) {
    const double deviation = exact[i * pitch] - exact_mean;
    variance += deviation * deviation;
    covariance += deviation * (measured[i * pitch] - measured_mean);
  }
  // A gain cannot cure a column that is empty, dead or nearly so.
  constexpr double kLeastSlope = 1.0 / 16;
  const double slope =
      variance >= 1 && covariance > kLeastSlope * variance ? covariance / variance : 1;
  return {slope, measured_mean - slope * exact_mean};
}

}  // namespace

config::AnalogConfig when_fresh(config::AnalogConfig config) {
  config.device.age_s.reset();
  config.device.temperature_k.reset();
  config.faults.reads = 0;
  config.faults.disturb_per_read = 0;
  return config;
}

config::AnalogConfig when_last_measured(config::AnalogConfig config) {
  if (!config.compensation.interval_s) return config;
  const double age = config.device.age_s.value_or(0);
  const double measured =
      std::floor(age / *config.compensation.interval_s) * *config.compensation.interval_s;
  if (measured == 0) return when_fresh(config);
  config.device.age_s = std::min(measured, age);
  config.faults.reads = std::llround(static_cast<double>(config.faults.reads) * measured / age);
  return config;
}

std::vector<double> measure_weight_errors(const Site& site, const Cells& now,
                                          std::span<const double> drift_gains) {
  const config::AnalogConfig& config = site.config();
  const bool drives_zero_point =
      config.input.sign == config::InputConfig::Sign::offset && site.layout.input_zero_point != 0;
  if (!config.compensation.zero_point || !drives_zero_point) return {};
  const config::AnalogConfig then =
      drift_gains.empty() ? when_fresh(config) : when_last_measured(config);
  if (then == config) return weight_errors(site, now, drift_gains);
  return weight_errors(site, write_cells(site, then), drift_gains);
}

std::vector<double> measure_drift(const Site& site) {
  std::vector<double> gains = responses(site, when_fresh(site.config()));
  std::vector<double> later = responses(site, when_last_measured(site.config()));
  if (site.config().compensation.drift == config::CompensationConfig::Drift::global) {
    std::ranges::fill(gains, std::accumulate(gains.begin(), gains.end(), 0.0));
    std::ranges::fill(later, std::accumulate(later.begin(), later.end(), 0.0));
  }
  for (std::size_t i = 0; i < gains.size(); ++i) gains[i] = later[i] > 0 ? gains[i] / later[i] : 1;
  return gains;
}

void fit_columns(const Site& site, const ProgrammedRegion& fresh, const ProgrammedRegion& exact,
                 Trim& trim) {
  const int rows = site.layout.rows;
  const int columns = site.layout.columns;
  const int probes = site.config().compensation.probes;
  const Firings firings{.sample = -1, .count = probes};
  const Index rare = probes * firing_time(site.config(), columns).conversions / 1000;
  std::vector<std::uint8_t> inputs;
  std::vector<std::int32_t> measured;
  // The range was set for real inputs, so the probes thin out until they fit it.
  for (int thinning = 1; thinning <= rows; thinning *= 2) {
    inputs = probe_inputs(site, probes, 1.0 / thinning);
    measured.assign(Index{probes} * columns, 0);
    Activity activity;
    fresh.fire(firings, inputs.data(), rows, measured.data(), columns, activity);
    if (activity.saturations <= rare) break;
  }
  std::vector<std::int32_t> expected(measured.size());
  Activity activity;
  exact.fire(firings, inputs.data(), rows, expected.data(), columns, activity);
  for (int column = 0; column < columns; ++column) {
    const Line line = fit(&expected[column], &measured[column], probes, columns);
    trim.gains.push_back(1 / line.slope);
    trim.offsets.push_back(-line.intercept / line.slope);
  }
}

}  // namespace acim::analog
