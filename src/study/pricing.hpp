#pragma once

#include "acim/artifact/program.hpp"
#include "acim/result/measurement.hpp"
#include "acim/result/result.hpp"

/// Tells the pricing in `result` what each of a program's layers takes of the chip.
namespace acim::study {

void add_area(result::Result& result, const artifact::Program& program);

/// Once the summary has its times.
void add_energy(result::Result& result, const artifact::Program& program,
                const result::Measurement& measurement);

}  // namespace acim::study
