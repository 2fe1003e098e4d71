#include "acim/compiler/caution.hpp"

#include "compiler/map/tiling.hpp"

namespace acim::compiler {

Caution caution_for(const config::AnalogConfig& analog) {
  return {.avoids_empty_cells = empty_cells_add_error(analog),
          .avoids_sharing = analog.wires.resistive()};
}

}  // namespace acim::compiler
