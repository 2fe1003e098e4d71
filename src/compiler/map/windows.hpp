#pragma once

#include <optional>

#include "acim/artifact/program.hpp"

/// The least that a task must keep of a stream, in closed form.
namespace acim::compiler {

/// How the elements that a step reads of a stream move with its innermost step loop.
struct Slide {
  Index pitch = 0;  ///< from one step to the next
  Range first;      ///< that the first step reads, but for whole lines
  Index steps = 1;  ///< of that loop
  Index line = 0;   ///< from one line of the stream to the next; zero if it is read as one line
};

struct Footprint {
  Range window;  ///< of each token
  Index token_elements = 1;
  std::optional<Slide> slide;

  /// The tokens that a replica which takes these steps must keep.
  artifact::Turns tokens_for(const artifact::Turns& steps) const;
};

/// `terms` are the positions of the reduction that the task takes.
Footprint footprint_of(const artifact::Program& program, const artifact::Task& task, int tensor,
                       Range terms);

/// Drops the inputs of a `copy` that its guards rule out at every position.
void drop_unread_inputs(kernel::Operation& operation);

}  // namespace acim::compiler
