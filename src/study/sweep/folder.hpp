#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "study/sweep/layout.hpp"
#include "study/sweep/row.hpp"
#include "study/sweep/sources.hpp"

namespace acim::study::sweep {

/// An advisory lock on a folder, which forked processes share.
class FolderLock {
 public:
  /// Makes the folder if it is missing. Waits for the lock, and gives `note` if it has to.
  FolderLock(const std::filesystem::path& folder, bool alone, std::string_view note = "");
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_ = -1;
};

/// The files of a sweep.
class Folder {
 public:
  /// Takes over what an earlier sweep left, and refuses if that would lose a result or replace a
  /// file that we did not write. Sweeps of a part of the points can use the folder at the same
  /// time; a sweep of them all waits until it is alone.
  Folder(const Request& request, const Space& space, const Sources& sources,
         const Json& description);

  std::filesystem::path table_file() const { return layout_.table(); }

  /// A row that need not be computed again. With `with_result`, result.json becomes its own.
  std::optional<Row> find(Index point, const Pass& pass, bool with_result) const;
  /// Refuses a result.json that is not ours.
  void require_writable(Index point) const;
  /// `result` is the text of result.json, or empty if the point failed.
  void store(Index point, const Pass& pass, const Row& row, const std::string& result) const;

  void finish(const Json& description, const std::string& table) const;

 private:
  void take_over(const Request& request, const Space& space, const Json& description) const;
  std::string fingerprint(Index point, bool with_accuracy) const;
  /// Until the points have their numbers, it does not say that they are this sweep's.
  std::string description_text(const Json& description, bool is_numbered) const;
  /// And its report. Neither may outlast a change to a point.
  void remove_table() const;

  Layout layout_;
  const Sources& sources_;
  std::optional<FolderLock> lock_;
};

}  // namespace acim::study::sweep
