#pragma once

#include "acim/result/result.hpp"

namespace acim::study {

/// Gives a result its chip. That names a user's device and firmware files, so the result also
/// takes a digest of what they hold, which is the same on every machine.
void record_chip(result::Result& result, const config::Chip& chip);

}  // namespace acim::study
