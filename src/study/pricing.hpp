#pragma once

#include "acim/artifact/program.hpp"
#include "acim/result/measurement.hpp"
#include "acim/result/result.hpp"

/// Tells the pricing in `result` what each of a program's layers takes of the chip.
namespace acim::study {

void add_area(result::Result& result, const artifact::Program& program);

/// Once the summary has its times. A sample bears the static power of `period_cycles`.
void add_energy(result::Result& result, const artifact::Program& program,
                const result::Measurement& measurement, double period_cycles);

}  // namespace acim::study
