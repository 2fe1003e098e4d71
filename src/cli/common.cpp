#include "acim/cli/common.hpp"

#include <cstdio>
#include <limits>
#include <nlohmann/json.hpp>

#include "acim/base/error.hpp"
#include "acim/base/log.hpp"

namespace acim::cli {
namespace {

Json to_json(const std::vector<Finding>& findings) {
  Json json = Json::object();
  for (const Finding& finding : findings) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, std::vector<Finding>>) {
            append_member(json, finding.name, to_json(value));
          } else {
            append_member(json, finding.name, value);
          }
        },
        finding.value);
  }
  return json;
}

}  // namespace

ChipOptions::ChipOptions(Options& options)
    : name_(options.text(
          "--chip", "NAME|FILE",
          fmt::format("A preset or a description (default {})", config::kDefaultChip))),
      settings_(options.repeated("--set", "KEY=VALUE", "Change a parameter of the chip")) {}

config::Chip ChipOptions::load() const {
  return config::load_chip(name_.empty() ? config::kDefaultChip : name_, settings());
}

config::Chip ChipOptions::load_part(
    const std::function<bool(std::string_view key)>& is_read) const {
  config::Chip chip = load();
  for (const config::Setting& setting : settings()) {
    if (!is_read(setting.key)) log_note(fmt::format("{} has no effect on this probe", setting.key));
  }
  return chip;
}

const Index& seed_option(Options& options) {
  return options.integer("--seed", 0, 0, std::numeric_limits<Index>::max(),
                         "Picks every random number");
}

int print_text(std::string_view text) {
  const bool whole = std::fwrite(text.data(), 1, text.size(), stdout) == text.size();
  require(whole && std::fflush(stdout) == 0, "cannot write to standard output");
  return 0;
}

int print_findings(const std::vector<Finding>& findings) {
  return print_text(format_json(to_json(findings)));
}

}  // namespace acim::cli
