#pragma once

#include "compiler/map/plan.hpp"

namespace acim::compiler {

/// The packed plan that best serves the chip's objective, with an interval of at least
/// `least_interval` in mind. Throws Shortfall if there is none.
Plan search(Planner& planner, double least_interval);

}  // namespace acim::compiler
