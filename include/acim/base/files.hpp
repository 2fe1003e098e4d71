#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "acim/base/integers.hpp"

/// Files, with InputErrors that name them.
namespace acim {

enum class Reading {
  input,   ///< one version of the file serves a whole job; see JobFiles
  output,  ///< as it is now, for a file that the job itself writes or replaces
};

/// All of a file or a pipe, up to 2 GiB.
std::string read_file(const std::filesystem::path& file, Reading reading = Reading::input);

/// The text of a JSON or CSV file, up to 512 MiB: parsed, it takes many times its size.
std::string read_document(const std::filesystem::path& file, Reading reading = Reading::input);

/// Has those two give `bytes` for this name for as long as the process lives. It is for a file that
/// lies inside another, and the name must be one that no other content can get.
void hold_file(const std::filesystem::path& file, std::string bytes);
/// Whether those two would find it: on the disk, held, or read earlier in the job.
bool file_exists(const std::filesystem::path& file);

/// Throws an InputError for which the disk is to blame, and not what a file holds.
[[noreturn]] void fail_on_file(const std::string& message);

/// Writes all of `bytes` or nothing.
void write_file(const std::filesystem::path& file, std::string_view bytes);

/// Does nothing if there is none.
void remove_file(const std::filesystem::path& file);
/// Also moves a folder.
void move_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// The file that another file in `folder` names. Refuses a name that leads out of the folder.
std::filesystem::path file_inside(const std::filesystem::path& folder, std::string_view name);

/// What the system says of a file, by which a change shows.
struct FileVersion {
  std::uint64_t inode = 0;
  Index size = 0;
  std::uint64_t written_ns = 0;
  std::uint64_t changed_ns = 0;
  std::uint64_t links = 0;
};

/// A regular file that several threads can read at once. An input never gives bytes of two
/// versions: a read fails if the file has been written since it was opened.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path file, Reading reading = Reading::input);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  Index size() const { return version_.size; }
  /// Fills all of `bytes`, or says that the file is truncated.
  void read_at(Index offset, std::span<std::byte> bytes) const;

  /// For a library that reads the file itself. Call `require_unchanged` when it has finished.
  int descriptor() const { return descriptor_; }
  void require_unchanged() const;

 private:
  std::filesystem::path path_;
  Reading reading_;
  int descriptor_ = -1;
  FileVersion version_;
};

/// A file that appears under its name only at `commit`, so a failure never leaves a part of one.
class OutputFile {
 public:
  /// Makes the folders above the file.
  explicit OutputFile(std::filesystem::path file);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(std::span<const std::byte> bytes) { write_at(size_, bytes); }
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }
  void write_at(Index offset, std::span<const std::byte> bytes);
  void commit();

  /// Where the bytes are until then.
  const std::filesystem::path& draft() const { return draft_; }

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
  Index size_ = 0;
};

}  // namespace acim
