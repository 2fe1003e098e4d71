#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "acim/analog/region.hpp"
#include "acim/config/chip.hpp"
#include "acim/result/counter.hpp"

/// What each counted event costs. Only correctly rounded operations are used, so that prices, and
/// the power cap's decisions with them, are the same on every machine.
namespace acim::result {

/// The kinds of block among which energy and area are divided.
enum class Component {
  cells,
  drivers,
  adcs,
  sequencers,
  simd,
  sram,
  controllers,
  dma,
  routers,
  links,
  chip_links,
  host_link,
  host_processor,
  dram,
  always_on,
  // Of digital tiles:
  systolic_macs,
  systolic_registers,
  scratchpads,
  output_units,
};
inline constexpr std::array<std::string_view, 19> kComponentNames{"cells",
                                                                  "drivers",
                                                                  "adcs",
                                                                  "sequencers",
                                                                  "simd",
                                                                  "sram",
                                                                  "controllers",
                                                                  "dma",
                                                                  "routers",
                                                                  "links",
                                                                  "chip_links",
                                                                  "host_link",
                                                                  "host_processor",
                                                                  "dram",
                                                                  "always_on",
                                                                  "systolic_macs",
                                                                  "systolic_registers",
                                                                  "scratchpads",
                                                                  "output_units"};

constexpr bool is_analog(Component component) { return component <= Component::adcs; }
constexpr bool is_systolic(Component component) { return component >= Component::systolic_macs; }
/// How many of the components, from the first on, a result lists for this chip.
std::size_t listed_components(const config::Chip& chip);

/// One quantity for each component.
struct Breakdown {
  std::array<double, kComponentNames.size()> parts{};

  double& operator[](Component component) { return parts[static_cast<std::size_t>(component)]; }
  double operator[](Component component) const {
    return parts[static_cast<std::size_t>(component)];
  }
  void add(const Breakdown& other, double times = 1);
  double total() const;
};

/// The joules of one firing of one region.
struct FiringPrice {
  double cells_j = 0;  ///< at the declared activity
  double drivers_j = 0;
  double adcs_j = 0;
  double joules_per_us = 0;  ///< for each uS of analog::Activity::driven_us
  double retry_j = 0;        ///< for each conversion that is repeated
  Index driven_rounds = 0;   ///< the rounds, if each has a drive of its own, which a retry repeats
  double watts = 0;          ///< over the firing's interval, at the declared activity

  /// Of some firings: at their real activity, or at the declared one if that is null.
  Breakdown energy_j(Index firings, const analog::Activity* activity) const;
};

/// The prices of the arrays under one layer's settings.
class AnalogPrices {
 public:
  AnalogPrices(const config::Chip& chip, config::AnalogConfig settings);

  /// Throws InputError if the firing alone would exceed the power cap.
  FiringPrice firing(Index rows, Index columns) const;

 private:
  config::CostsConfig costs_;
  config::AnalogConfig settings_;
  double clock_hz_;
  double joules_per_us_;
  double weight_us_;  ///< the declared mean conductance of all the cells of a weight
  double conversion_j_;
};

/// What a converter pays for its sampling rate: 1 when slow, and in proportion beyond the corner.
double adc_speed_factor(const config::Chip& chip, const config::AnalogConfig& settings);
/// How often a row's driver has `dac_level`'s cost.
double dac_levels(const config::InputConfig& input);
/// The area and the energy of an SRAM cell with several ports, over those with one.
double port_factor(const config::SramConfig& sram);
/// Reading or writing one byte of a memory of that size, with the banks and ports of a tile's SRAM.
double sram_byte_j(const config::Chip& chip, Index bytes);

/// The prices of all events.
class EventPrices {
 public:
  struct Price {
    Component component;
    double joules;
  };

  explicit EventPrices(const config::Chip& chip);

  /// Calls `visit(Price)` for each price of one event. `place` is its node, or a path from it.
  template <class Visit>
  void for_each(Event event, std::string_view place, Visit&& visit) const {
    if (event == Event::none) return;
    const std::optional<int> node = node_at(place);
    visit(in_block(event, node));
    if (node && crosses_link(event, *node)) visit(Price{Component::links, hop_j_});
  }
  /// All of them together.
  double joules(Event event, std::string_view place) const;

 private:
  std::optional<int> node_at(std::string_view place) const;
  Price in_block(Event event, std::optional<int> node) const;
  bool crosses_link(Event event, int router) const;
  double sram_word_j(std::optional<int> node) const;

  const config::Chip& chip_;
  double hop_j_;
  std::unordered_map<std::string, int> terminals_;  ///< by name
};

}  // namespace acim::result
