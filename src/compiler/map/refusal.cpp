#include "compiler/map/refusal.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "acim/artifact/geometry.hpp"
#include "acim/base/text.hpp"

namespace acim::compiler {
namespace {

using Kind = Shortfall::Kind;
using Objective = config::MapperConfig::Objective;

/// A guess that does not fit is doubled so many times.
constexpr int kMostDoublings = 3;
/// A value that fits is not lowered further once it is within this factor of one that does not.
constexpr double kAdviceResolution = 1.25;
constexpr Index kMostChips = 256;
constexpr Index kMostSramBytes = Index{1} << 30;

bool shares_arrays(const config::MapperConfig& mapper) {
  return mapper.share_arrays && mapper.objective != Objective::plain;
}

std::string describe_cells(const Shortfall& shortfall, const config::Chip& chip) {
  const Index cells = array_capacity(chip);
  if (!shares_arrays(chip.mapper)) {
    const Index each = Index{chip.analog.array.rows} * chip.analog.array.columns;
    return fmt::format(
        "no two layers may share an array, so the model needs at least {} more than the chip's {} "
        "arrays, "
        "with layer '{}' among those left",
        std::max<Index>(1, std::llround(ratio(shortfall.amount, each))), cells / each,
        shortfall.layer);
  }
  const Index tiles = ceil_div((cells + shortfall.amount) * chip.analog_tiles(), cells);
  return fmt::format(
      "the arrays have room for {} too few weights, with layer '{}' among those left: they hold "
      "{}, and the model needs at least {} tiles of this array.count in place of {}",
      shortfall.amount, shortfall.layer, cells, tiles, chip.analog_tiles());
}

std::string describe(const Shortfall& shortfall, const config::Chip& chip) {
  const Index capacity = artifact::sram_bytes(chip, shortfall.node);
  const std::string place = shortfall.node < chip.tiles()
                                ? "a tile"
                                : "the " + chip.noc.terminal_name(shortfall.node) + " node";
  switch (shortfall.kind) {
    case Kind::cells: return describe_cells(shortfall, chip);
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
          "the buffers and constants need about {} more bytes of SRAM than {}, and layer '{}' "
          "finds no room",
          shortfall.amount, shortfall.node < chip.tiles() ? "the tiles have" : place + " has",
          shortfall.layer);
  }
}

Index power_of_two_from(Index least) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

/// A parameter that could be raised.
struct Raise {
  std::string_view key;
  Index too_little = 0;  ///< known not to fit
  Index guess = 0;
  Index most = 0;
  std::function<void(config::Chip&, Index)> set;

  /// Sizes of memories are powers of two.
  bool is_size() const { return key.ends_with("bytes"); }
  Index rounded(Index value) const { return is_size() ? power_of_two_from(value) : value; }
  Index between(Index low, Index high) const {
    if (!is_size()) return (low + high) / 2;
    const auto mean = static_cast<Index>(std::sqrt(real(low) * real(high)));
    return std::max(rounded(low + 1), rounded(mean + 1) / 2);
  }
};

class Adviser {
 public:
  Adviser(const config::Chip& chip, const Trial& trial) : chip_(chip), trial_(trial) {}

  /// Finds about the least value with which the model fits. The guess comes from one mapping's
  /// shortfall, and with more room others may need far less.
  std::optional<Index> try_raising(const Raise& raise) {
    const auto interval_at = [&](Index value) {
      config::Chip changed = chip_;
      raise.set(changed, value);
      return trial_(changed);
    };
    Index failed = raise.too_little;
    Index value = std::min(raise.rounded(raise.guess), raise.most);
    std::optional<double> interval;
    for (int doublings = 0; doublings <= kMostDoublings && value > failed; ++doublings) {
      interval = interval_at(value);
      if (interval) break;
      failed = value;
      value = std::min(2 * value, raise.most);
    }
    if (!interval) {
      in_vain_.push_back(fmt::format("{}={}", raise.key, std::min(failed, raise.most)));
      return std::nullopt;
    }
    while (real(value) > kAdviceResolution * real(failed)) {
      const Index middle = raise.between(failed, value);
      if (middle <= failed || middle >= value) break;
      const std::optional<double> found = interval_at(middle);
      (found ? value : failed) = middle;
      if (found) interval = found;
    }
    advise(fmt::format("{}={}", raise.key, value), *interval);
    return value;
  }

