#pragma once

#include "acim/artifact/job.hpp"
#include "acim/result/measurement.hpp"

namespace acim::soc {

/// The `cycle` engine or, for a job without values, `timing`. Builds the chip and a host in the
/// current SystemC kernel, so a process can call it once. Throws ChipFailure.
result::Measurement simulate(const artifact::Job& job);

/// The same for a process that then reports and ends: the chip is never freed. SystemC takes a
/// tenth of a short run to forget thousands of modules.
result::Measurement simulate_before_exit(const artifact::Job& job);

/// The same with the tiles built in a seeded random order, which must change nothing.
result::Measurement simulate_in_order(const artifact::Job& job,
                                      std::optional<std::uint64_t> build_order);

}  // namespace acim::soc
