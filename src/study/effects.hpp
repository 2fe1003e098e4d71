#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "acim/config/chip.hpp"

/// The chips of an error budget. Those for analog errors differ from the given one only in
/// `program` and `run` parameters, so one compiled program serves them all.
namespace acim::study {

struct Variant {
  std::string name;
  config::Chip chip;
};

/// For each effect that is on in some layer, the chip with that effect alone.
std::vector<Variant> each_effect_alone(const config::Chip& chip,
                                       std::span<const std::string> layers);

/// For each layer, the chip with its effects in that layer alone. What cannot differ by layer,
/// such as the wires, is off.
std::vector<Variant> each_layer_alone(const config::Chip& chip,
                                      std::span<const std::string> layers);

/// Which settings take a layer below the 8 bits and the scale for each channel that others have.
struct Narrowing {
  bool weights = false;
  bool inputs = false;
};
Narrowing narrowing_in(const config::Chip& chip, std::span<const std::string> layers);

/// The chip with only the `kept` of those settings, in the layers that `keeps`. It is for the
/// quantiser alone.
config::Chip narrowed_only(const config::Chip& chip, std::span<const std::string> layers,
                           Narrowing kept,
                           const std::function<bool(const std::string& layer)>& keeps);

}  // namespace acim::study
