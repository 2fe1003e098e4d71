#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

/// What computes a product.
enum class Unit { automatic, analog, digital, simd };
inline constexpr std::array<std::string_view, 4> kUnitNames{"auto", "analog", "digital", "simd"};

struct MapperConfig {
  enum class Objective { throughput, latency, energy, plain };

  Objective objective = Objective::throughput;
  Unit weights_on = Unit::automatic;
  bool replicate = true;
  std::optional<int> max_replicas;
  bool pack_pixels = true;
  std::optional<int> max_pixels;
  bool share_arrays = true;
  std::optional<int> max_phases;
  double tolerance = 0.03;
  Index placement_seed = 1;

  void describe(Fields& fields);

  bool replicates() const { return replicate && objective != Objective::plain; }
  bool packs_pixels() const { return pack_pixels && objective != Objective::plain; }
};

/// What the user fixes of one layer's mapping. The mapper chooses the rest.
struct LayerMapping {
  Unit unit = Unit::automatic;
  std::optional<int> rows;
  std::optional<int> columns;
  std::optional<int> pixels;
  std::optional<int> replicas;
  std::string tiles;
  bool on_host = false;

  void describe(Fields& fields);
  bool operator==(const LayerMapping&) const = default;
};

}  // namespace acim::config
