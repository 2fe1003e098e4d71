#include "compiler/map/arrays.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace acim::compiler {

const TileArrays::Rectangle* TileArrays::Array::snuggest(const Block& block) const {
  const Rectangle* best = nullptr;
  Index least_left = std::numeric_limits<Index>::max();
  for (const Rectangle& space : free) {
    const Index left = std::min(space.rows.size() - block.rows.size(),
                                space.columns.size() - block.columns.size());
    if (left >= 0 && left < least_left) {
      least_left = left;
      best = &space;
    }
  }
  return best;
}

void TileArrays::Array::occupy(const Rectangle& taken) {
  std::vector<Rectangle> left;
  const auto keep = [&](Range rows, Range columns) {
    if (rows.empty() || columns.empty()) return;
    const auto inside = [](const Rectangle& inner, const Rectangle& outer) {
      return outer.rows.contains(inner.rows) && outer.columns.contains(inner.columns);
    };
    const Rectangle space{rows, columns};
    if (std::ranges::any_of(left, [&](const Rectangle& other) { return inside(space, other); })) {
      return;
    }
    std::erase_if(left, [&](const Rectangle& other) { return inside(other, space); });
    left.push_back(space);
  };
  for (const auto& [rows, columns] : free) {
    if (overlap(rows, taken.rows).empty() || overlap(columns, taken.columns).empty()) {
      keep(rows, columns);
      continue;
    }
    keep({rows.first, taken.rows.first}, columns);
    keep({taken.rows.end, rows.end}, columns);
    keep(rows, {columns.first, taken.columns.first});
    keep(rows, {taken.columns.end, columns.end});
  }
  free = std::move(left);
}

std::optional<int> TileArrays::choose(const Block& block, double cycles, const Rules& rules,
                                      int first) const {
  const auto used = static_cast<int>(arrays_.size());
  std::optional<int> unused;
  if (used < config_.count && cycles <= rules.most_cycles) unused = used;
  if (rules.spread && unused) return unused;
  std::optional<int> best;
  double idlest = std::numeric_limits<double>::infinity();
  for (int slot = first; slot < used; ++slot) {
    const Array& array = arrays_[slot];
    if (array.cycles >= idlest || array.cycles + cycles > rules.most_cycles ||
        array.snuggest(block) == nullptr) {
      continue;
    }
    if (!rules.spread) return slot;
    best = slot;
    idlest = array.cycles;
  }
  return best ? best : unused;
}

std::optional<std::vector<Site>> TileArrays::add(std::span<const Block> blocks, double firings,
                                                 const Rules& rules) {
  std::vector<int> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(),
                           [&](int block) { return blocks[block].cells(); });

  const auto used_before = static_cast<int>(arrays_.size());
  std::vector<std::pair<int, Array>> undo;
  std::vector<Site> sites(blocks.size());
  for (const int position : order) {
    const Block& block = blocks[position];
    const double cycles = firings * static_cast<double>(block.time.interval);
    const std::optional<int> slot = choose(block, cycles, rules, rules.share ? 0 : used_before);
    if (!slot) {
      for (; !undo.empty(); undo.pop_back())
        arrays_[undo.back().first] = std::move(undo.back().second);
      arrays_.resize(used_before);
      return std::nullopt;
    }
    if (*slot == std::ssize(arrays_))
      arrays_.push_back({{{{0, config_.rows}, {0, config_.columns}}}});
    Array& array = arrays_[*slot];
    if (*slot < used_before) undo.emplace_back(*slot, array);
    const Rectangle space = *array.snuggest(block);
    const Index row = space.rows.first;
    const Index column = space.columns.first;
    array.occupy({{row, row + block.rows.size()}, {column, column + block.columns.size()}});
    array.cycles += cycles;
    sites[position] = {*slot, static_cast<int>(row), static_cast<int>(column)};
  }
  return sites;
}

double TileArrays::busiest_cycles() const {
  double most = 0;
  for (const Array& array : arrays_) most = std::max(most, array.cycles);
  return most;
}

std::optional<Cycle> step_cycles_alone(const config::ArrayConfig& config, const Share& share) {
  const std::vector<Block>& blocks = share.blocks;
  Cycle slowest = 0;
  for (const Block& block : blocks) slowest = std::max(slowest, block.time.interval);
  if (std::ssize(blocks) <= config.count) return slowest;
  if (share.bulk.cells > Index{config.rows} * config.columns * config.count) return std::nullopt;
  for (const bool spread : {true, false}) {
    TileArrays tile(config);
    if (tile.add(blocks, 1, {std::numeric_limits<double>::infinity(), spread, true})) {
      return static_cast<Cycle>(tile.busiest_cycles());
    }
  }
  return std::nullopt;
}

}  // namespace acim::compiler
