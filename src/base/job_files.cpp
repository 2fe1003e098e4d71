#include "acim/base/job_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "acim/base/error.hpp"
#include "base/ledger.hpp"

namespace acim {

struct JobFiles::Ledger {
  std::map<std::filesystem::path, FileVersion> opened;
  std::map<std::filesystem::path, std::string> contents;
  std::optional<std::string> fault;  ///< the first
};

namespace {

/// A read cannot tell which job its thread works for, so it counts for all of them.
struct LiveJobs {
  std::recursive_mutex mutex;
  std::vector<JobFiles::Ledger*> ledgers;
  std::map<std::filesystem::path, std::string> held;
};

LiveJobs& live_jobs() {
  static LiveJobs jobs;
  return jobs;
}

FileVersion version_from(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  };
  return {status.st_ino, status.st_size, nanoseconds(status.st_mtim), nanoseconds(status.st_ctim),
          status.st_nlink};
}

[[noreturn]] void refuse_changed(const std::filesystem::path& file) {
  fail_on_file(fmt::format("'{}' changed while it was in use; repeat the command once it is final",
                           file.string()));
}

}  // namespace

JobFiles::JobFiles() : ledger_(std::make_unique<Ledger>()) {
  const std::scoped_lock lock(live_jobs().mutex);
  live_jobs().ledgers.push_back(ledger_.get());
}

JobFiles::~JobFiles() {
  const std::scoped_lock lock(live_jobs().mutex);
  std::erase(live_jobs().ledgers, ledger_.get());
}

void JobFiles::require_sound() const {
  const std::scoped_lock lock(live_jobs().mutex);
  if (ledger_->fault) throw InputError(*ledger_->fault);
  for (const auto& entry : ledger_->opened) {
    struct stat status {};
    if (stat(entry.first.c_str(), &status) != 0) refuse_changed(entry.first);
    ledger::require_same(entry.first, entry.second, version_from(status));
  }
}

void fail_on_file(const std::string& message) {
  const std::scoped_lock lock(live_jobs().mutex);
  for (JobFiles::Ledger* job : live_jobs().ledgers) {
    if (!job->fault) job->fault = message;
  }
  throw InputError(message);
}

void hold_file(const std::filesystem::path& file, std::string bytes) {
  const std::scoped_lock lock(live_jobs().mutex);
  live_jobs().held[std::filesystem::absolute(file)] = std::move(bytes);
}

bool file_exists(const std::filesystem::path& file) {
  std::error_code unreadable;
  if (std::filesystem::exists(file, unreadable)) return true;
  const std::filesystem::path name = std::filesystem::absolute(file, unreadable);
  const auto knows = [&](const JobFiles::Ledger* job) { return job->contents.contains(name); };
  const std::scoped_lock lock(live_jobs().mutex);
  return live_jobs().held.contains(name) || std::ranges::any_of(live_jobs().ledgers, knows);
}

namespace ledger {

FileVersion version_of(int descriptor) {
  struct stat status {};
  fstat(descriptor, &status);
  return version_from(status);
}

void require_same(const std::filesystem::path& file, const FileVersion& then,
                  const FileVersion& now) {
  // A writer can set the time of its write back, but not that of the last change. That also moves
  // when the file gains or loses a name, which leaves its bytes alone.
  const bool touched = now.changed_ns != then.changed_ns && now.links == then.links;
  if (touched || now.inode != then.inode || now.size != then.size ||
      now.written_ns != then.written_ns) {
    refuse_changed(file);
  }
}

void note_opened(const std::filesystem::path& file, const FileVersion& version) {
  const std::filesystem::path name = std::filesystem::absolute(file);
  const std::scoped_lock lock(live_jobs().mutex);
  for (JobFiles::Ledger* job : live_jobs().ledgers)
    require_same(file, job->opened.try_emplace(name, version).first->second, version);
}

std::string read_once(const std::filesystem::path& file, const std::function<std::string()>& read) {
  std::error_code reported_by_the_read;
  const std::filesystem::path name = std::filesystem::absolute(file, reported_by_the_read);
  const auto knows = [&](const JobFiles::Ledger* job) { return job->contents.contains(name); };
  LiveJobs& jobs = live_jobs();
  const std::scoped_lock lock(jobs.mutex);
  if (jobs.held.contains(name)) return jobs.held.at(name);
  if (!jobs.ledgers.empty() && std::ranges::all_of(jobs.ledgers, knows))
    return jobs.ledgers.front()->contents.at(name);
  // A job that starts beside another must not get what that one read long ago.
  std::string bytes = read();
  for (JobFiles::Ledger* job : jobs.ledgers) {
    if (job->contents.try_emplace(name, bytes).first->second != bytes) refuse_changed(file);
  }
  return bytes;
}

}  // namespace ledger
}  // namespace acim
