#pragma once

#include <functional>
#include <optional>

#include "compiler/map/mapping.hpp"

namespace acim::compiler {

/// The cycles for a sample on another chip, if the model fits that.
using Trial = std::function<std::optional<double>(const config::Chip&)>;

/// Throws InputError with the layer and the shortfall, and the changes that `trial` finds to help.
[[noreturn]] void refuse(Shortfall shortfall, const config::Chip& chip, const Trial& trial);

}  // namespace acim::compiler
