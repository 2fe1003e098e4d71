#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

/// No command replaces a file that acimsim did not write.
namespace acim {

/// Whether anything has this name, even a broken link.
bool is_taken(const std::filesystem::path& file);
[[noreturn]] void refuse_to_replace(const std::filesystem::path& file);

/// Refuses a file with content, unless `is_ours` knows its first few thousand bytes.
void require_replaceable(const std::filesystem::path& file,
                         const std::function<bool(std::string_view start)>& is_ours);
/// The same for a kind of file that always starts with `signature`.
void require_replaceable(const std::filesystem::path& file, std::string_view signature);

/// Removes such a file, and leaves any other.
void remove_if_ours(const std::filesystem::path& file, std::string_view signature);

}  // namespace acim
