#include "analog/attenuation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace acim::analog {
namespace {

/// [rows][columns]: the share of its driver's voltage that reaches each cell, with the columns at
/// 0 V.
std::vector<double> driven_shares(const Crossbar& circuit) {
  std::vector<double> shares(circuit.siemens.size());
  for (Index first = 0; first < std::ssize(shares); first += circuit.columns) {
    double admittance = 0;
    for (Index column = circuit.columns - 1; column >= 0; --column) {
      admittance += circuit.siemens[first + column];
      shares[first + column] = 1 / (1 + admittance * circuit.feed_ohm[column]);
      admittance *= shares[first + column];
    }
    for (Index cell = first + 1; cell < first + circuit.columns; ++cell)
      shares[cell] *= shares[cell - 1];
  }
  return shares;
}

/// [rows][columns]: the share of a cell's extra current that is sensed, with the rows held.
std::vector<double> sensed_shares(const Crossbar& circuit) {
  const Index columns = circuit.columns;
  std::vector<double> shares(circuit.siemens.size());
  std::vector<double> admittances(columns);
  for (Index row = 0; row < circuit.rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      const Index cell = row * columns + column;
      admittances[column] += circuit.siemens[cell];
      shares[cell] = 1 / (1 + admittances[column] * circuit.drain_ohm[row]);
      admittances[column] *= shares[cell];
    }
  }
  for (Index cell = std::ssize(shares) - columns - 1; cell >= 0; --cell)
    shares[cell] *= shares[cell + columns];
  return shares;
}

float share_lost(double left, double whole) {
  return whole > 0 ? static_cast<float>(1 - left / whole) : 0;
}

}  // namespace

Attenuation::Attenuation(const Cells& cells, const WeightCode& code, const Wiring& wiring,
                         Index width, Index pitch)
    : row_loads_us_(pitch), row_weights_(pitch), variance_losses_(code.planes() * width) {
  const std::vector<float> ones(cells.rows, 1);
  const std::vector<double> common_volts = wiring.volts(ones.data(), 1);
  std::vector<double> cancelling_variances(variance_losses_.size());
  std::vector<double> common_variances(variance_losses_.size());
  double common_load_us = 0;
  std::vector<double> driven;
  std::vector<double> sensed;
  for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
    const Crossbar& circuit = wiring.circuits()[wiring.circuit_of(crossbar)];
    const double weight = code.share(crossbar) * code.share(crossbar);
    const Index plane = code.plane_of(crossbar) * width;
    if (wiring.begins_circuit(crossbar)) {
      driven = driven_shares(circuit);
      sensed = sensed_shares(circuit);
      const Readout common = read_columns(circuit, common_volts);
      for (int column = 0; column < cells.columns; ++column) {
        common_variances[plane + column] += weight * common.variances[wiring.column(column)];
        common_load_us += 1e6 * common.drawn[wiring.column(column)];
      }
    }
    for (int row = 0; row < cells.rows; ++row) {
      for (int column = 0; column < cells.columns; ++column) {
        const Index cell = wiring.position(crossbar, row, column);
        const double amps = circuit.siemens[cell] * driven[cell];
        row_loads_us_[row] += static_cast<float>(1e6 * amps);
        row_weights_[row] += static_cast<float>(amps * sensed[cell]);
        if (!cells.model->read_variance_us2) continue;
        const double share = driven[cell] * sensed[cell];
        variance_shares_.push_back(static_cast<float>(share * share));
        const double sensed_amps = amps * sensed[cell];
        cancelling_variances[plane + column] +=
            weight * circuit.relative_variances[cell] * sensed_amps * sensed_amps;
      }
    }
  }
  load_loss_ =
      share_lost(common_load_us, std::accumulate(row_loads_us_.begin(), row_loads_us_.end(), 0.0));
  std::ranges::transform(common_variances, cancelling_variances, variance_losses_.begin(),
                         share_lost);
  const float all_rows = std::accumulate(row_weights_.begin(), row_weights_.end(), 0.0F);
  for (float& weight : row_weights_) weight = all_rows > 0 ? weight / all_rows : 0;
}

double Attenuation::apply(const std::int16_t* levels, float* variances) const {
  // Several partial sums, so that it vectorises without reordering.
  using Sums = std::array<float, 8>;
  Sums means{};
  Sums squares{};
  Sums signs{};
  Sums magnitudes{};
  Sums loads{};
  for (std::size_t first = 0; first < row_weights_.size(); first += means.size()) {
    for (std::size_t lane = 0; lane < means.size(); ++lane) {
      const float level = levels[first + lane];
      const float weighted = row_weights_[first + lane] * level;
      means[lane] += weighted;
      squares[lane] += weighted * level;
      signs[lane] += row_weights_[first + lane] * std::min(std::max(level, -1.0F), 1.0F);
      magnitudes[lane] += std::abs(weighted);
      loads[lane] += row_loads_us_[first + lane] * std::abs(level);
    }
  }
  const auto total = [](const Sums& sums) {
    return std::accumulate(sums.begin(), sums.end(), 0.0F);
  };
  const float mean = total(means);
  if (mean == 0) return total(loads);
  const float common = std::min(mean * mean / total(squares), 1.0F);
  for (std::size_t sum = 0; variances != nullptr && sum < variance_losses_.size(); ++sum)
    variances[sum] *= 1 - common * variance_losses_[sum];
  // Each driven row works against the columns' common voltage, whatever its own level.
  const float opposed = std::min(mean * total(signs) / total(magnitudes), 1.0F);
  return total(loads) * (1 - opposed * load_loss_);
}

}  // namespace acim::analog
