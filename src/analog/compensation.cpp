#include "analog/compensation.hpp"

#include <cmath>
#include <numeric>

#include "acim/analog/effects.hpp"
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

/// The firings of one trial: random codes on some rows, on the other rows, and on both.
enum Probe { kSomeRows, kOtherRows, kBothRows, kProbesInTrial };

/// Random codes on a share of the rows, and zero on the rest.
std::vector<std::uint8_t> random_probes(const Site& site, int probes, double share) {
  const RandomKey key = site.key.with(-1, Source::probes);
  std::vector<std::uint8_t> inputs(Index{probes} * site.layout.rows);
  const Range codes = input_codes(site.layout);
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    const double draw = key.uniform(i) / share;
    const double code = static_cast<double>(codes.first) + draw * static_cast<double>(codes.size());
    inputs[i] = static_cast<std::uint8_t>(draw < 1 ? code : site.layout.input_zero_point);
  }
  return inputs;
}

/// Makes each trial's first two probes into halves of its third, row by row as the key decides.
void split_probes(const Site& site, std::vector<std::uint8_t>& inputs) {
  const RandomKey key = site.key.with(-2, Source::probes);
  const Index rows = site.layout.rows;
  const auto zero = static_cast<std::uint8_t>(site.layout.input_zero_point);
  for (Index first = 0; first < std::ssize(inputs); first += kProbesInTrial * rows) {
    for (Index at = first; at < first + rows; ++at) {
      const std::uint8_t code = inputs[at + kBothRows * rows];
      const bool among_some = key.uniform(at) < 0.5;
      inputs[at + kSomeRows * rows] = among_some ? code : zero;
      inputs[at + kOtherRows * rows] = among_some ? zero : code;
    }
  }
}

/// One column of the probes' totals.
struct ColumnTotals {
  const std::int32_t* first;
  Index pitch;

  double at(Index probe) const { return first[probe * pitch]; }
  double at(Index trial, Probe probe) const { return at(trial * kProbesInTrial + probe); }
  /// Holds no offset, and each row's input with a random sign.
  double difference(Index trial) const { return at(trial, kSomeRows) - at(trial, kOtherRows); }
  /// Holds the offset, and nothing of the weights, right or wrong.
  double excess(Index trial) const {
    return at(trial, kSomeRows) + at(trial, kOtherRows) - at(trial, kBothRows);
  }
};

/// Zero within two standard errors, where correcting would add more error than it removes, and
/// nearly all of the estimate far beyond them.
double beyond_doubt(double estimate, double variance) {
  return estimate * estimate > 4 * variance ? estimate - 4 * variance / estimate : 0;
}

double fit_offset(const ColumnTotals& measured, int trials) {
  double mean = 0;
  for (int trial = 0; trial < trials; ++trial) mean += measured.excess(trial) / trials;
  double squares = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const double deviation = measured.excess(trial) - mean;
    squares += deviation * deviation;
  }
  return beyond_doubt(mean, squares / (trials - 1) / trials);
}

/// A gain cannot cure a column that is empty, dead or nearly so.
bool is_curable(double product, double signal) {
  constexpr double kLeastSlope = 1.0 / 16;
  return signal >= 1 && product > kLeastSlope * signal;
}

/// Least squares of measured on exact, whose values are free of noise.
double fit_slope(const ColumnTotals& exact, const ColumnTotals& measured, int trials, int rows) {
  double signal = 0;
  double product = 0;
  double response = 0;
  for (int trial = 0; trial < trials; ++trial) {
    signal += exact.difference(trial) * exact.difference(trial);
    product += exact.difference(trial) * measured.difference(trial);
    response += measured.difference(trial) * measured.difference(trial);
  }
  if (!is_curable(product, signal)) return 1;
  const double slope = product / signal;
  const double unexplained = std::max(0.0, response - slope * product) / signal;
  // By chance, errors of single cells look like a gain with one part in `rows` of their power.
  return 1 + beyond_doubt(slope - 1, unexplained * (1.0 / trials + 1.0 / rows));
}

struct Line {
  double slope = 1;
  double intercept = 0;
};

/// For a column whose error follows its load, as one that sags or has an offset subtracted. The
/// best that a gain and an offset can do there is the least-squares line through whole probes.
Line fit_line(const ColumnTotals& exact, const ColumnTotals& measured, int probes) {
  double exact_mean = 0;
  double measured_mean = 0;
  for (int probe = 0; probe < probes; ++probe) {
    exact_mean += exact.at(probe) / probes;
    measured_mean += measured.at(probe) / probes;
  }
  double variance = 0;
  double covariance = 0;
  for (int probe = 0; probe < probes; ++probe) {
    const double deviation = exact.at(probe) - exact_mean;
    variance += deviation * deviation;
    covariance += deviation * (measured.at(probe) - measured_mean);
  }
  const double slope = is_curable(covariance, variance) ? covariance / variance : 1;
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
  const int trials = site.config().compensation.probes / kProbesInTrial;
  const bool superposes = !solves_each_phase(site.config()) &&
                          site.config().weights.encoding != config::WeightsConfig::Encoding::offset;
  const int probes = superposes ? trials * kProbesInTrial : site.config().compensation.probes;
  const Firings firings{.sample = -1, .count = probes};
  const Index rare = probes * firing_time(site.config(), columns).conversions / 1000;
  std::vector<std::uint8_t> inputs;
  std::vector<std::int32_t> measured;
  // The range was set for real inputs, so the probes thin out until they fit it.
  for (int thinning = 1; thinning <= rows; thinning *= 2) {
    inputs = random_probes(site, probes, 1.0 / thinning);
    if (superposes) split_probes(site, inputs);
    measured.assign(Index{probes} * columns, 0);
    Activity activity;
    fresh.fire(firings, inputs.data(), rows, measured.data(), columns, activity);
    if (activity.saturations <= rare) break;
  }
  std::vector<std::int32_t> expected(measured.size());
  Activity activity;
  exact.fire(firings, inputs.data(), rows, expected.data(), columns, activity);
  for (int column = 0; column < columns; ++column) {
    const ColumnTotals totals{&measured[column], columns};
    const ColumnTotals wanted{&expected[column], columns};
    const Line line =
        superposes ? Line{fit_slope(wanted, totals, trials, rows), fit_offset(totals, trials)}
                   : fit_line(wanted, totals, probes);
    trim.gains.push_back(1 / line.slope);
    trim.offsets.push_back(-line.intercept / line.slope);
  }
}

}  // namespace acim::analog
