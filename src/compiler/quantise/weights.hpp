#pragma once

#include "compiler/quantise/spread.hpp"

namespace acim::compiler::quantiser {

struct Weights {
  Tensor levels;  ///< int8 within [-127, 127]: each output channel's weights lie together
  kernel::Affine address;
  Spread scales;
};

/// Quantises the constant inputs[1] of a `matmul`, symmetrically for each output channel.
Weights quantise_weights(const kernel::Operation& matmul, const Tensor& constant);

}  // namespace acim::compiler::quantiser
