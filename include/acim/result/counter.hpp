#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace acim::result {

/// What takes energy outside the analog and systolic arrays. Just one counter counts each.
enum class Event : std::uint8_t {
  none,
  sram_word,
  lane_operation,
  instruction,
  flit_east,  ///< leaves a router; these five are in the order of config::Port
  flit_west,
  flit_south,
  flit_north,
  flit_local,
  host_link_byte,
  chip_link_byte,
  dram_byte,
};

/// What a counter means. The texts are literals that outlive every result.
struct CounterKind {
  std::string_view name;
  std::string_view unit;
  std::string_view meaning;
  Event event = Event::none;  ///< that each count stands for
};

// Counters that the timed engines and `functional` both report.
constexpr CounterKind kFirings{"firings", "firings", "Input vectors applied to a region"};
constexpr CounterKind kConversions{"conversions", "conversions",
                                   "Column sums converted, over all phases and without retries"};
constexpr CounterKind kSaturations{"saturations", "conversions",
                                   "Conversions whose column sum lay beyond the ADC's range"};
constexpr CounterKind kRetryRounds{"retry_rounds", "rounds",
                                   "Rounds repeated because a conversion saturated"};
constexpr CounterKind kDrivenConductance{
    "driven_conductance", "uS",
    "Over all phases and cells, the row's share of full drive times the cell's conductance"};

/// One counter's final value.
struct Reading {
  std::string block;  ///< "tile_3_1.adc"
  CounterKind kind;
  std::int64_t value = 0;

  std::string path() const { return block + "." + std::string(kind.name); }
};

using Readings = std::vector<Reading>;

}  // namespace acim::result
