#pragma once

#include "compiler/quantise/passes.hpp"
#include "compiler/quantise/spread.hpp"

namespace acim::compiler::quantiser {

/// An operand's elements, each output channel's together, and how the product reads them.
struct Stored {
  Tensor values;
  kernel::Affine address;
};

struct Weights {
  Stored levels;  ///< int8 within the precision or, for int4, [-8, 7]; or a narrow float
  std::optional<Spread> scales{};        ///< of each output channel; 16-bit floats need none
  std::optional<Stored> block_scales{};  ///< for int4, in float16
};

/// The terms in each block, when the last axis of a reduction is cut into blocks.
Index block_length(const kernel::Operation& matmul, const config::ProductConfig& product);

/// Quantises the constant inputs[1] of a `matmul`, with no zero point. For int4 the
/// addresses count blocks and then their terms, in place of the reduction's last axis.
Weights quantise_weights(const kernel::Operation& matmul, const Tensor& constant,
                         const config::ProductConfig& product, const Precision& precision,
                         double fp8_peak);

}  // namespace acim::compiler::quantiser
