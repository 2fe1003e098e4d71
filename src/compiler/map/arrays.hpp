#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "compiler/map/tiling.hpp"

namespace acim::compiler {

/// Where a block lies in a tile.
struct Site {
  int slot = 0;
  int row = 0;
  int column = 0;
};

enum class Filling {
  spread,   ///< each where it meets the least competition
  compact,  ///< each in the first place that has room and time
};

/// A block that needs an array.
struct Tenant {
  const Block* block = nullptr;
  double time = 0;  ///< its share of its phase's interval
  int phase = 0;
  int owner = 0;  ///< blocks of one task have the same
  Site site{};
};

/// The arrays of one tile, as blocks take up their cells and their time. The sequencer starts steps
/// in order, so a task that piles its blocks on one array keeps the others idle. They are spread.
class TileArrays {
 public:
  TileArrays(const config::ArrayConfig& config, Sharing sharing)
      : config_(&config), sharing_(sharing) {}

  /// Gives each a site, in their order, or else changes nothing.
  bool add(std::span<Tenant> tenants, Filling filling);
  /// The same for an empty tile, in the order that best evens out its arrays' time and still fits.
  bool arrange(std::span<Tenant> tenants);

  /// The largest share of a phase's interval that one array is busy for.
  double busiest(int phase) const;

 private:
  struct Rectangle {
    Range rows;
    Range columns;
  };
  struct Array {
    std::vector<Rectangle> free;  ///< every empty rectangle that no larger one contains
    std::vector<int> owners{};    ///< of its blocks
    std::vector<double> time{};   ///< in each phase

    Index cells = 0;

    double time_in(int phase) const { return phase < std::ssize(time) ? time[phase] : 0; }
    Index blocks_of(int owner) const { return std::ranges::count(owners, owner); }
    const Rectangle* snuggest(const Block& block) const;
    void occupy(const Rectangle& taken);
    void take(Tenant& tenant, int slot);
  };

  std::optional<int> choose(const Tenant& tenant, Filling filling) const;
  Array empty_array() const;
  /// Moves blocks from the busiest array to others, or exchanges them, for as long as that helps.
  void even_out(std::span<Tenant> tenants);
  bool relieve(std::span<Tenant> tenants, int phase);
  bool exchange(std::span<Tenant> tenants, Tenant& goes, Tenant* comes, int slot);

  const config::ArrayConfig* config_;
  Sharing sharing_;
  std::vector<Array> arrays_;  ///< those in use
};

/// How long the busiest array takes over one firing of each block in an empty tile, if they fit.
std::optional<Cycle> step_cycles_alone(const config::ArrayConfig& config,
                                       std::span<const Block> blocks, Sharing sharing);

}  // namespace acim::compiler
