#pragma once

#include <memory>

namespace acim {

/// While one lives, the process sees a single version of each file. `read_file` and `read_document`
/// read a file once, and give the same bytes whatever becomes of it. An InputFile refuses a file
/// that has changed since the job first opened it. Every compilation, run and sweep has one.
class JobFiles {
 public:
  JobFiles();
  JobFiles(const JobFiles&) = delete;
  JobFiles& operator=(const JobFiles&) = delete;
  ~JobFiles();

  /// Throws InputError if a file that an InputFile opened has changed, or if any read or write has
  /// failed, even one whose error was caught. What the job has computed since may then say more
  /// about the disk than about its inputs.
  void require_sound() const;

  struct Ledger;

 private:
  std::unique_ptr<Ledger> ledger_;
};

}  // namespace acim
