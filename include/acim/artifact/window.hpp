#pragma once

#include <algorithm>

#include "acim/artifact/program.hpp"

namespace acim::artifact {

/// The part of a stream that a buffer keeps, in elements or in bytes. A *position* counts only what
/// is kept, from the start of a sample, so any run of the stream is one range of positions.
struct Window {
  Index token = 1;  ///< the size of one
  Range part;       ///< of each token
  Turns turns;      ///< among a sample's tokens

  bool operator==(const Window&) const = default;

  bool keeps_all() const { return part.size() == token && turns.takes_all(); }
  Window in_bytes(Index element_bytes) const {
    return {token * element_bytes, {part.first * element_bytes, part.end * element_bytes}, turns};
  }

  /// A history lies below zero, in the stream and among the positions.
  Index position(Index place) const {
    const Index number = floor_div(place, token);
    const Index inside = std::clamp<Index>(place - number * token - part.first, 0, part.size());
    if (turns.takes_all()) return number * part.size() + inside;
    return turns.before(number) * part.size() + (turns.takes(number) ? inside : 0);
  }
  Range positions(Range run) const {
    return keeps_all() ? run : Range{position(run.first), position(run.end)};
  }

  /// Calls `visit` with the runs of the stream that have these positions.
  template <class Visit>
  void for_each_source(Range positions, Visit&& visit) const {
    if (keeps_all()) return visit(positions);
    const Index size = part.size();
    for (Index kept = floor_div(positions.first, size); kept * size < positions.end; ++kept) {
      const Range inside = overlap(positions, {kept * size, (kept + 1) * size});
      const Index number = turns.takes_all() ? kept : turns.nth(kept);
      const Index shift = number * token + part.first - kept * size;
      visit(Range{inside.first + shift, inside.end + shift});
    }
  }
};

inline Window window_of(const Program& program, const Buffer& buffer) {
  return {program.flows[buffer.tensor].token_elements, buffer.window, buffer.turns};
}

}  // namespace acim::artifact
