#pragma once

#include "acim/artifact/program.hpp"

/// The part of `check` that asks whether a program fits the chip's arrays and memories.
namespace acim::artifact {

void check_array_sites(const Program& program);
/// Each region of a task lies inside its array and inside the task's product.
void check_regions(const Program& program, const Task& task);
/// No two regions of an array overlap, unless they are the same one.
void check_cells(const Program& program);
/// Buffers, outboxes and constants lie apart from each other, inside their node's memory.
void check_memory(const Program& program);

}  // namespace acim::artifact
