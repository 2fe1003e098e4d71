#pragma once

#include <vector>

#include "analog/converter.hpp"
#include "analog/sensor.hpp"

namespace acim::analog {

/// What the chip has measured about a region's columns; an empty list corrects nothing.
struct Trim {
  std::vector<double> weight_errors;  ///< summed over rows, in stored steps
  std::vector<double> drift_gains;    ///< of the raw sums, the reference column's too
  std::vector<double> gains;          ///< of the totals
  std::vector<double> offsets;
};

/// The digital place value of each line of a firing's sums: [group][plane].
std::vector<float> line_places(const InputCode& inputs, const WeightCode& weights);

/// The ADCs' part of a firing: from sums to totals.
class Digitiser {
 public:
  Digitiser(const Site& site, const CellModel& model, const InputCode& inputs, const Trim& trim);

  void convert(const ColumnSums::Storage& sums, std::int32_t* totals, Index pitch,
               Activity& activity) const;

 private:
  void build_converters(const Site& site);
  void build_corrections(const Site& site, const InputCode& inputs, const Trim& trim);
  /// The slow way, one conversion at a time.
  void convert_each(const float* sums, Index sample, Index step, float* values,
                    Activity& activity) const;
  /// `noise` has a draw for each attempt, `stride` apart.
  double convert_one(const Converter& converter, float sum, const float* noise, Index stride,
                     int& retries, Activity& activity) const;

  config::AdcConfig config_;
  int columns_;
  int converted_columns_;  ///< with the reference column
  int width_;
  int planes_;
  double range_;
  double zero_code_;
  double top_code_;
  double zero_weight_ = 0;  ///< the raw sum of a zero weight for an input of one
  kernels::Quantiser quantiser_;
  std::vector<float> places_;
  kernels::Corrections corrections_;
  std::vector<Converter> converters_;  ///< in the order of the first round, if they are not plain
  RandomKey noise_key_;
};

}  // namespace acim::analog
