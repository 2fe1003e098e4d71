#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "acim/config/analog.hpp"

namespace acim::analog {

/// Linear cells on resistive wires. Rows are fed at column 0, supply lines at row 0, and columns
/// are sensed at 0 V beyond the last row.
struct Crossbar {
  /// Has only the listed rows and columns of an array of `height` rows: the others hold no cells,
  /// so they are just lengths of wire. Both lists ascend. All cells start open.
  Crossbar(const config::WiresConfig& wires, std::span<const int> row_positions,
           std::span<const int> column_positions, int height);

  config::WiresConfig::Circuit circuit;
  int rows;
  int columns;
  std::vector<double> siemens;  ///< [rows][columns]
  /// The same way, the variance of a read over the conductance squared. Empty without such noise.
  std::vector<float> relative_variances;
  /// In front of each cell of a row, or of a supply line; the first includes the driver.
  std::vector<double> feed_ohm;
  /// Behind each cell of a column; the last includes the sense circuit.
  std::vector<double> drain_ohm;
};

/// One value for each column.
struct Readout {
  explicit Readout(std::size_t columns) : currents(columns), variances(columns), drawn(columns) {}

  std::vector<double> currents;   ///< into its sense circuit
  std::vector<double> variances;  ///< of those, from the noise of its own cells
  std::vector<double> drawn;      ///< the current that its cells take from drivers of either sign
};

/// With gated source lines, all `volts` that are not zero must be equal.
Readout read_columns(const Crossbar& crossbar, std::span<const double> volts);
std::vector<double> column_currents(const Crossbar& crossbar, std::span<const double> volts);

/// For driven rows: [rows][columns], the current of each column for one volt on each row.
std::vector<double> effective_siemens(const Crossbar& crossbar);

/// An ngspice deck that prints each column's current as i(vsense_CROSSBAR_COLUMN).
std::string spice_netlist(std::span<const Crossbar> crossbars, std::span<const double> volts);

/// A crossbar and the row voltages to solve it for, from a JSON file.
struct WireCase {
  static WireCase read(const std::filesystem::path& path);

  /// [vector][column], by the method that firings use for this circuit.
  std::vector<std::vector<double>> currents_a() const;

  Crossbar crossbar;
  std::vector<std::vector<double>> volts;
};

}  // namespace acim::analog
