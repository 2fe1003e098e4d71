#include "study/sweep/earlier_study.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "acim/base/csv.hpp"
#include "acim/base/files.hpp"
#include "acim/base/replace.hpp"
#include "acim/base/signals.hpp"
#include "study/result_folder.hpp"
#include "study/sweep/table.hpp"

namespace acim::study::sweep {
namespace {

namespace fs = std::filesystem;
using Cells = std::vector<std::string>;

/// Each row of a table, cut down to some columns. One that it lacks is empty.
std::vector<Cells> columns_of(const std::string& table, const std::vector<std::string>& names) {
  const std::vector<CsvLine> lines = split_csv(table);
  std::vector<Cells> rows;
  for (std::size_t line = 1; line < lines.size(); ++line) {
    Cells& row = rows.emplace_back();
    for (const std::string& name : names) {
      const Cells& header = lines.front().cells;
      const std::size_t column = std::ranges::find(header, name) - header.begin();
      const std::string cell = column < lines[line].cells.size() ? lines[line].cells[column] : "";
      row.push_back(name == "model" ? fs::path(cell).filename().string() : cell);
    }
  }
  return rows;
}

/// The first of PREFIX1, PREFIX2 and so on that is free.
fs::path unused_name(const std::string& prefix) {
  for (Index number = 1;; ++number) {
    if (fs::path name = prefix + std::to_string(number); !is_taken(name)) return name;
  }
}

}  // namespace

EarlierStudy::EarlierStudy(Layout layout, const Sources& sources)
    : layout_(std::move(layout)), description_(open_ours(layout_.description(), "varied")) {
  const std::optional<JsonReader> build = description_.find("build");
  is_from_this_build_ = build && build->text() == sources.build();
  if (is_taken(layout_.table())) table_ = read_file(layout_.table(), Reading::output);
  // A folder counts whatever its name, since a kill may have stopped `renumber` halfway.
  for (const fs::path& path : files_like(layout_.points(), "*")) {
    Point point{PointFolder(path), ""};
    if (!point.folder.is_ours()) continue;
    for (const Record& record : point.folder.records()) {
      if (is_from_this_build_) point.key = record.key;
      point.has_result = point.has_result || record.has_result();
    }
    points_.push_back(std::move(point));
  }
  assign_numbers(sources);
}

/// Sampling can draw a point twice, so a key may have several numbers.
void EarlierStudy::assign_numbers(const Sources& sources) {
  std::map<std::string, std::set<Index>> free_numbers;
  for (Index number = 0; number < sources.size(); ++number)
    free_numbers[sources.key(number)].insert(number);
  for (Point& point : points_) {
    const auto found = free_numbers.find(point.key);
    point.is_wanted = found != free_numbers.end();
    if (!point.is_wanted || found->second.empty()) continue;
    point.number = *found->second.begin();
    found->second.erase(found->second.begin());
  }
}

Index EarlierStudy::results_at_stake() const {
  // The table may be all that was kept of a study.
  const Index listed = std::ranges::count_if(columns_of(table_, {"status"}), [](const Cells& row) {
    return row.front() == name_of(Status::ok) || row.front() == name_of(Status::infeasible);
  });
  const Index stored = std::ranges::count_if(points_, &Point::has_result);
  const Index kept = std::ranges::count_if(
      points_, [](const Point& point) { return point.has_result && point.is_wanted; });
  return std::max(listed, stored) - kept;
}

bool EarlierStudy::is_repeated_by(const Json& description, const Space& space) const {
  for (const char* key : {"engine", "varied"}) {
    if (description_[key].json() != description[key]) return false;
  }
  std::vector<std::string> names{"model", "seed"};
  for (const Key& key : space.keys()) names.push_back(key.name);
  const std::vector<Cells> rows =
      columns_of(format_table(space, std::vector<Row>(space.size())), names);
  const std::set<Cells> wanted(rows.begin(), rows.end());
  return std::ranges::all_of(columns_of(table_, names),
                             [&](const Cells& row) { return wanted.contains(row); });
}

void EarlierStudy::renumber() const {
  std::vector<std::pair<fs::path, fs::path>> moves;
  for (const Point& point : points_) {
    const fs::path& old = point.folder.path();
    if (!point.number) {
      point.folder.remove();
    } else if (const fs::path wanted = layout_.point(*point.number); wanted != old) {
      const fs::path waiting = unused_name(wanted.string() + ".moving");
      move_file(old, waiting);
      moves.emplace_back(waiting, wanted);
    }
  }
  for (const auto& [waiting, wanted] : moves) {
    // What is left there is the user's, and is about another point.
    if (is_taken(wanted)) move_file(wanted, unused_name(wanted.string() + ".earlier"));
    move_file(waiting, wanted);
  }
}

fs::path EarlierStudy::set_aside() const {
  fs::path aside = unused_name((layout_.folder / "earlier").string());
  const HeldSignals until_whole;
  write_file(Layout{aside}.description(), read_file(layout_.description(), Reading::output));
  for (const fs::path& file : {layout_.table(), layout_.folder / "report.html", layout_.points()}) {
    if (is_taken(file)) move_file(file, aside / file.filename());
  }
  return aside;
}

}  // namespace acim::study::sweep
