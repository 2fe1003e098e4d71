#include "study/sweep/point_folder.hpp"

#include <algorithm>

#include "acim/base/digest.hpp"
#include "acim/base/files.hpp"
#include "acim/base/replace.hpp"
#include "acim/base/signals.hpp"
#include "acim/base/text.hpp"
#include "acim/report/html.hpp"
#include "acim/result/folder.hpp"

namespace acim::study::sweep {
namespace {

namespace fs = std::filesystem;
using result::kResultName;

constexpr std::string_view kRecordEnding = "row.json";
constexpr std::string_view kRecords = "*.row.json";

/// That of no text, if there is no file.
std::string digest_now(const fs::path& file) {
  return digest_of(is_taken(file) ? read_file(file, Reading::output) : "");
}

}  // namespace

std::vector<fs::path> files_like(const fs::path& folder, std::string_view pattern) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (matches_glob(pattern, entry.path().filename().string())) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void remove_drafts(const fs::path& folder, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const fs::path& draft : files_like(folder, fmt::format(".{}.*-*.part", name)))
      remove_file(draft);
  }
}

fs::path PointFolder::file_of(Engine engine, std::string_view ending) const {
  return path_ / fmt::format("{}.{}", name_of(engine), ending);
}

bool PointFolder::is_ours() const { return !files_like(path_, kRecords).empty(); }

std::optional<Record> PointFolder::record(Engine engine) const {
  const fs::path file = file_of(engine, kRecordEnding);
  if (!is_taken(file)) return std::nullopt;
  const std::string text = read_document(file, Reading::output);
  try {
    const JsonReader json = JsonReader::parse(text, file.string());
    Record found{"", json["fingerprint"].text(), json["result"].text(), decode_row(json["row"])};
    if (const auto key = json.find("key")) found.key = key->text();
    found.row.engine = engine;
    return found;
  } catch (const InputError&) {
    return std::nullopt;  // damaged, as by a power cut
  }
}

std::vector<Record> PointFolder::records() const {
  std::vector<Record> found;
  for (std::size_t engine = 0; engine < kEngineNames.size(); ++engine) {
    if (std::optional<Record> one = record(static_cast<Engine>(engine)))
      found.push_back(std::move(*one));
  }
  return found;
}

bool PointFolder::shows(const Record& record) const {
  return digest_now(path_ / kResultName) == record.result;
}

bool PointFolder::can_show(const Record& record) const {
  return digest_now(file_of(record.row.engine, kResultName)) == record.result;
}

void PointFolder::show(const Record& record) const {
  make_way_for(record.row.engine);
  if (record.has_result()) move_file(file_of(record.row.engine, kResultName), path_ / kResultName);
}

void PointFolder::make_way_for(Engine engine) const {
  const fs::path shown = path_ / kResultName;
  report::remove_html_report(path_);
  if (!is_taken(shown)) return;
  for (const Record& other : records()) {
    if (other.row.engine != engine && other.has_result() && shows(other))
      return move_file(shown, file_of(other.row.engine, kResultName));
  }
  remove_file(shown);
}

void PointFolder::require_writable() const {
  if (is_taken(path_ / kResultName) && !is_ours()) refuse_to_replace(path_ / kResultName);
}

void PointFolder::store(const Record& record, const std::string& result,
                        const std::function<void()>& before_change) const {
  remove_drafts(path_, {kResultName, kRecords});
  OutputFile record_file(file_of(record.row.engine, kRecordEnding));
  record_file.append(fmt::format(R"({{"key":"{}","fingerprint":"{}","result":"{}","row":{}}}{})",
                                 record.key, record.fingerprint, record.result, encode(record.row),
                                 '\n'));
  OutputFile result_file(path_ / kResultName);
  result_file.append(result);
  const HeldSignals until_whole;
  before_change();
  make_way_for(record.row.engine);
  remove_file(file_of(record.row.engine, kResultName));
  record_file.commit();
  if (record.has_result()) result_file.commit();
}

void PointFolder::remove() const {
  remove_drafts(path_, {kResultName, kRecords});
  report::remove_html_report(path_);
  remove_file(path_ / kResultName);
  for (std::size_t position = 0; position < kEngineNames.size(); ++position) {
    const auto engine = static_cast<Engine>(position);
    remove_file(file_of(engine, kResultName));
    remove_file(file_of(engine, kRecordEnding));
  }
  std::error_code holds_other_files;
  fs::remove(path_, holds_other_files);
}

}  // namespace acim::study::sweep
