#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "acim/base/integers.hpp"

/// Files, with InputErrors that name them.
namespace acim {

/// All of a file or a pipe, up to 2 GiB.
std::string read_file(const std::filesystem::path& file);

/// The text of a JSON or CSV file, up to 512 MiB: parsed, it takes many times its size.
std::string read_document(const std::filesystem::path& file);
/// Writes all of `bytes` or nothing.
void write_file(const std::filesystem::path& file, std::string_view bytes);

/// The file that another file in `folder` names. Refuses a name that leads out of the folder.
std::filesystem::path file_inside(const std::filesystem::path& folder, std::string_view name);

/// A regular file that several threads can read at once.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path file);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  Index size() const { return size_; }
  /// Fills all of `bytes`, or says that the file is truncated.
  void read_at(Index offset, std::span<std::byte> bytes) const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  Index size_ = 0;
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
