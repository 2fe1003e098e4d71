#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/map/cuts.hpp"

namespace acim::compiler {

/// Where a block lies in a tile.
struct Site {
  int slot = 0;
  int row = 0;
  int column = 0;
};

/// The arrays of one tile, as blocks take up their cells and their time.
class TileArrays {
 public:
  struct Rules {
    double most_cycles = 0;  ///< of each array
    bool spread = true;      ///< prefer the idlest array to the fullest
    bool share = true;       ///< with the blocks of earlier calls
  };

  explicit TileArrays(const config::ArrayConfig& config) : config_(config) {}

  /// Finds room for all the blocks, each of which fires `firings` times, or else changes nothing.
  std::optional<std::vector<Site>> add(std::span<const Block> blocks, double firings,
                                       const Rules& rules);

  double busiest_cycles() const;

 private:
  struct Rectangle {
    Range rows;
    Range columns;
  };
  struct Array {
    std::vector<Rectangle> free;  ///< every empty rectangle that no larger one contains
    double cycles = 0;

    const Rectangle* snuggest(const Block& block) const;
    void occupy(const Rectangle& taken);
  };

  std::optional<int> choose(const Block& block, double cycles, const Rules& rules, int first) const;

  config::ArrayConfig config_;
  std::vector<Array> arrays_;  ///< those in use
};

/// How long the busiest array takes over one firing of each block in an empty tile, if they fit.
std::optional<Cycle> step_cycles_alone(const config::ArrayConfig& config, const Share& share);

}  // namespace acim::compiler
