#pragma once

#include <deque>

#include "compiler/map/search.hpp"

namespace acim::compiler {

/// What the mapper gives up if the model does not fit otherwise.
struct Concessions {
  bool offloads = false;  ///< SIMD work that takes over half a tile's SRAM runs on the host
  bool shares = false;    ///< layers share arrays, though resistive wires make that add error
};

struct Candidates {
  std::deque<Candidate> found;
  Shortfall shortfall;        ///< if there are none
  double least_interval = 0;  ///< that any of their dataflows allows
};

/// The packed mappings that are worth scoring: with each home for the streams, and where SRAM holds
/// the chip back, with more relays, shallower buffers and several phases. If `any_will_do`, it
/// stops at the first.
Candidates list_candidates(const QuantisedGraph& network, const config::Chip& chip,
                           Concessions concessions, bool any_will_do);

}  // namespace acim::compiler
