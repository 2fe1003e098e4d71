#pragma once

#include <optional>
#include <string>
#include <vector>

#include "study/bottleneck.hpp"

/// Which settings are worth a trial, as "KEY=VALUE". Each turns a parameter by a factor of two, so
/// that gains compare.
namespace acim::study {

/// Those that make a resource quicker with the same program, the likeliest first.
std::vector<std::string> levers_on(const artifact::Program& program, const perf::Load& load);

/// Those that shorten a wait with the same program.
std::vector<std::string> levers_on(const config::Chip& chip, Wait wait);

/// The likeliest of those that gain only through another mapping.
std::optional<std::string> mapping_lever(const result::Result& result,
                                         const artifact::Program& program, const Busy& busiest,
                                         bool is_saturated);

/// Those that take away what slows the chip and the estimator leaves out.
std::vector<std::string> unmodelled_levers(const config::Chip& chip);

}  // namespace acim::study
