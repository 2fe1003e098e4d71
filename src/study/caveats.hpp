#pragma once

#include "study/workload.hpp"

/// What a reader must know before trusting a run's values.
namespace acim::study {

/// Names the settings, other than the defaults, that `option` leaves out by being exact.
void note_settings_left_out(std::string_view option, const config::Chip& chip, Notes& notes);

/// Says so if an artifact holds 8-bit levels for layers that have fewer bits.
void note_second_rounding(const artifact::Program& program, bool ideal, Notes& notes);

/// Names each effect at work in the program's layers whose model is not validated.
void note_unvalidated(const artifact::Program& program, const config::Chip& chip, Notes& notes);

/// Names the `digital.*` settings that no task of the program meets, and an accumulator that its
/// sums might overflow unseen.
void note_digital_settings(const artifact::Program& program,
                           std::span<const config::Setting> settings, bool has_values,
                           Notes& notes);

/// Says so if the DRAM is the limit because steps that are too short fetch the weights again.
void note_reloads(const artifact::Program& program, Notes& notes);

/// Says which figures are for an inference, if a sample holds several.
void note_batch(Index batch, Notes& notes);

}  // namespace acim::study
