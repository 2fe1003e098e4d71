#pragma once

#include <algorithm>

#include "acim/base/integers.hpp"

namespace acim::artifact {

/// A regular share of a sequence: `run` neighbours from `first` on, and again every `stride`.
/// `first` may be negative, and what lies below zero then does not count.
struct Turns {
  Index first = 0;
  Index run = 1;
  Index stride = 1;

  bool operator==(const Turns&) const = default;

  bool takes_all() const { return run == stride && first <= 0; }
  bool takes(Index position) const {
    return position >= first && (position - first) % stride < run;
  }
  /// How many of the positions from zero to below `end` it takes.
  Index before(Index end) const { return within(end - first) - within(-first); }
  /// The position of the one that it takes after `count` others.
  Index nth(Index count) const {
    count += within(-first);
    return first + (run == 1 ? count * stride : count / run * stride + count % run);
  }

 private:
  Index within(Index length) const {
    return length <= 0 ? 0 : length / stride * run + std::min(length % stride, run);
  }
};

}  // namespace acim::artifact
