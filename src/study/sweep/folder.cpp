#include "study/sweep/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "acim/base/digest.hpp"
#include "acim/base/files.hpp"
#include "acim/base/log.hpp"
#include "acim/base/signals.hpp"
#include "acim/report/html.hpp"
#include "acim/report/table.hpp"
#include "study/result_folder.hpp"
#include "study/sweep/earlier_study.hpp"
#include "study/sweep/point_folder.hpp"

namespace acim::study::sweep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderFormat = "acimsim sweep folder";

bool holds_text(const fs::path& file, const std::string& text) {
  return is_taken(file) && read_file(file, Reading::output) == text;
}

}  // namespace

FolderLock::FolderLock(const fs::path& folder, bool alone, std::string_view note) {
  std::error_code error;
  fs::create_directories(folder, error);
  require(!error, "cannot make the folder '{}': {}", folder.string(), error.message());
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int mode = alone ? LOCK_EX : LOCK_SH;
  if (flock(descriptor_, mode | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  if (!note.empty()) log_note(note);
  flock(descriptor_, mode);
}

FolderLock::~FolderLock() { close(descriptor_); }

Folder::Folder(const Request& request, const Space& space, const Sources& sources,
               const Json& description)
    : layout_{request.base.out}, sources_(sources) {
  // Sweeps enter one at a time. The lock on the points is the one that they keep.
  const FolderLock entrance(layout_.folder, true);
  const std::string waiting =
      fmt::format("waiting for another sweep to finish with '{}'", layout_.folder.string());
  if (!is_taken(layout_.description())) {
    for (const fs::path& file : {layout_.table(), layout_.points()}) {
      if (is_taken(file)) refuse_to_replace(file);
    }
    write_file(layout_.description(), description_text(description, true));
  }
  const std::optional<JsonReader> identity =
      open_ours(layout_.description(), "varied").find("identity");
  if (!identity || identity->text() != sources.identity()) {
    const FolderLock alone(layout_.points(), true, waiting);
    take_over(request, space, description);
  }
  const bool is_whole = !request.shard && !request.only_point;
  lock_.emplace(layout_.points(), is_whole, waiting);
  if (is_whole) remove_drafts(layout_.folder, {"sweep.json", "points.csv"});
}

void Folder::take_over(const Request& request, const Space& space, const Json& description) const {
  const EarlierStudy earlier(layout_, sources_);
  const Index at_stake = request.replace ? 0 : earlier.results_at_stake();
  require(at_stake == 0 ||
              (!earlier.is_from_this_build() && earlier.is_repeated_by(description, space)),
          "'{}' holds a different sweep, and {} would be lost: those of other points, settings, "
          "engines or file contents. Give another --out, or --replace to delete them",
          layout_.folder.string(), report::counted(at_stake, "result"));
  OutputFile unnumbered(layout_.description());
  unnumbered.append(description_text(description, false));
  const HeldSignals until_whole;
  if (at_stake > 0) {
    log_note(
        fmt::format("another build of acimsim computed the points here, so they run again; "
                    "its study has moved to '{}'",
                    earlier.set_aside().string()));
  }
  remove_table();
  // A description names the build of all the points beside it, so those of another go first.
  if (at_stake == 0 && !earlier.is_from_this_build()) earlier.renumber();
  unnumbered.commit();
  if (earlier.is_from_this_build()) earlier.renumber();
  write_file(layout_.description(), description_text(description, true));
}

std::string Folder::fingerprint(Index point, bool with_accuracy) const {
  return sources_.fingerprint(point) + (with_accuracy ? " with accuracy" : "");
}

std::optional<Row> Folder::find(Index point, const Pass& pass, bool with_result) const {
  const PointFolder folder(layout_.point(point));
  const std::optional<Record> record = folder.record(pass.engine);
  if (!record) return std::nullopt;
  // A result with accuracy has all that one without would.
  const bool has_more = record->has_result() && record->fingerprint == fingerprint(point, true);
  if (!has_more && record->fingerprint != fingerprint(point, pass.with_accuracy))
    return std::nullopt;
  // These say more about the host than about the point.
  const Status status = record->row.status;
  if (status == Status::timed_out || status == Status::crashed) return std::nullopt;
  if ((record->has_result() && !with_result) || folder.shows(*record)) return record->row;
  if (!folder.can_show(*record)) return std::nullopt;
  remove_table();
  folder.show(*record);
  return record->row;
}

void Folder::require_writable(Index point) const {
  PointFolder(layout_.point(point)).require_writable();
}

void Folder::store(Index point, const Pass& pass, const Row& row, const std::string& result) const {
  Record record{sources_.key(point), fingerprint(point, pass.with_accuracy), digest_of(result),
                row};
  record.row.engine = pass.engine;
  PointFolder(layout_.point(point)).store(record, result, [this] { remove_table(); });
}

void Folder::remove_table() const {
  report::remove_html_report(layout_.folder);
  remove_file(layout_.table());
}

std::string Folder::description_text(const Json& description, bool is_numbered) const {
  Json json{{"format", std::string(kFolderFormat)}, {"format_version", 1}};
  json.update(description);
  json["build"] = sources_.build();
  if (is_numbered) json["identity"] = sources_.identity();
  return format_json(json);
}

void Folder::finish(const Json& description, const std::string& table) const {
  const std::string text = description_text(description, true);
  if (holds_text(layout_.description(), text) && holds_text(layout_.table(), table)) return;
  OutputFile description_file(layout_.description());
  description_file.append(text);
  OutputFile table_file(layout_.table());
  table_file.append(table);
  const HeldSignals until_whole;
  remove_table();
  description_file.commit();
  table_file.commit();
}

}  // namespace acim::study::sweep
