#pragma once

#include "study/workload.hpp"

namespace acim::study {

/// Imports a model, whose dynamic dimensions get the sizes that the request or its data give, and
/// finds its batch.
graph::Graph import_sized(const CompileRequest& request, Notes& notes);

}  // namespace acim::study
