#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <span>

#include "acim/report/diff.hpp"
#include "acim/report/table.hpp"

namespace acim::report {
namespace {

constexpr std::size_t kFoldedRows = 10;
constexpr std::size_t kFoldedCellBytes = 72;

/// Names come from models, so they may hold anything.
std::string printable(std::string text, Rows rows) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, '?');
  if (rows == Rows::all || text.size() <= kFoldedCellBytes) return text;
  const std::size_t space = text.rfind(' ', kFoldedCellBytes);
  return space == std::string::npos ? text : text.substr(0, space) + " ...";
}

/// Numeric references mean the same in XML and in Markdown.
std::string escaped(std::string_view text, std::string_view special) {
  std::string safe;
  for (const char letter : text) {
    const bool plain = special.find(letter) == std::string_view::npos;
    safe += plain ? std::string(1, letter) : fmt::format("&#{};", static_cast<int>(letter));
  }
  return safe;
}

std::string as_xml(std::string_view text) { return escaped(text, "&<>\""); }
std::string as_markdown(std::string_view text) { return escaped(text, "&<>|*`[]\\~$"); }

std::vector<std::string> cells_of(const Difference& difference, Rows rows) {
  std::string change;
  std::string share;
  if (difference.change) {
    const bool whole = std::trunc(*difference.change) == *difference.change;
    change = fmt::format("{:+.{}g}", *difference.change, whole ? 15 : 4);
    share = difference.old_size == 0
                ? "from 0"
                : fmt::format("{:+.4g}%", 100 * *difference.change / difference.old_size);
  }
  return {printable(difference.name, Rows::all), printable(difference.old_value, rows),
          printable(difference.new_value, rows), change, share};
}

std::span<const Difference> shown(const DifferenceGroup& group, Rows rows) {
  const std::span all(group.differences);
  return rows == Rows::all ? all : all.first(std::min(all.size(), kFoldedRows));
}

std::string fold_note(const DifferenceGroup& group, Rows rows) {
  const Index hidden = std::ssize(group.differences) - std::ssize(shown(group, rows));
  return hidden == 0 ? "" : fmt::format("and {} more, which --all lists\n", grouped(hidden));
}

std::string heading_of(const DifferenceGroup& group) {
  return fmt::format("{} ({})", group.title, grouped(std::ssize(group.differences)));
}

std::string table_of(const DifferenceGroup& group, Rows rows) {
  Table table({{heading_of(group), Table::Align::left}, {"old"}, {"new"}, {"change"}, {"share"}});
  for (const Difference& difference : shown(group, rows)) table.add(cells_of(difference, rows));
  return table.text() + fold_note(group, rows);
}

std::string verdict(const Comparison& comparison) {
  const Index count = comparison.differences();
  std::string text =
      fmt::format("{} in {}", count == 0 ? "No differences" : counted(count, "difference"),
                  counted(comparison.values, "value"));
  if (comparison.tolerated > 0) text += "; " + grouped(comparison.tolerated) + " within tolerance";
  if (comparison.ignored > 0) text += "; " + grouped(comparison.ignored) + " ignored";
  if (comparison.outputs_unchecked) text += "; only one result has a digest of its outputs";
  return text;
}

}  // namespace

std::string diff_text(const Comparison& comparison, Rows rows) {
  std::string text;
  for (const DifferenceGroup& group : comparison.groups) {
    if (!group.differences.empty()) text += table_of(group, rows) + "\n";
  }
  return text + verdict(comparison) + "\n";
}

std::string diff_markdown(const Comparison& comparison, Rows rows) {
  std::string text = fmt::format("**{}**\n", verdict(comparison));
  for (const DifferenceGroup& group : comparison.groups) {
    if (group.differences.empty()) continue;
    text += fmt::format("\n| {} | Old | New | Change | Share |\n|---|--:|--:|--:|--:|\n",
                        heading_of(group));
    for (const Difference& difference : shown(group, rows)) {
      for (const std::string& cell : cells_of(difference, rows)) {
        text += fmt::format("| {} ", as_markdown(cell));
      }
      text += "|\n";
    }
    if (const std::string note = fold_note(group, rows); !note.empty()) text += "\n" + note;
  }
  return text;
}

std::string diff_junit(const Comparison& comparison, std::string_view suite) {
  const std::string name = as_xml(printable(std::string(suite), Rows::all));
  std::string cases;
  Index failures = 0;
  for (const DifferenceGroup& group : comparison.groups) {
    cases += fmt::format(R"(    <testcase classname="{}" name="{}">)", name, group.title);
    if (!group.differences.empty()) {
      ++failures;
      cases += fmt::format(R"(<failure message="{}">{}</failure>)",
                           counted(std::ssize(group.differences), "difference"),
                           as_xml(table_of(group, Rows::all)));
    }
    cases += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0">
{}  </testsuite>
</testsuites>
)",
                     name, comparison.groups.size(), failures, cases);
}

}  // namespace acim::report
