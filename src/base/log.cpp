#include "acim/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <cstdio>

namespace acim {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
constexpr double kLogLineS = 5;

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("acimsim", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%n: %v");
    return made;
  }();
  return instance;
}

}  // namespace

void log_note(std::string_view message) { logger().info("note: {}", message); }
void log_error(std::string_view message) { logger().error("error: {}", message); }
void set_quiet(bool quiet) { logger().set_level(quiet ? spdlog::level::err : spdlog::level::info); }

Progress::Progress(std::string job, Index total) : job_(std::move(job)), total_(total) {}

Progress::~Progress() {
  if (line_open_) std::fputs(kClearLine, stderr);
}

void Progress::update(Index finished) {
  const double elapsed_s = std::chrono::duration<double>(Clock::now() - start_).count();
  if (elapsed_s < next_report_s_ || finished <= 0 || finished >= total_) return;
  if (!logger().should_log(spdlog::level::info)) return;
  line_open_ = isatty(STDERR_FILENO) != 0;
  if (!line_open_ && elapsed_s < kLogLineS) return;
  const double rate = static_cast<double>(finished) / elapsed_s;
  const std::string line =
      fmt::format("{}: {} of {}, {:.1f} a second, {:.0f} s left", job_, finished, total_, rate,
                  static_cast<double>(total_ - finished) / rate);
  if (line_open_) {
    fmt::print(stderr, "{}{}", kClearLine, line);
  } else {
    logger().info("{}", line);
  }
  next_report_s_ = elapsed_s + (line_open_ ? 0.2 : std::clamp(elapsed_s, kLogLineS, 300.0));
}

}  // namespace acim
