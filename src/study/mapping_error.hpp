#pragma once

#include "study/workload.hpp"

/// What a program's mapping does to its analog error.
namespace acim::study {

/// Whether some weights are in arrays more than once, so that their device errors average out.
bool copies_weights(const artifact::Program& program);

/// The chip on which the mapper stores every weight once.
config::Chip without_copies(config::Chip chip);

/// Whether the mapper would take the same care over the program's layers on both chips.
bool need_same_caution(const artifact::Program& program, const config::Chip& one,
                       const config::Chip& other);

/// For an artifact, whose mapping is fixed: says so if that adds error on `chip`.
void note_mapping_error(const artifact::Program& program, const config::Chip& chip, Notes& notes);

}  // namespace acim::study
