#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "study/sweep/row.hpp"

namespace acim::study::sweep {

/// What one engine made of a point, and from what.
struct Record {
  std::string key;          ///< see Sources; empty in the folders of the first release
  std::string fingerprint;  ///< see Sources
  std::string result;       ///< the digest of the result's text
  Row row;

  bool has_result() const { return row.status == Status::ok; }
};

/// The files of one point: a record for each engine that ran it, and their results. That of the
/// table's row is result.json. A record is written before its result and holds its digest, so a
/// kill at any moment leaves either a point that is whole or one that is seen not to be.
class PointFolder {
 public:
  explicit PointFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  /// Whether a sweep has written here.
  bool is_ours() const;
  /// Without any that are damaged.
  std::vector<Record> records() const;
  std::optional<Record> record(Engine engine) const;

  /// Whether result.json is that record's, or is absent for a record of a failure.
  bool shows(const Record& record) const;
  /// Whether `show` can make it so.
  bool can_show(const Record& record) const;
  void show(const Record& record) const;

  /// Refuses a result.json that is not ours.
  void require_writable() const;
  /// `result` is empty for a failure. `before_change` is called once all bytes are on the disk.
  void store(const Record& record, const std::string& result,
             const std::function<void()>& before_change) const;
  /// Leaves other people's files, and with them the folder.
  void remove() const;

 private:
  std::filesystem::path file_of(Engine engine, std::string_view ending) const;
  /// Frees the name result.json for `engine`. Another engine's result gets a name of its own.
  void make_way_for(Engine engine) const;

  std::filesystem::path path_;
};

/// The entries of a folder whose names match a glob, in the order of their names.
std::vector<std::filesystem::path> files_like(const std::filesystem::path& folder,
                                              std::string_view pattern);
/// Removes what the OutputFiles of such names leave when their process is killed.
void remove_drafts(const std::filesystem::path& folder,
                   std::initializer_list<std::string_view> names);

}  // namespace acim::study::sweep
