#include "acim/base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <utility>

#include "acim/base/error.hpp"
#include "acim/base/replace.hpp"
#include "acim/base/signals.hpp"
#include "base/ledger.hpp"

namespace acim {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostWholeBytes = std::size_t{1} << 31;
constexpr std::size_t kMostDocumentBytes = std::size_t{1} << 29;

[[noreturn]] void cannot(std::string_view verb, const fs::path& file, int error = errno) {
  fail_on_file(fmt::format("cannot {} '{}': {}", verb, file.string(),
                           std::generic_category().message(error)));
}

std::string read_up_to(const fs::path& file, std::size_t most_bytes) {
  const auto require_room = [&](std::size_t bytes) {
    require(bytes <= most_bytes, "'{}' is larger than the limit of {} MiB; is it the right file?",
            file.native(), most_bytes >> 20);
  };
  std::error_code unsized;
  require(!fs::is_character_file(file, unsized), "cannot read '{}': it is a device, not a file",
          file.native());
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rbe"),
                                                               std::fclose);
  if (!stream) cannot("read", file);
  const FileVersion before = ledger::version_of(fileno(stream.get()));
  std::string bytes;
  if (const auto size = fs::file_size(file, unsized); !unsized) {
    require_room(size);
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), stream.get())) {
    require_room(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  if (std::ferror(stream.get()) != 0) cannot("read", file);
  if (!unsized) ledger::require_same(file, before, ledger::version_of(fileno(stream.get())));
  return bytes;
}

std::string read_whole(const fs::path& file, std::size_t most_bytes, Reading reading) {
  const auto read = [&] { return read_up_to(file, most_bytes); };
  return reading == Reading::input ? ledger::read_once(file, read) : read();
}

/// With links followed, as far as they exist.
fs::path real_path(const fs::path& file) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(fs::absolute(file), error);
  if (error) cannot("read", file, error.value());
  return real;
}

}  // namespace

std::string read_file(const fs::path& file, Reading reading) {
  return read_whole(file, kMostWholeBytes, reading);
}

std::string read_document(const fs::path& file, Reading reading) {
  return read_whole(file, kMostDocumentBytes, reading);
}

void write_file(const fs::path& file, std::string_view bytes) {
  OutputFile output(file);
  output.append(bytes);
  output.commit();
}

void remove_file(const fs::path& file) {
  std::error_code error;
  fs::remove(file, error);
  if (error) cannot("remove", file, error.value());
}

void move_file(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) cannot("move", from);
}

fs::path file_inside(const fs::path& folder, std::string_view name) {
  const auto descends = [](const fs::path& way) {
    return !way.empty() && way.is_relative() && *way.begin() != "..";
  };
  const fs::path relative = fs::path(name).lexically_normal();
  require(descends(relative),
          "'{}' leads out of the folder of the file that names it; put it in that folder", name);
  require(descends(real_path(folder / relative).lexically_relative(real_path(folder / "."))),
          "'{}' is a link that leads out of the folder of the file that names it, as in a Hugging "
          "Face cache; copy the folder with `cp -rL`",
          name);
  return folder / relative;
}

InputFile::InputFile(fs::path file, Reading reading) : path_(std::move(file)), reading_(reading) {
  std::error_code error;
  const bool is_regular = fs::is_regular_file(path_, error);
  if (error) cannot("read", path_, error.value());
  if (fs::is_directory(path_, error)) cannot("read", path_, EISDIR);
  require(is_regular, "cannot read '{}': it must be a regular file", path_.string());
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) cannot("read", path_);
  version_ = ledger::version_of(descriptor_);
  try {
    if (reading == Reading::input) ledger::note_opened(path_, version_);
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read_at(Index offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const Index count = pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0) cannot("read", path_);
    require_unchanged();  // a write shows in the file's times before it does in its bytes
    require(count > 0, "'{}' is truncated: it ends before byte {}", path_.native(),
            offset + std::ssize(bytes));
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void InputFile::require_unchanged() const {
  if (reading_ == Reading::input)
    ledger::require_same(path_, version_, ledger::version_of(descriptor_));
}

OutputFile::OutputFile(fs::path file) : path_(std::move(file)) {
  static std::atomic<int> drafts = 0;
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  require(!fs::exists(status) || fs::is_regular_file(status),
          "cannot write '{}': it exists and is not a regular file", path_.string());
  if (path_.has_parent_path()) {
    fs::create_directories(path_.parent_path(), error);
    if (error) cannot("make the folder", path_.parent_path(), error.value());
  }
  // In a container, a killed process may have left a draft under this very process number.
  do {
    draft_ = path_.parent_path() /
             fmt::format(".{}.{}-{}.part", path_.filename().string(), getpid(), drafts++);
  } while (is_taken(draft_));
  const HeldSignals until_noted;
  descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) cannot("write", path_);
  note_unfinished(draft_.c_str());
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  unlink(draft_.c_str());
  forget_unfinished(draft_.c_str());
}

void OutputFile::write_at(Index offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const Index count = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0) {
      const int error = errno;
      close(std::exchange(descriptor_, -1));  // with a gap in it, the file must never appear
      cannot("write", path_, error);
    }
    bytes = bytes.subspan(count);
    offset += count;
  }
  size_ = std::max(size_, offset);
}

void OutputFile::commit() {
  const int closed = close(std::exchange(descriptor_, -1));
  if (closed != 0 || std::rename(draft_.c_str(), path_.c_str()) != 0) cannot("write", path_);
}

}  // namespace acim
