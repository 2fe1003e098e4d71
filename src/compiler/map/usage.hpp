#pragma once

#include <span>

#include "compiler/map/mapping.hpp"

/// What one replica of a part takes of its node. The selection, the packing and the allocation all
/// ask here, so they agree to the byte.
namespace acim::compiler {

/// The tokens of a read that a replica with these steps keeps.
artifact::Turns tokens_kept(const Read& read, const Input& input, const artifact::Turns& steps);
/// How many of them can lie among `hold` neighbours.
Index tokens_among(const Read& read, const artifact::Turns& kept, Index hold);

struct Usage {
  perf::Cycles cycles;  ///< in a sample
  Index steps = 0;
  Index lasting_bytes = 0;  ///< live in every phase
  Index local_bytes = 0;    ///< live in its own
  /// Live from an earlier phase on: that phase, and the bytes.
  std::vector<std::pair<int, Index>> early_bytes;

  Index bytes() const;
};

Usage usage_of(const Dataflow& dataflow, std::span<const Choice> choices, const Stage& stage,
               const Choice& choice, const Part& part, const artifact::Turns& steps);

/// The share of its time that each kind of resource can be busy for, before queues form.
const perf::Cycles& comfortable_shares();
/// Whether the chip has one for all nodes, and not one in each.
bool is_shared(perf::Resource resource);

}  // namespace acim::compiler
