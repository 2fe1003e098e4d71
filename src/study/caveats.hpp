#pragma once

#include "study/workload.hpp"

/// What a reader must know before trusting a run's values.
namespace acim::study {

/// Names the settings, other than the defaults, that `option` leaves out by being exact.
void note_settings_left_out(std::string_view option, const config::Chip& chip, Notes& notes);

/// Names each effect at work in the program's layers whose model is not validated.
void note_unvalidated(const artifact::Program& program, const config::Chip& chip, Notes& notes);

}  // namespace acim::study
