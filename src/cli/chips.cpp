#include "acim/report/chips.hpp"
#include "acim/base/error.hpp"
#include "acim/cli/common.hpp"

namespace acim::cli {

Action chips(Options& options) {
  const std::string& name = options.text("NAME", "NAME|FILE", "A preset or a description");
  const auto& settings = options.repeated("--set", "KEY=VALUE", "Change a parameter first");
  const bool& json = options.flag("--json", "Print the chip as a description that loads again");
  const bool& markdown = options.flag("--markdown", "Print the chip as a reference page");
  return [&] {
    require(!json || !markdown, "give --json or --markdown, not both");
    if (name.empty()) {
      require(!json && !markdown && settings.empty(), "name a chip, as in `acimsim chips {}`",
              config::kDefaultChip);
      return print_text(report::list_presets());
    }
    const config::DataSheet sheet = config::load_data_sheet(name, config::parse_settings(settings));
    if (json) return print_text(report::chip_as_json(sheet));
    return print_text(markdown ? report::chip_as_markdown(sheet) : report::chip_as_text(sheet));
  };
}

}  // namespace acim::cli
