#include "acim/base/replace.hpp"

#include <algorithm>
#include <optional>

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"

namespace acim {
namespace {

/// Absent unless it is a regular file.
std::optional<std::string> start_of(const std::filesystem::path& file) {
  constexpr Index kStartBytes = 16384;
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(file, unreadable)) return std::nullopt;
  const InputFile old(file, Reading::output);
  std::string start(std::min(old.size(), kStartBytes), '\0');
  old.read_at(0, std::as_writable_bytes(std::span(start)));
  return start;
}

}  // namespace

bool is_taken(const std::filesystem::path& file) {
  std::error_code unreadable;
  return std::filesystem::exists(std::filesystem::symlink_status(file, unreadable));
}

void refuse_to_replace(const std::filesystem::path& file) {
  fail<InputError>("'{}' exists, and acimsim did not write it; move it away or write elsewhere",
                   file.string());
}

void require_replaceable(const std::filesystem::path& file,
                         const std::function<bool(std::string_view start)>& is_ours) {
  if (!is_taken(file)) return;
  const std::optional<std::string> start = start_of(file);
  if (!start || (!start->empty() && !is_ours(*start))) refuse_to_replace(file);
}

void require_replaceable(const std::filesystem::path& file, std::string_view signature) {
  require_replaceable(file, [&](std::string_view start) { return start.starts_with(signature); });
}

void remove_if_ours(const std::filesystem::path& file, std::string_view signature) {
  if (start_of(file).value_or("").starts_with(signature)) remove_file(file);
}

}  // namespace acim
