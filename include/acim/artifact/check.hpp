#pragma once

#include "acim/artifact/program.hpp"

namespace acim::artifact {

/// Throws InputError, naming the task and the field, unless the program is whole and fits its chip.
/// Whether it can make progress is the simulation's to say.
void check(const Program& program);

}  // namespace acim::artifact
