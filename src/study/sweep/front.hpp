#pragma once

#include <vector>

#include "acim/study/sweep.hpp"
#include "study/sweep/row.hpp"

namespace acim::study::sweep {

/// Accuracy, throughput, latency, energy and area, as far as some row has them.
std::vector<Objective> default_objectives(const std::vector<Row>& rows);

/// Those of `points` that no other one dominates with a lead of over `margin`, as a share, in some
/// objective. With a margin of 0 that is the Pareto front. Only rows that are ok and have every
/// objective take part.
std::vector<Index> near_front(const std::vector<Row>& rows, const std::vector<Index>& points,
                              const std::vector<Objective>& objectives, double margin);

}  // namespace acim::study::sweep
