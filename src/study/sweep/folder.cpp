#include "study/sweep/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "acim/base/files.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "study/result_folder.hpp"

namespace acim::study::sweep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderFormat = "acimsim sweep folder";
constexpr std::string_view kRecords = "*.row.json";

std::vector<fs::path> files_like(const fs::path& folder, std::string_view pattern) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (matches_glob(pattern, entry.path().filename().string())) files.push_back(entry.path());
  }
  return files;
}

void remove_file(const fs::path& file) {
  std::error_code error;
  fs::remove(file, error);
  require(!error, "cannot remove '{}': {}", file.string(), error.message());
}

/// What an OutputFile leaves when its process is killed.
void remove_drafts(const fs::path& folder, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const fs::path& draft : files_like(folder, fmt::format(".{}.*-*.part", name)))
      remove_file(draft);
  }
}

void require_sweep_folder(const fs::path& folder) {
  // Looked for first: a sweep that starts at the same time writes its description before these.
  for (const fs::path& file : {folder / "points.csv", folder / "points"}) {
    if (is_taken(file) && !is_taken(folder / "sweep.json")) refuse_to_replace(file);
  }
  if (is_taken(folder / "sweep.json")) open_ours(folder / "sweep.json", "varied");
}

}  // namespace

Folder::Folder(fs::path path, const Sources& sources, bool whole, const Json& description)
    : path_(std::move(path)), sources_(sources) {
  require_sweep_folder(path_);
  std::error_code error;
  fs::create_directories(path_, error);
  require(!error, "cannot make the folder '{}': {}", path_.string(), error.message());
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int mode = whole ? LOCK_EX : LOCK_SH;
  if (flock(lock_, mode | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    log_note(fmt::format("waiting for another sweep to finish with '{}'", path_.string()));
    flock(lock_, mode);
  }
  if (whole) remove_drafts(path_, {"sweep.json", "points.csv"});
  if (!is_taken(path_ / "sweep.json")) describe(description);
}

Folder::~Folder() { close(lock_); }

fs::path Folder::folder_of(Index point) const {
  return path_ / "points" / fmt::format("{:05}", point);
}

fs::path Folder::record_of(Index point, const Pass& pass) const {
  return folder_of(point) / fmt::format("{}.row.json", name_of(pass.engine));
}

std::string Folder::fingerprint(Index point, const Pass& pass) const {
  return sources_.fingerprint(point) + (pass.with_accuracy ? " with accuracy" : "");
}

std::optional<Row> Folder::find(Index point, const Pass& pass, bool with_result) const {
  if (!is_taken(record_of(point, pass))) return std::nullopt;
  const fs::path result = folder_of(point) / "result.json";
  try {
    const JsonReader record = JsonReader::open(record_of(point, pass));
    if (record["fingerprint"].text() != fingerprint(point, pass)) return std::nullopt;
    Row row = decode_row(record["row"]);
    // These say more about the host than about the point.
    if (row.status == Status::timed_out || row.status == Status::crashed) return std::nullopt;
    if (with_result || row.status != Status::ok) {
      const std::string text = is_taken(result) ? read_file(result) : "";
      if (record["result"].text() != digest_of(text)) return std::nullopt;
    }
    return row;
  } catch (const InputError&) {
    return std::nullopt;  // damaged, as by a power cut
  }
}

void Folder::require_writable(Index point) const {
  const fs::path result = folder_of(point) / "result.json";
  if (is_taken(result) && files_like(folder_of(point), kRecords).empty()) refuse_to_replace(result);
}

void Folder::store(Index point, const Pass& pass, const Row& row, const std::string& result) const {
  sources_.require_unchanged();
  const fs::path folder = folder_of(point);
  remove_drafts(folder, {"result.json", kRecords});
  remove_file(folder / "result.json");
  write_file(record_of(point, pass),
             fmt::format(R"({{"fingerprint":"{}","result":"{}","row":{}}}{})",
                         fingerprint(point, pass), digest_of(result), encode(row), '\n'));
  if (!result.empty()) write_file(folder / "result.json", result);
}

void Folder::remove_table() const { remove_file(table_file()); }

void Folder::describe(const Json& description) const {
  Json json{{"format", std::string(kFolderFormat)}, {"format_version", 1}};
  json.update(description);
  write_file(path_ / "sweep.json", format_json(json));
}

void Folder::remove_point(Index point) const {
  const fs::path folder = folder_of(point);
  const std::vector<fs::path> records = files_like(folder, kRecords);
  if (records.empty()) return;
  remove_drafts(folder, {"result.json", kRecords});
  remove_file(folder / "result.json");
  for (const fs::path& record : records) remove_file(record);
  std::error_code holds_other_files;
  fs::remove(folder, holds_other_files);
}

void Folder::finish(const Json& description, const std::string& table,
                    const std::vector<Row>& rows) const {
  remove_table();
  for (const fs::path& folder : files_like(path_ / "points", "*")) {
    const std::optional<double> number = as_number(folder.filename().string());
    if (!number || *number < 0 || *number > kMostPoints) continue;
    const auto point = static_cast<Index>(*number);
    if (point >= std::ssize(rows) || rows[point].status == Status::excluded) remove_point(point);
  }
  describe(description);
  write_file(table_file(), table);
}

}  // namespace acim::study::sweep
