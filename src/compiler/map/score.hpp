#pragma once

#include <optional>

#include "compiler/map/candidates.hpp"

namespace acim::compiler {

/// A program that lacks only its ADC ranges.
struct Winner {
  artifact::Program program;
  double score = 0;  ///< by the chip's objective: cycles, or joules
};

/// Places and allocates the likeliest candidates, and keeps the one that the token simulation finds
/// best. If none can be allocated, leaves what they lacked in `candidates`.
std::optional<Winner> choose_winner(Candidates& candidates);

}  // namespace acim::compiler
