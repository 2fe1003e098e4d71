#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace acim::result {

/// What a counter means. The texts are literals that outlive every result.
struct CounterKind {
  std::string_view name;
  std::string_view unit;
  std::string_view meaning;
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
