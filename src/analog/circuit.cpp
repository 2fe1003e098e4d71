#include "analog/circuit.hpp"

#include <algorithm>

namespace acim::analog {
namespace {

void sort_unique(std::vector<int>& positions) {
  std::ranges::sort(positions);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
}

int rank(const std::vector<int>& positions, int position) {
  return static_cast<int>(std::ranges::lower_bound(positions, position) - positions.begin());
}

void insert(const Wiring& wiring, const Cells& cells, std::vector<Crossbar>& circuits) {
  for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
    std::vector<double>& siemens = circuits[wiring.circuit_of(crossbar)].siemens;
    for (int row = 0; row < cells.rows; ++row) {
      const std::span<const float> us = cells.row(crossbar, row);
      for (int column = 0; column < cells.columns; ++column) {
        siemens[wiring.position(crossbar, row, column)] = cells.mean_us(us[column]) * 1e-6;
      }
    }
  }
}

void insert_noise(const Wiring& wiring, const Cells& cells, std::vector<Crossbar>& circuits) {
  for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
    Crossbar& circuit = circuits[wiring.circuit_of(crossbar)];
    circuit.relative_variances.resize(circuit.siemens.size());
    for (int row = 0; row < cells.rows; ++row) {
      const float* variances_us2 = cells.model->read_variance_us2(cells.row(crossbar, row));
      for (int column = 0; column < cells.columns; ++column) {
        const Index cell = wiring.position(crossbar, row, column);
        const double us = circuit.siemens[cell] * 1e6;
        if (us > 0 && variances_us2[column] > 0)
          circuit.relative_variances[cell] = static_cast<float>(variances_us2[column] / (us * us));
      }
    }
  }
}

}  // namespace

std::vector<Wiring> Wiring::connect(std::span<const Site> sites, std::span<const Cells> cells) {
  const config::AnalogConfig& config = sites.front().config();
  const int stacked = config.wires.interleaved ? 2 : 1;
  std::vector<int> rows;
  std::vector<int> columns;
  int crossbars = 0;
  for (const Site& site : sites) {
    for (int row = 0; row < site.layout.rows * stacked; ++row)
      rows.push_back(site.layout.first_row * stacked + row);
    columns.insert(columns.end(), site.physical_columns.begin(), site.physical_columns.end());
    crossbars = std::max(crossbars, site.config().weights.cells_per_weight());
  }
  sort_unique(rows);
  sort_unique(columns);
  const auto circuits = std::make_shared<std::vector<Crossbar>>(
      crossbars / stacked, Crossbar(config.wires, rows, columns, config.array.rows * stacked));

  std::vector<Wiring> wirings(sites.size());
  for (std::size_t i = 0; i < sites.size(); ++i) {
    Wiring& wiring = wirings[i];
    wiring.circuits_ = circuits;
    wiring.stacked_ = stacked;
    for (int row = 0; row < sites[i].layout.rows; ++row) {
      wiring.rows_.push_back(rank(rows, (sites[i].layout.first_row + row) * stacked));
    }
    for (const int column : sites[i].physical_columns)
      wiring.columns_.push_back(rank(columns, column));
    insert(wiring, cells[i], *circuits);
    if (cells[i].model->read_variance_us2) insert_noise(wiring, cells[i], *circuits);
  }
  return wirings;
}

void Wiring::linearise(std::span<Wiring> wirings) {
  const auto effective = std::make_shared<std::vector<std::vector<double>>>();
  for (const Crossbar& circuit : wirings.front().circuits())
    effective->push_back(effective_siemens(circuit));
  for (Wiring& wiring : wirings) wiring.effective_ = effective;
}

std::vector<double> Wiring::volts(const float* drive, double volts_per_level) const {
  std::vector<double> volts(circuits().front().rows);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    volts[rows_[row]] = drive[row] * volts_per_level;
    if (stacked_ == 2) volts[rows_[row] + 1] = -volts[rows_[row]];
  }
  return volts;
}

}  // namespace acim::analog
