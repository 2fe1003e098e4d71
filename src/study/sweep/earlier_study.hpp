#pragma once

#include <optional>
#include <vector>

#include "acim/base/json.hpp"
#include "study/sweep/layout.hpp"
#include "study/sweep/point_folder.hpp"
#include "study/sweep/sources.hpp"

namespace acim::study::sweep {

/// What a sweep finds in its folder from another, and what becomes of it. The constructor only
/// reads.
class EarlierStudy {
 public:
  EarlierStudy(Layout layout, const Sources& sources);

  /// Whether this build of acimsim computed it. If not, none of its results can serve.
  bool is_from_this_build() const { return is_from_this_build_; }
  /// How many of its results are not those of a point of the new sweep.
  Index results_at_stake() const;
  /// Whether a study from another build has the same engine and axes as the new sweep, whose
  /// description is given, and no point that this lacks.
  bool is_repeated_by(const Json& description, const Space& space) const;

  /// Gives each point that the new sweep has too its new number, and removes the others.
  void renumber() const;
  /// Moves all of it into a folder of its own, and returns that.
  std::filesystem::path set_aside() const;

 private:
  struct Point {
    PointFolder folder;
    std::string key;
    bool has_result = false;
    bool is_wanted = false;
    std::optional<Index> number{};  ///< absent for a wanted one too, if it is a spare copy
  };

  void assign_numbers(const Sources& sources);

  Layout layout_;
  JsonReader description_;
  bool is_from_this_build_;
  std::string table_;  ///< empty if the study is not finished
  std::vector<Point> points_;
};

}  // namespace acim::study::sweep
