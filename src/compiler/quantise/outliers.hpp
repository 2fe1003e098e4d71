#pragma once

#include <span>
#include <vector>

#include "acim/base/tensor.hpp"

/// The arithmetic of balancing: by how much to shrink each channel of an activation.
namespace acim::compiler::quantiser {

/// What calibration saw of each channel of a tensor.
struct ChannelStatistics {
  struct Channel {
    float least = 0;
    float most = 0;
    double sum = 0;
    double squares = 0;
  };
  std::vector<Channel> channels;
  Index tokens = 0;

  void observe(std::span<const float> values, Index width);
  void add(const ChannelStatistics& other);
  bool is_usable() const;
};

/// A channel is stored as (value - centre) / divisor.
struct Balance {
  std::vector<double> centres;
  std::vector<double> divisors;
};

/// Weights that read the tensor: a row for each output, and a column for each channel.
struct ReadingWeights {
  Tensor matrix;
  double levels = 0;        ///< on each side of zero
  bool keeps_grid = false;  ///< the model's own, which any divisor would take them off
};

/// The balance with the least expected error of rounding, of activations and weights together.
/// The activation's range will have `steps`.
Balance balance_against(const ChannelStatistics& seen, std::span<const ReadingWeights> readers,
                        double steps);

/// Each channel's largest magnitude, but no less than the median channel's: one that was quiet in
/// calibration may not stay so.
std::vector<double> cautious_peaks(const ChannelStatistics& seen);

}  // namespace acim::compiler::quantiser
