#include "acim/cli/common.hpp"
#include "acim/report/html.hpp"

namespace acim::cli {

Action html_report(Options& options) {
  const std::string& folder =
      options.required("DIR", "DIR", "The --out folder of a run or a sweep");
  return [&] { return print_text(report::write_html_report(folder).string() + "\n"); };
}

}  // namespace acim::cli
