#pragma once

#include "acim/config/analog.hpp"

namespace acim::compiler {

/// What the mapper gives up in a layer because it would add analog error. Of the errors of cells
/// and wires, a mapping depends on nothing else.
struct Caution {
  bool avoids_empty_cells = false;
  bool avoids_sharing = false;  ///< of arrays, as long as the chip has enough of them

  bool operator==(const Caution&) const = default;
};

Caution caution_for(const config::AnalogConfig& analog);

}  // namespace acim::compiler
