#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "acim/base/files.hpp"

struct XXH3_state_s;

/// What tells contents apart: their 64-bit XXH3, as 16 hexadecimal digits. It is the same on every
/// machine and in every release, and no defence against forgery.
namespace acim {

/// Of bytes that arrive in parts.
class Digest {
 public:
  Digest();

  void add(std::span<const std::byte> bytes);
  std::string text() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

std::string digest_of(std::string_view bytes);
/// Of a regular file of any size.
std::string digest_of_file(const std::filesystem::path& file, Reading reading = Reading::input);
/// One digest for several, in their order. That of a single one is itself.
std::string joint_digest(const std::vector<std::string>& digests);

}  // namespace acim
