#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "acim/base/integers.hpp"

/// Messages on standard error; standard output is for results.
namespace acim {

/// Something that was decided for the user.
void log_note(std::string_view message);
void log_error(std::string_view message);
/// Silences notes and progress, but not errors.
void set_quiet(bool quiet);

/// Says nothing for the first second of a job. Then it redraws one line on a terminal, or
/// elsewhere writes a line now and then.
class Progress {
 public:
  Progress(std::string job, Index total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// One call at a time.
  void update(Index finished);

 private:
  using Clock = std::chrono::steady_clock;

  std::string job_;
  Index total_;
  Clock::time_point start_ = Clock::now();
  double next_report_s_ = 1;
  bool line_open_ = false;
};

}  // namespace acim
