#pragma once

#include <variant>

#include "analog/digitiser.hpp"

namespace acim::analog {

/// An ideal chip's region: the integer sum in one pass, whatever the encoding.
class ExactPath {
 public:
  ExactPath(const Site& site, const Cells& nominal);

  static Index block() { return 32; }
  void sense(const Firings& firings, const std::uint8_t* inputs, Index pitch,
             ColumnSums::Storage& out) const;
  void convert(const ColumnSums::Storage& sums, std::int32_t* totals, Index pitch,
               Activity& activity) const;

 private:
  Drivers drivers_;
  PackedMatrix weights_;
  std::vector<std::int32_t> zero_point_sums_;
};

struct AnalogPath : Sensor, Digitiser {};

struct ProgrammedRegion::State {
  std::variant<ExactPath, AnalogPath> path;
  ProgrammingCost cost;
  Health health;
  int drives;  ///< of each phase
};

}  // namespace acim::analog
