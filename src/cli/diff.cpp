#include "acim/report/diff.hpp"
#include "acim/cli/common.hpp"

namespace acim::cli {

Action diff(Options& options) {
  const auto& old_result = options.required("OLD", "FILE|DIR", "The result to hold to");
  const auto& new_result = options.required("NEW", "FILE|DIR", "The result to check");
  const auto& tolerances =
      options.repeated("--tolerance", "PATTERN=AMOUNT",
                       "Let numbers move by 3, 0.5% or 3,0.5%; the last match wins");
  const auto& ignored = options.repeated("--ignore", "PATTERN", "Let values change, come and go");
  const bool& all = options.flag("--all", "List every difference, not only the largest");
  const auto& junit = options.text("--junit", "FILE", "Write the verdict as JUnit XML");
  const auto& markdown = options.text("--markdown", "FILE", "Write the differences as Markdown");
  const bool& update = options.flag("--update", "Replace or create OLD with NEW, and succeed");
  return [&] {
    const report::Rows rows = all ? report::Rows::all : report::Rows::fold;
    report::DiffRules rules{{}, ignored};
    for (const auto& text : tolerances) rules.tolerances.push_back(report::parse_tolerance(text));
    const report::DiffOutcome outcome =
        report::diff_results({old_result, new_result, rules, rows, junit, markdown, update});
    print_text(outcome.text);
    return outcome.accepted ? 0 : 1;
  };
}

}  // namespace acim::cli
