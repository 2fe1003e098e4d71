#pragma once

#include <vector>

#include "compiler/map/cuts.hpp"

namespace acim::compiler {

/// A cut, summed up by the first and largest of its shares.
struct Option {
  Cut cut;
  Index slices = 1;  ///< along the results
  Index shards = 1;  ///< along the reduction
  Index steps = 1;   ///< in a sample, over all replicas
  Share first;
  double fill = 1;          ///< the mean share's size over the first's
  Cycle array_cycles = 0;   ///< of a step on the busiest array, in a tile of its own
  bool whole_width = true;  ///< no block is narrower than the arrays and the layer allow
};

/// The cuts whose tasks each fit a tile's arrays and keep to the user's settings. A stage that adds
/// up shards is cut no wider than they are, and takes as many pixels a step: `like` says how.
std::vector<Option> list_options(const Dataflow& dataflow, const Stage& stage,
                                 const Cut* like = nullptr);

/// All shares of an option, a slice's shards together.
std::vector<Share> make_shares(const Dataflow& dataflow, const Stage& stage, const Option& option);

}  // namespace acim::compiler
