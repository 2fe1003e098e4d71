#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "study/sweep/row.hpp"
#include "study/sweep/sources.hpp"

namespace acim::study::sweep {

/// The files of a sweep. Beside each result.json lies a record of the row, of what it was computed
/// from and of the result's digest. The record is written first, so a kill at any moment leaves
/// either a point that is whole or one that is seen not to be.
class Folder {
 public:
  /// Refuses a folder with files of our names that we did not write. Sweeps of a part of the points
  /// can use it at the same time; a sweep of them all waits until it is alone.
  Folder(std::filesystem::path path, const Sources& sources, bool whole, const Json& description);
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::filesystem::path table_file() const { return path_ / "points.csv"; }

  /// A row that need not be computed again. With `with_result`, result.json must be its own.
  std::optional<Row> find(Index point, const Pass& pass, bool with_result) const;
  /// Refuses a result.json that is not ours.
  void require_writable(Index point) const;
  /// `result` is the text of result.json, or empty if the point failed.
  void store(Index point, const Pass& pass, const Row& row, const std::string& result) const;

  void remove_table() const;
  /// Also removes what earlier sweeps left for points that now have no row or did not run.
  void finish(const Json& description, const std::string& table,
              const std::vector<Row>& rows) const;

 private:
  std::filesystem::path folder_of(Index point) const;
  std::filesystem::path record_of(Index point, const Pass& pass) const;
  std::string fingerprint(Index point, const Pass& pass) const;
  void describe(const Json& description) const;
  void remove_point(Index point) const;

  std::filesystem::path path_;
  const Sources& sources_;
  int lock_ = -1;
};

}  // namespace acim::study::sweep
