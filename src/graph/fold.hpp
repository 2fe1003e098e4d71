#pragma once

#include <span>

#include "acim/kernel/operation.hpp"

namespace acim::graph {

/// Throws InputError if a constant of this shape would be too large to compute at import.
void require_foldable(const Shape& shape);

/// The result of an operation that reads only constants.
Tensor fold(const kernel::Operation& operation, std::span<const kernel::Declaration> tensors,
            DType type);

/// The same for an operation on integers, or one that only moves elements. Shape arithmetic needs
/// all 64 bits, where the kernels' lanes have 32.
Tensor fold_exactly(const kernel::Operation& operation,
                    std::span<const kernel::Declaration> tensors, DType type);

}  // namespace acim::graph
