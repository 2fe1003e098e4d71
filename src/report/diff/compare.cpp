#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/job_files.hpp"
#include "acim/base/replace.hpp"
#include "acim/base/text.hpp"
#include "acim/report/diff.hpp"
#include "report/diff/outputs.hpp"
#include "report/diff/values.hpp"

namespace acim::report {
namespace {

namespace fs = std::filesystem;

// The groups: one for each ResultPart, then these two.
constexpr std::size_t kMissingGroup = 4;
constexpr std::size_t kAddedGroup = 5;

/// A misspelt pattern would otherwise leave its values under another rule, unnoticed.
void require_match(const std::string& pattern, const std::vector<std::string>& names) {
  if (std::ranges::none_of(names, [&](const auto& name) { return matches_glob(pattern, name); })) {
    fail<InputError>("the pattern '{}' matches nothing in either result; {}", pattern,
                     suggest(pattern, names));
  }
}

std::vector<std::string> names_in_either(const ResultValues& before, const ResultValues& after) {
  std::vector<std::string> names;
  for (const auto& value : before) names.push_back(value.first);
  for (const auto& value : after) {
    if (!before.contains(value.first)) names.push_back(value.first);
  }
  return names;
}

bool is_tolerated(const Difference& difference, const std::vector<Tolerance>& tolerances) {
  const auto rule = std::find_if(tolerances.rbegin(), tolerances.rend(), [&](const auto& each) {
    return matches_glob(each.pattern, difference.name);
  });
  if (!difference.change || rule == tolerances.rend()) return false;
  // 29 % of 100 is a hair under 29 in binary.
  constexpr double kRounding = 1 + 4 * std::numeric_limits<double>::epsilon();
  return std::abs(*difference.change) <=
         (rule->absolute + rule->relative * difference.old_size) * kRounding;
}

std::optional<Difference> difference_between(const std::string& name, const ResultValue& before,
                                             const ResultValue& after) {
  Difference difference{name, before.text, after.text, std::nullopt};
  if (before.number && after.number) {
    if (*before.number == *after.number) return std::nullopt;
    difference.change = static_cast<double>(*after.number - *before.number);
    difference.old_size = static_cast<double>(std::abs(*before.number));
  } else if (before.text == after.text) {
    return std::nullopt;
  }
  return difference;
}

/// By share of the old value, so units do not matter. Changed words have no size, and come last.
bool is_larger(const Difference& one, const Difference& other) {
  const auto size = [](const Difference& difference) {
    const double change = std::abs(difference.change.value_or(0));
    return std::tuple(change == 0 ? 0 : change / difference.old_size, change);
  };
  return size(one) > size(other);
}

bool is_our_junit(std::string_view start) {
  return matches_glob(R"(<?xml *<testsuites>*<testcase classname="*" name="Settings">*)", start);
}

/// Its first line is the verdict in bold, as in "2 differences in 90 values".
bool is_our_markdown(std::string_view start) {
  const std::string_view line = start.substr(0, start.find('\n'));
  return line.starts_with("**") && matches_glob("* difference* in * value*", line);
}

void require_report_file(const fs::path& file, bool (*is_ours)(std::string_view start),
                         const DiffRequest& request) {
  if (file.empty()) return;
  for (const fs::path& result : {request.old_result, request.new_result}) {
    std::error_code absent;
    require(!fs::equivalent(file, result_file(result), absent),
            "'{}' is one of the results; write the report to another file", file.string());
  }
  require_replaceable(file, is_ours);
}

}  // namespace

Tolerance parse_tolerance(std::string_view text) {
  return within(fmt::format("the tolerance '{}'", text), [&] {
    const std::size_t equals = text.rfind('=');
    require(equals != std::string_view::npos && equals > 0 && equals + 1 < text.size(),
            "write PATTERN=AMOUNT, as in '*.busy_cycles=3' or 'summary.*=0.5%'");
    Tolerance tolerance{std::string(text.substr(0, equals))};
    for (std::string amount : split(text.substr(equals + 1), ',')) {
      const bool relative = amount.ends_with('%');
      if (relative) amount.pop_back();
      const double value = parse_number(amount, 0, 1e18);
      tolerance.relative += relative ? value / 100 : 0;
      tolerance.absolute += relative ? 0 : value;
    }
    return tolerance;
  });
}

Index Comparison::differences() const {
  Index count = 0;
  for (const DifferenceGroup& group : groups) count += std::ssize(group.differences);
  return count;
}

fs::path result_file(const fs::path& file_or_folder) {
  std::error_code absent;
  const fs::file_status status = fs::status(file_or_folder, absent);
  const bool folder =
      fs::exists(status) ? fs::is_directory(status) : file_or_folder.extension() != ".json";
  return folder ? file_or_folder / "result.json" : file_or_folder;
}

Comparison compare_results(const fs::path& old_file, const fs::path& new_file,
                           const DiffRules& rules) {
  const ResultValues before = read_values(old_file);
  const ResultValues after = read_values(new_file);
  std::vector<std::string> names = names_in_either(before, after);
  for (const Tolerance& tolerance : rules.tolerances) require_match(tolerance.pattern, names);
  for (const std::string& pattern : rules.ignored) require_match(pattern, names);
  // A result may lack a digest. If that is because it used no such file, its settings say so.
  std::erase_if(names, [&](const std::string& name) {
    const bool is_digest = name.starts_with("files.") || name.starts_with("digests.");
    return is_digest && !(before.contains(name) && after.contains(name));
  });

  Comparison comparison;
  const std::string outputs(kOutputsDigest);
  comparison.outputs_unchecked = before.contains(outputs) != after.contains(outputs);
  for (const char* title : {"Settings", "Summary", "Counters", "Details", "Missing", "Added"}) {
    comparison.groups.push_back({title, {}});
  }
  const auto note = [&](std::size_t group, Difference difference) {
    comparison.groups[group].differences.push_back(std::move(difference));
  };
  for (const std::string& name : names) {
    const auto covers = [&](const std::string& pattern) { return matches_glob(pattern, name); };
    if (std::ranges::any_of(rules.ignored, covers)) {
      ++comparison.ignored;
    } else if (!after.contains(name)) {
      note(kMissingGroup, {name, before.at(name).text, "", std::nullopt});
    } else if (!before.contains(name)) {
      note(kAddedGroup, {name, "", after.at(name).text, std::nullopt});
    } else if (const auto difference = difference_between(name, before.at(name), after.at(name))) {
      const bool is_measured = before.at(name).is_measured && after.at(name).is_measured;
      if (is_measured && is_tolerated(*difference, rules.tolerances)) {
        ++comparison.tolerated;
      } else {
        note(static_cast<std::size_t>(before.at(name).part), *difference);
      }
    }
  }
  comparison.values = std::ssize(names) - comparison.ignored;
  for (DifferenceGroup& group : comparison.groups) {
    std::ranges::stable_sort(group.differences, is_larger);
  }
  return comparison;
}

DiffOutcome diff_results(const DiffRequest& request) {
  require_report_file(request.junit, is_our_junit, request);
  require_report_file(request.markdown, is_our_markdown, request);
  require(request.junit.empty() || request.junit != request.markdown,
          "--junit and --markdown need a file each");
  const JobFiles files;
  const fs::path old_file = result_file(request.old_result);
  const fs::path new_file = result_file(request.new_result);
  std::error_code absent;
  const bool create = request.update && !fs::exists(old_file, absent);
  // Comparing first proves that an update replaces a result, and with a result.
  const Comparison comparison =
      compare_results(create ? new_file : old_file, new_file, request.rules);
  if (!request.junit.empty())
    write_file(request.junit, diff_junit(comparison, request.old_result.string()));
  if (!request.markdown.empty())
    write_file(request.markdown, diff_markdown(comparison, request.rows));
  const std::string text = diff_text(comparison, request.rows);
  if (!request.update) return {text, comparison.differences() == 0};
  require(fs::is_regular_file(new_file), "'{}' must be a regular file to update from",
          new_file.string());
  replace_result(new_file, old_file);
  return {fmt::format("{} {}\n", create ? "Created" : text + "Updated", old_file.string()), true};
}

}  // namespace acim::report
