#pragma once

#include <string>
#include <variant>
#include <vector>

#include "acim/cli/options.hpp"
#include "acim/config/io.hpp"

/// What several commands share. A probe is one file like this, and a row in commands.cpp:
///
///     Action probe_noc(Options& options) {
///       const ChipOptions chip(options);
///       const Index& cycles = options.integer("--cycles", 10000, 1, 1 << 30, "How long to run");
///       return [chip, &cycles] { return print_findings({{"hops", run(chip.load(), cycles)}}); };
///     }
namespace acim::cli {

/// --chip and --set. The action captures a copy.
class ChipOptions {
 public:
  explicit ChipOptions(Options& options);

  /// Empty unless --chip is given.
  const std::string& name() const { return name_; }
  std::vector<config::Setting> settings() const { return config::parse_settings(settings_); }
  config::Chip load() const;
  /// For a probe of one block. A note names each setting whose key it does not read.
  config::Chip load_part(const std::function<bool(std::string_view key)>& is_read) const;

 private:
  const std::string& name_;
  const std::vector<std::string>& settings_;
};

const Index& seed_option(Options& options);

struct Finding {
  std::string name;
  std::variant<bool, Index, double, std::string, std::vector<Index>, std::vector<double>,
               std::vector<std::vector<double>>, std::vector<Finding>>
      value;
};

/// These print on standard output and return the exit code for success.
int print_text(std::string_view text);
/// As one JSON object.
int print_findings(const std::vector<Finding>& findings);

}  // namespace acim::cli
