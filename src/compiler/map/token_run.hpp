#pragma once

#include <vector>

#include "acim/artifact/program.hpp"

namespace acim::compiler {

/// For each task, a number of tokens for each of its buffers.
using BufferSizes = std::vector<std::vector<Index>>;

/// Runs one sample without time, and whenever tasks wait for each other in a circle, grows the
/// cheapest full buffer on it. The sample leaves every buffer empty, so sizes that get through one
/// get through any number; and since a step that can start stays able to, in any order of steps.
/// No buffer outgrows `enough`, which must be sizes that cannot deadlock.
BufferSizes grow_until_live(const artifact::Program& program, BufferSizes sizes,
                            const BufferSizes& enough);

}  // namespace acim::compiler
