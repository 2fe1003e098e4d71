#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "acim/base/integers.hpp"

/// Compares two results value by value. docs/regression.md says how values are named.
namespace acim::report {

/// A measured number may move by `absolute`, plus `relative` times the size of its old value.
struct Tolerance {
  std::string pattern;
  double absolute = 0;
  double relative = 0;
};

/// From "PATTERN=3", "PATTERN=0.5%" or "PATTERN=3,0.5%".
Tolerance parse_tolerance(std::string_view text);

struct DiffRules {
  std::vector<Tolerance> tolerances;  ///< the last that matches a name applies
  std::vector<std::string> ignored;   ///< patterns of names that may change, come and go
};

struct Difference {
  std::string name;
  std::string old_value;         ///< empty if the value was added
  std::string new_value;         ///< empty if it is missing
  std::optional<double> change;  ///< between two numbers
  double old_size = 0;           ///< the old number without its sign
};

struct DifferenceGroup {
  std::string title;
  std::vector<Difference> differences;  ///< the largest first
};

struct Comparison {
  std::vector<DifferenceGroup> groups;  ///< always the same ones, empty or not
  Index values = 0;                     ///< in either result, without the ignored
  Index tolerated = 0;
  Index ignored = 0;
  bool outputs_unchecked = false;  ///< only one result has a digest of them

  Index differences() const;
};

/// The file itself, or the result.json of a folder.
std::filesystem::path result_file(const std::filesystem::path& file_or_folder);

/// Reads any keys, so results of other releases compare too. Refuses a pattern that matches
/// nothing.
Comparison compare_results(const std::filesystem::path& old_file,
                           const std::filesystem::path& new_file, const DiffRules& rules);

/// Whether a long group keeps only its largest differences.
enum class Rows { fold, all };

std::string diff_text(const Comparison& comparison, Rows rows);
std::string diff_markdown(const Comparison& comparison, Rows rows);
/// A suite with one test case for each group.
std::string diff_junit(const Comparison& comparison, std::string_view suite);

struct DiffRequest {
  std::filesystem::path old_result;  ///< a file or a folder
  std::filesystem::path new_result;
  DiffRules rules;
  Rows rows = Rows::fold;
  std::filesystem::path junit;  ///< written unless empty
  std::filesystem::path markdown;
  bool update = false;  ///< replace the old result with the new, or create it
};

struct DiffOutcome {
  std::string text;
  bool accepted = false;  ///< nothing differs, or the old result was updated
};

/// All of `acimsim diff`.
DiffOutcome diff_results(const DiffRequest& request);

}  // namespace acim::report
