#pragma once

#include <string>

#include "acim/result/result.hpp"

namespace acim::report {

/// Whether a long table keeps only the layers that matter most.
enum class Layers { fold, all };

/// A run on one screen, followed by its experiments.
std::string summary_text(const result::Result& result, Layers layers = Layers::fold);

/// How a compiled model lies on its chip.
std::string mapping_text(const result::Result& result, Layers layers = Layers::fold);

}  // namespace acim::report
