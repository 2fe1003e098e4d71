#pragma once

#include "compiler/map/dataflow.hpp"

namespace acim::compiler {

/// Lets the stages of a phase that have the same weights, such as an unrolled LSTM's steps, fire
/// the same cells, for as long as their buffers fill only half a tile.
void form_families(Dataflow& dataflow);

}  // namespace acim::compiler
