#pragma once

namespace acim::cli {

/// The whole command line. Reports any failure on standard error, and returns the exit code.
int run_command_line(int argc, const char* const* argv);

}  // namespace acim::cli