  void try_setting(const std::string& setting, const std::function<void(config::Chip&)>& set) {
    config::Chip changed = chip_;
    set(changed);
    if (const std::optional<double> interval = trial_(changed)) {
      advise(setting, *interval);
    } else {
      in_vain_.push_back(setting);
    }
  }

  std::string advice() const {
    if (!advice_.empty()) return "It fits if you set " + join(advice_, ", or set ");
    return "Nor does it fit with " + join(in_vain_, ", or with ");
  }

 private:
  void advise(const std::string& setting, double interval) {
    const double rate = chip_.clock_hz / interval;
    const std::string figure =
        rate < 10 ? fmt::format("{:.2g}", rate) : fmt::format("{:.0f}", rate);
    advice_.push_back(fmt::format("{} (about {} samples/s)", setting, figure));
  }

  const config::Chip& chip_;
  const Trial& trial_;
  std::vector<std::string> advice_;
  std::vector<std::string> in_vain_;
};

void try_more_cells(const Shortfall& shortfall, const config::Chip& chip, Adviser& adviser) {
  if (chip.mapper.objective == Objective::plain) {
    adviser.try_setting("mapper.objective=throughput", [](config::Chip& changed) {
      changed.mapper.objective = Objective::throughput;
    });
  } else if (!chip.mapper.share_arrays) {
    adviser.try_setting("mapper.share_arrays=true",
                        [](config::Chip& changed) { changed.mapper.share_arrays = true; });
  }
  const Index cells = array_capacity(chip);
  const Index needed = ceil_div((cells + shortfall.amount) * chip.noc.system.chips, cells);
  adviser.try_raising(
      {"system.chips", needed - 1, needed, kMostChips, [](config::Chip& changed, Index value) {
         changed.noc.system.chips = static_cast<int>(value);
       }});
}

/// Lowers the shortfall to what a trial shows to be enough.
void try_more_sram(Shortfall& shortfall, const config::Chip& chip, Adviser& adviser) {
  if (chip.mapper.max_phases) {
    adviser.try_setting("mapper.max_phases=none",
                        [](config::Chip& changed) { changed.mapper.max_phases.reset(); });
  }
  const int node = shortfall.node;
  const bool is_spread = shortfall.kind == Kind::total_sram && node < chip.tiles();
  const Index bytes = artifact::sram_bytes(chip, node);
  const Index guess =
      bytes + (is_spread ? ceil_div(shortfall.amount, chip.tiles()) : shortfall.amount);
  const Index too_little = shortfall.kind == Kind::node_sram ? guess - 1 : bytes;
  if (node == chip.noc.host_terminal()) {
    adviser.try_raising(
        {"host.buffer_bytes", too_little, guess, kMostSramBytes,
         [](config::Chip& changed, Index value) { changed.memory.host.buffer_bytes = value; }});
  } else if (node == chip.noc.dram_terminal()) {
    adviser.try_raising(
        {"dram.buffer_bytes", too_little, guess, kMostSramBytes,
         [](config::Chip& changed, Index value) { changed.memory.dram.buffer_bytes = value; }});
  }
  const bool is_tile = node < chip.tiles();
  const std::optional<Index> enough = adviser.try_raising(
      {"sram.bytes", is_tile ? too_little : chip.sram.bytes, is_tile ? guess : 2 * chip.sram.bytes,
       kMostSramBytes, [](config::Chip& changed, Index value) { changed.sram.bytes = value; }});
  if (enough && is_spread)
    shortfall.amount = std::min(shortfall.amount, (*enough - bytes) * chip.tiles());
  if (chip.memory.dram.attached) return;
  adviser.try_setting("dram.attached=true",
                      [](config::Chip& changed) { changed.memory.dram.attached = true; });
}

}  // namespace

void refuse(Shortfall shortfall, const config::Chip& chip, const Trial& trial) {
  Adviser adviser(chip, trial);
  if (shortfall.kind == Kind::cells) {
    try_more_cells(shortfall, chip, adviser);
  } else if (shortfall.kind == Kind::dram) {
    const Index needed = chip.memory.dram.bytes + shortfall.amount;
    adviser.try_raising(
        {"dram.bytes", needed - 1, needed, INT64_MAX / 4,
         [](config::Chip& changed, Index value) { changed.memory.dram.bytes = value; }});
  } else {
    try_more_sram(shortfall, chip, adviser);
  }
  fail<InputError>("{}. {}", describe(shortfall, chip), adviser.advice());
}

}  // namespace acim::compiler
