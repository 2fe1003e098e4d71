#pragma once

#include <vector>

#include "acim/config/chip.hpp"

namespace acim::config {

/// The user's device and firmware files, each with the key of the parameter that names it.
std::vector<Setting> named_files(const Chip& chip);

}  // namespace acim::config
