#pragma once

#include "compiler/map/usage.hpp"

namespace acim::compiler {

/// What must go on one node.
struct Piece {
  const Stage* stage = nullptr;
  const Part* part = nullptr;
  Usage usage;
  std::vector<int> sources{};  ///< earlier pieces that write much of what it reads
  int chip = 0;                ///< where it falls, if the layers fill the chips in order
};

/// Also notes each stage's first piece in the mapping.
std::vector<Piece> list_pieces(Mapping& mapping);

}  // namespace acim::compiler
