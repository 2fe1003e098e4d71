#pragma once

#include <span>
#include <string>
#include <vector>

#include "acim/config/chip.hpp"

/// The chips of an error budget. They differ from the given one only in `program` and `run`
/// parameters, so one compiled program serves them all.
namespace acim::study {

struct Variant {
  std::string name;
  config::Chip chip;
};

/// The effects that are compiled in and so stay in every variant, such as narrow weights; or empty.
std::string built_in_effects(const config::Chip& chip, std::span<const std::string> layers);

/// For each effect that is on in some layer, the chip with that effect alone.
std::vector<Variant> each_effect_alone(const config::Chip& chip,
                                       std::span<const std::string> layers);

/// For each layer, the chip with its effects in that layer alone. What cannot differ by layer,
/// such as the wires, is off.
std::vector<Variant> each_layer_alone(const config::Chip& chip,
                                      std::span<const std::string> layers);

}  // namespace acim::study
