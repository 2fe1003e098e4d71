#include "artifact/chip_files.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "acim/base/digest.hpp"
#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/config/files.hpp"
#include "acim/config/io.hpp"

namespace acim::artifact {
namespace {

Json encode_file(const std::string& bytes) {
  const auto is_ascii = [](unsigned char byte) { return byte > 0 && byte < 128; };
  if (std::ranges::all_of(bytes, is_ascii)) return {{"text", bytes}};
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return {{"hex", digits}};
}

std::string decode_file(const JsonReader& json) {
  json.allow_keys({"text", "hex"});
  if (json.members().size() != 1) json.refuse("give the file as either 'text' or 'hex'");
  if (const auto text = json.find("text")) return text->text();
  const std::string digits = json["hex"].text();
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    const char* const pair = &digits[at];
    unsigned char byte = 0;
    if (at + 2 > digits.size() || std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2)
      json["hex"].refuse("expected two hexadecimal digits for each byte; compile again");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

void write_chip(const config::Chip& chip, Json& root) {
  root["chip"] = config::chip_to_json(chip, config::FileNames::without_folder);
  for (const config::Setting& file : config::named_files(chip))
    root["files"][file.key] = encode_file(within(file.key, [&] { return read_file(file.value); }));
}

config::Chip read_chip(const JsonReader& root, const std::filesystem::path& artifact) {
  const JsonReader stored = root["chip"];
  Json chip = stored.json();
  if (const auto files = root.find("files")) {
    for (const JsonReader& file : files->members()) {
      std::string bytes = decode_file(file);
      // The file keeps its own name, which a result shows and which tells its format.
      const std::filesystem::path name = stored[file.key()].text();
      const std::filesystem::path inside =
          (std::filesystem::absolute(artifact) / digest_of(bytes) / name.filename())
              .lexically_normal();
      hold_file(inside, std::move(bytes));
      chip[file.key()] = inside.string();
    }
  }
  return config::chip_from_json(JsonReader(chip, stored.where()), artifact.parent_path());
}

}  // namespace acim::artifact
