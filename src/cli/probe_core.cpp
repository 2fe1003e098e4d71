#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/text.hpp"
#include "acim/cli/common.hpp"
#include "acim/riscv/bare_metal.hpp"
#include "acim/soc/control/firmware.hpp"

namespace acim::cli {

Action probe_core(Options& options) {
  const std::string& file =
      options.required("PROGRAM", "PROGRAM.elf", "A bare-metal RV32IM program");
  const ChipOptions chip(options);
  const Index& limit = options.integer("--max-instructions", 1'000'000'000, 1, Index{1} << 50,
                                       "Give up after this many");
  return [&file, chip, &limit] {
    const auto is_read = [](std::string_view key) {
      return matches_glob("controller.*_cycles", key);
    };
    const riscv::Timing timing = soc::core_timing(chip.load_part(is_read).controller);
    const std::string bytes = read_file(file);
    const riscv::BareMetalRun run =
        within(file, [&] { return riscv::run_bare_metal(riscv::parse_elf(bytes), timing, limit); });
    return print_findings({{"tohost", Index{run.tohost}},
                           {"instructions", run.instructions},
                           {"cycles", run.cycles}});
  };
}

}  // namespace acim::cli
