#pragma once

#include <string>
#include <vector>

#include "study/sweep/row.hpp"
#include "study/sweep/space.hpp"

namespace acim::study::sweep {

/// The text of points.csv.
std::string format_table(const Space& space, const std::vector<Row>& rows);

/// For a terminal: how many of `points` ended in each way, with a reason for each kind of failure.
std::string status_text(const std::vector<Row>& rows, const std::vector<Index>& points);
/// For a terminal: the front, in the order given.
std::string front_text(const Space& space, const std::vector<Row>& rows,
                       const std::vector<Index>& front, const std::vector<Objective>& objectives);

}  // namespace acim::study::sweep
