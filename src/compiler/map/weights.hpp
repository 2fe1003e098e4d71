#pragma once

#include <span>

#include "compiler/map/tiling.hpp"

namespace acim::compiler {

/// The blocks of one task's regions, and where their weights come from.
struct Matrix {
  int task = 0;
  WeightLayout layout;
  std::vector<Block> blocks;
};

/// Gives every region its weights. Each of them is one of the matrices', or a copy.
void write_weights(artifact::Program& program, std::span<const Matrix> matrices);

}  // namespace acim::compiler
