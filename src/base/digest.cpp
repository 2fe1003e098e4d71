#include "acim/base/digest.hpp"

#include <xxhash.h>

#include <algorithm>
#include <new>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"

namespace acim {

Digest::Digest() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void Digest::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string Digest::text() const {
  return fmt::format("{:016x}", XXH3_64bits_digest(state_.get()));
}

std::string digest_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string digest_of_file(const std::filesystem::path& file, Reading reading) {
  constexpr Index kBlockBytes = Index{1} << 18;
  const InputFile input(file, reading);
  Digest digest;
  std::vector<std::byte> block;
  for (Index offset = 0; offset < input.size(); offset += kBlockBytes) {
    block.resize(std::min(kBlockBytes, input.size() - offset));
    input.read_at(offset, block);
    digest.add(block);
  }
  return digest.text();
}

std::string joint_digest(const std::vector<std::string>& digests) {
  return digests.size() == 1 ? digests.front() : digest_of(join(digests, ""));
}

}  // namespace acim
