#pragma once

#include <string>

#include "acim/config/io.hpp"

namespace acim::report {

std::string list_presets();

/// Every parameter with its value, unit, stage, provenance and meaning.
std::string chip_as_text(const config::DataSheet& sheet);
std::string chip_as_markdown(const config::DataSheet& sheet);
/// A description that loads again.
std::string chip_as_json(const config::DataSheet& sheet);

}  // namespace acim::report
