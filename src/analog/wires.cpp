#include "acim/analog/wires.hpp"

#include "acim/base/error.hpp"
#include "analog/kernels.hpp"

namespace acim::analog {

Crossbar::Crossbar(const config::WiresConfig& wires, std::span<const int> row_positions,
                   std::span<const int> column_positions, int height)
    : circuit(wires.circuit),
      rows(static_cast<int>(row_positions.size())),
      columns(static_cast<int>(column_positions.size())),
      siemens(Index{rows} * columns) {
  int previous = -1;
  for (const int position : circuit == config::WiresConfig::Circuit::gated_source_lines
                                ? row_positions
                                : column_positions) {
    feed_ohm.push_back((position - previous) * wires.row_ohm);
    previous = position;
  }
  feed_ohm.front() += wires.driver_ohm;
  for (int row = 0; row < rows; ++row) {
    const int next = row + 1 < rows ? row_positions[row + 1] : height;
    drain_ohm.push_back((next - row_positions[row]) * wires.column_ohm);
  }
  drain_ohm.back() += wires.sense_ohm;
}

Readout read_columns(const Crossbar& crossbar, std::span<const double> volts) {
  ensure(std::ssize(volts) == crossbar.rows, "{} voltages for {} rows", volts.size(),
         crossbar.rows);
  return kernels::solve_wires(crossbar, volts);
}

std::vector<double> column_currents(const Crossbar& crossbar, std::span<const double> volts) {
  return read_columns(crossbar, volts).currents;
}

}  // namespace acim::analog
