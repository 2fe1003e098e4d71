#include "study/file_digests.hpp"

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/config/files.hpp"
#include "acim/graph/files.hpp"

namespace acim::study {
namespace {

/// Stored results hold this hash of such files, and must stay comparable.
std::string fnv1a_64(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

}  // namespace

void record_chip(result::Result& result, const config::Chip& chip) {
  std::map<std::string, std::string> digests;
  for (const config::Setting& file : config::named_files(chip)) {
    // A missing file is for its reader to report.
    if (file_exists(file.value))
      digests[file.key] = within(file.key, [&] { return fnv1a_64(read_file(file.value)); });
  }
  result.chip = chip;
  result.files = digests.empty() ? std::nullopt : std::optional(std::move(digests));
}

void record_digest(result::Result& result, const std::string& name, const std::string& digest) {
  if (digest.empty()) return;
  if (!result.digests) result.digests.emplace();
  (*result.digests)[name] = digest;
}

void TensorDigest::add(std::span<const Tensor> tensors) {
  parts_.resize(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) parts_[i].add(tensors[i].bytes());
}

std::string TensorDigest::text() const {
  std::vector<std::string> digests;
  digests.reserve(parts_.size());
  for (const Digest& part : parts_) digests.push_back(part.text());
  return digests.empty() ? "" : joint_digest(digests);
}

std::string digest_of_model(const std::filesystem::path& model, const std::function<void()>& read) {
  // Once the job has opened each file, its digest is of what `read` saw, or is refused.
  const std::vector<std::filesystem::path> files = graph::files_of_model(model);
  for (const std::filesystem::path& file : files) InputFile(file).require_unchanged();
  read();
  std::vector<std::string> digests;
  digests.reserve(files.size());
  for (const std::filesystem::path& file : files) digests.push_back(digest_of_file(file));
  return joint_digest(digests);
}

std::string digest_of_samples(const Dataset& data, Index samples) {
  TensorDigest digest;
  for (Index sample = 0; sample < samples; ++sample) digest.add(data.load(sample));
  return digest.text();
}

}  // namespace acim::study
