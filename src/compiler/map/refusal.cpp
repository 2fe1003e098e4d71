#include "compiler/map/refusal.hpp"

#include <algorithm>
#include <bit>

#include "acim/artifact/geometry.hpp"
#include "acim/base/text.hpp"

namespace acim::compiler {
namespace {

using Kind = Shortfall::Kind;

/// Each change is tried with so many values, each twice the last.
constexpr int kMostTrials = 4;
constexpr Index kMostChips = 256;
constexpr Index kMostSramBytes = Index{1} << 30;

std::string describe(const Shortfall& shortfall, const config::Chip& chip) {
  const Index capacity = artifact::sram_bytes(chip, shortfall.node);
  const std::string place = shortfall.node < chip.tiles()
                                ? "a tile"
                                : "the " + chip.noc.terminal_name(shortfall.node) + " node";
  switch (shortfall.kind) {
    case Kind::cells: {
      const Index cells = array_capacity(chip);
      const Index tiles = ceil_div((cells + shortfall.amount) * chip.analog_tiles(), cells);
      return fmt::format(
          "the arrays have room for {} too few weights, with layer '{}' among those left: they "
          "hold {}, and the model needs at least {} tiles of this array.count in place of {}",
          shortfall.amount, shortfall.layer, cells, tiles, chip.analog_tiles());
    }
    case Kind::node_sram:
      return fmt::format(
          "layer '{}' needs {} bytes of SRAM on one node however it is tiled, {} more than {} has",
          shortfall.layer, capacity + shortfall.amount, shortfall.amount, place);
    case Kind::dram:
      return fmt::format(
          "the weights and tensors in DRAM need {} more bytes than dram.bytes, most of all those "
          "of layer '{}'",
          shortfall.amount, shortfall.layer);
    default:
      return fmt::format(
          "the buffers and constants need {} more bytes of SRAM than {}, and layer '{}' finds no "
          "room",
          shortfall.amount, shortfall.node < chip.tiles() ? "the tiles have" : place + " has",
          shortfall.layer);
  }
}

class Adviser {
 public:
  Adviser(const config::Chip& chip, const Trial& trial) : chip_(chip), trial_(trial) {}

  /// Finds the first of `value`, twice that and so on, with which the model fits.
  template <class Set>
  void try_setting(std::string_view key, Index value, Index most, Set&& set) {
    for (int trial = 0; trial < kMostTrials && value <= most; ++trial, value *= 2) {
      config::Chip changed = chip_;
      set(changed, value);
      if (add_if_fits(fmt::format("{}={}", key, value), changed)) return;
    }
    untried_.emplace_back(key);
  }

  bool add_if_fits(const std::string& setting, const config::Chip& changed) {
    const std::optional<double> interval = trial_(changed);
    if (interval)
      advice_.push_back(
          fmt::format("{} (about {:.3g} samples/s)", setting, changed.clock_hz / *interval));
    return interval.has_value();
  }

  std::string advice() const {
    if (!advice_.empty()) return "It fits if you set " + join(advice_, ", or set ");
    return fmt::format("It needs more than a few doublings of {} alone", join(untried_, " or of "));
  }

 private:
  const config::Chip& chip_;
  const Trial& trial_;
  std::vector<std::string> advice_;
  std::vector<std::string> untried_;
};

Index power_of_two_from(Index least) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

void try_more_sram(const Shortfall& shortfall, const config::Chip& chip, Adviser& adviser) {
  const int node = shortfall.node;
  const bool is_spread = shortfall.kind == Kind::total_sram && node < chip.tiles();
  const Index more = is_spread ? ceil_div(shortfall.amount, chip.tiles()) : shortfall.amount;
  const Index bytes = power_of_two_from(artifact::sram_bytes(chip, node) + more);
  if (node == chip.noc.host_terminal()) {
    adviser.try_setting(
        "host.buffer_bytes", bytes, kMostSramBytes,
        [](config::Chip& changed, Index value) { changed.memory.host.buffer_bytes = value; });
  } else if (node == chip.noc.dram_terminal()) {
    adviser.try_setting(
        "dram.buffer_bytes", bytes, kMostSramBytes,
        [](config::Chip& changed, Index value) { changed.memory.dram.buffer_bytes = value; });
  }
  adviser.try_setting("sram.bytes", node < chip.tiles() ? bytes : 2 * chip.sram.bytes,
                      kMostSramBytes,
                      [](config::Chip& changed, Index value) { changed.sram.bytes = value; });
  if (chip.memory.dram.attached) return;
  config::Chip with_dram = chip;
  with_dram.memory.dram.attached = true;
  adviser.add_if_fits("dram.attached=true", with_dram);
}

}  // namespace

void refuse(const Shortfall& shortfall, const config::Chip& chip, const Trial& trial) {
  Adviser adviser(chip, trial);
  if (shortfall.kind == Kind::cells) {
    const Index chips = chip.noc.system.chips;
    const Index needed =
        ceil_div((array_capacity(chip) + shortfall.amount) * chips, array_capacity(chip));
    adviser.try_setting("system.chips", needed, kMostChips, [](config::Chip& changed, Index value) {
      changed.noc.system.chips = static_cast<int>(value);
    });
  } else if (shortfall.kind == Kind::dram) {
    adviser.try_setting(
        "dram.bytes", power_of_two_from(chip.memory.dram.bytes + shortfall.amount), INT64_MAX / 4,
        [](config::Chip& changed, Index value) { changed.memory.dram.bytes = value; });
  } else {
    try_more_sram(shortfall, chip, adviser);
  }
  fail<InputError>("{}. {}", describe(shortfall, chip), adviser.advice());
}

}  // namespace acim::compiler
