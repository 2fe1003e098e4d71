#pragma once

#include <random>

#include "compiler/map/search.hpp"

namespace acim::compiler {

/// Local search. Selection judges each stage by the chip's totals, so it cannot see that pieces
/// pack unevenly or get in each other's way. Small changes, judged by their outcome, can.
class Neighbours {
 public:
  /// The mapping with a few stages chosen otherwise and everything packed afresh, if that fits.
  std::optional<Candidate> draw(const Mapping& mapping);

  /// Walks to neighbours whose loads are lower, for a time that does not grow with the model.
  Candidate descend(Candidate from, double least_interval);

 private:
  Index below(Index count) { return static_cast<Index>(random_() % count); }
  int draw_stage(const Mapping& mapping);

  std::mt19937 random_;
};

}  // namespace acim::compiler
