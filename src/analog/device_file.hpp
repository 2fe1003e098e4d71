#pragma once

#include <string>
#include <string_view>

#include "acim/analog/device.hpp"

namespace acim::analog {

/// `name` is the device's, and starts each error.
Device parse_device_json(std::string_view text, const std::string& name);
/// A measured table with the columns g_us and sigma_us, and perhaps shift_us, read_sigma_us, age_s.
Device parse_device_csv(std::string_view text, const std::string& name);

}  // namespace acim::analog
