#pragma once

#include <string>

#include "acim/config/analog.hpp"

namespace acim::report {

/// "lower adc.step_cycles or adc.bits, or raise adc.count": the changes that would most shorten a
/// firing of so many conversions. Empty if every parameter that it depends on is at its limit.
std::string shorten_firing(const config::AnalogConfig& analog, Index conversions);

}  // namespace acim::report
