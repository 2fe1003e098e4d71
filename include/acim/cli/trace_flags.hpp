#pragma once

#include <string>
#include <vector>

#include "acim/base/trace.hpp"
#include "acim/cli/options.hpp"

namespace acim::cli {

/// --trace, --vcd, --trace-blocks and --trace-cycles. The action captures a copy.
class TraceFlags {
 public:
  explicit TraceFlags(Options& options);

  /// `simulates_chip` says whether the chosen engine has blocks to trace. Throws InputError.
  TraceOptions read(bool simulates_chip) const;

 private:
  const std::string& timeline_;
  const std::string& vcd_;
  const std::vector<std::string>& blocks_;
  const std::string& cycles_;
};

}  // namespace acim::cli
