#include "report/diff/outputs.hpp"

#include <algorithm>
#include <deque>

#include "acim/base/digest.hpp"
#include "acim/base/json.hpp"
#include "acim/base/npy.hpp"
#include "acim/base/replace.hpp"
#include "acim/base/signals.hpp"
#include "acim/report/html.hpp"
#include "acim/result/folder.hpp"

namespace acim::report {
namespace {

namespace fs = std::filesystem;

bool heads_a_folder(const fs::path& result) {
  return result.filename() == result::kResultName && is_taken(result);
}

std::string digest_of_array(const fs::path& file) {
  const NpyReader reader(file);
  Digest digest;
  for (Index row = 0; row < reader.rows(); ++row) digest.add(reader.read({row, row + 1}).bytes());
  return digest.text();
}

void copy_into(const fs::path& file, OutputFile& copy) {
  constexpr Index kBlockBytes = Index{1} << 20;
  const InputFile original(file);
  std::vector<std::byte> block;
  for (Index offset = 0; offset < original.size(); offset += kBlockBytes) {
    block.resize(std::min(kBlockBytes, original.size() - offset));
    original.read_at(offset, block);
    copy.append(block);
  }
}

std::vector<std::string> files_found_beside(const fs::path& result) {
  if (!heads_a_folder(result)) return {};
  std::vector<std::string> names = result::files_beside(JsonReader::open(result));
  std::erase_if(names, [&](const auto& name) { return !is_taken(result.parent_path() / name); });
  return names;
}

}  // namespace

std::optional<std::string> digest_of_outputs(const fs::path& result) {
  if (!heads_a_folder(result)) return std::nullopt;
  const std::optional<JsonReader> outputs = JsonReader::open(result).find("outputs");
  if (!outputs || outputs->items().empty()) return std::nullopt;
  std::vector<std::string> digests;
  for (const std::size_t count = outputs->items().size(); digests.size() < count;) {
    const fs::path file = result.parent_path() / result::output_name(digests.size());
    if (!is_taken(file)) return std::nullopt;
    digests.push_back(digest_of_array(file));
  }
  return joint_digest(digests);
}

void replace_result(const fs::path& from, const fs::path& to) {
  const fs::path folder = to.parent_path();
  const std::vector<std::string> earlier = files_found_beside(to);
  std::deque<OutputFile> copies;
  copy_into(from, copies.emplace_back(to));
  for (const std::string& name : files_found_beside(from)) {
    if (std::ranges::count(earlier, name) != 0)
      copy_into(from.parent_path() / name, copies.emplace_back(folder / name));
  }
  const HeldSignals until_whole;
  if (heads_a_folder(to)) remove_html_report(folder);
  for (const std::string& name : earlier) remove_file(folder / name);
  for (OutputFile& copy : copies) copy.commit();
}

}  // namespace acim::report
