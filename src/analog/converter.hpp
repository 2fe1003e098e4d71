#pragma once

#include <vector>

#include "acim/config/analog.hpp"
#include "analog/draws.hpp"

namespace acim::analog {

/// One ADC with its own errors. It works in LSB, with codes from 0 to 2^bits - 1.
class Converter {
 public:
  /// `zero_code` stands for a sum of zero, about which a gain error turns.
  Converter(const config::AdcConfig& config, double zero_code, RandomKey array, int index);

  /// Whether any converter can differ from plain rounding.
  static bool has_errors(const config::AdcConfig& config);

  /// The code, which is beyond the ends if the input is, and not whole without rounding.
  double convert(double input) const;

 private:
  /// The part of the input that is beyond the ends passes by the circuit.
  double resolve(double input) const;
  double approximate(double input) const;
  double amplify(double input) const;
  double nearest_code(double input) const;
  /// Of the threshold above `code`.
  double threshold_error(double code) const;

  config::AdcConfig::Model model_;
  bool rounding_;
  double top_;
  double zero_code_;
  double offset_ = 0;
  double gain_ = 1;
  double bow_ = 0;
  double bend_ = 0;
  double threshold_sigma_;
  RandomKey threshold_key_;
  /// From the top bit down: a DAC's weights in LSB, or each stage's ratio of capacitors.
  std::vector<double> capacitors_;
  double inverse_amplifier_gain_ = 0;
};

}  // namespace acim::analog
