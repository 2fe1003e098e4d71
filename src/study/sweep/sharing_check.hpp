#pragma once

#include <string>
#include <vector>

#include "study/sweep/row.hpp"
#include "study/sweep/space.hpp"

namespace acim::study::sweep {

/// Maps a few extreme points for their own settings, in `workers` processes, and estimates them on
/// both that mapping and the shared one. Returns a warning about those that gain much, or nothing.
std::string check_shared_mappings(const Request& request, const Space& space,
                                  const std::vector<Row>& rows, Index workers);

}  // namespace acim::study::sweep
