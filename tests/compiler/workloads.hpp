#pragma once

#include <string>

#include "acim/graph/graph.hpp"
#include "support/files.hpp"

namespace acim::compiler {

inline graph::Graph workload(const std::string& name) {
  return graph::import_onnx(test::shared_file("workloads") / name / "model.onnx");
}

}  // namespace acim::compiler
