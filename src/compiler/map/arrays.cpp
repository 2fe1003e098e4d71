#include "compiler/map/arrays.hpp"

#include <algorithm>
#include <array>
#include <limits>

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

void TileArrays::Array::take(Tenant& tenant, int slot) {
  const Block& block = *tenant.block;
  const Rectangle space = *snuggest(block);
  const Index row = space.rows.first;
  const Index column = space.columns.first;
  occupy({{row, row + block.rows.size()}, {column, column + block.columns.size()}});
  time.resize(std::max<std::size_t>(time.size(), tenant.phase + 1));
  time[tenant.phase] += tenant.time;
  cells += block.cells();
  owners.push_back(tenant.owner);
  tenant.site = {slot, static_cast<int>(row), static_cast<int>(column)};
}

TileArrays::Array TileArrays::empty_array() const {
  return {{{{0, config_->rows}, {0, config_->columns}}}};
}

std::optional<int> TileArrays::choose(const Tenant& tenant, Filling filling) const {
  const auto used = static_cast<int>(arrays_.size());
  std::optional<int> unused;
  if (used < config_->count) unused = used;
  if (sharing_ == Sharing::none ||
      (filling == Filling::spread && unused && sharing_ == Sharing::any))
    return unused;
  const double all_cells = real(Index{config_->rows} * config_->columns);
  const double area = real(tenant.block->cells()) / all_cells;
  std::optional<int> idlest;
  double least = std::numeric_limits<double>::infinity();
  for (int slot = 0; slot < used; ++slot) {
    const Array& array = arrays_[slot];
    const double time = array.time_in(tenant.phase);
    // Large, idle blocks spread too, so that every array keeps room for busy ones.
    const double competition = tenant.time * time + area * real(array.cells) / all_cells / 2 +
                               tenant.time * real(array.blocks_of(tenant.owner));
    if (competition >= least ||
        (sharing_ == Sharing::within_task && array.owners.front() != tenant.owner) ||
        array.snuggest(*tenant.block) == nullptr) {
      continue;
    }
    if ((filling == Filling::compact || unused) && time + tenant.time <= 1) return slot;
    idlest = slot;
    least = competition;
  }
  return unused ? unused : idlest;
}

bool TileArrays::add(std::span<Tenant> tenants, Filling filling) {
  const auto used_before = static_cast<int>(arrays_.size());
  std::vector<std::pair<int, Array>> undo;
  for (Tenant& tenant : tenants) {
    const std::optional<int> slot = choose(tenant, filling);
    if (!slot) {
      for (; !undo.empty(); undo.pop_back())
        arrays_[undo.back().first] = std::move(undo.back().second);
      arrays_.resize(used_before);
      return false;
    }
    if (*slot == std::ssize(arrays_)) arrays_.push_back(empty_array());
    if (*slot < used_before && &tenant != &tenants.back()) undo.emplace_back(*slot, arrays_[*slot]);
    arrays_[*slot].take(tenant, *slot);
  }
  return true;
}

bool TileArrays::arrange(std::span<Tenant> tenants) {
  const auto by_size = [](const Tenant& tenant) {
    return std::pair(tenant.block->rows.size(), tenant.block->columns.size());
  };
  std::ranges::stable_sort(tenants, std::greater<>(), by_size);
  if (config_->count == 1) return add(tenants, Filling::spread);
  const double all_cells = real(Index{config_->rows} * config_->columns);
  std::ranges::stable_sort(tenants, std::greater<>(), [&](const Tenant& tenant) {
    return std::max(tenant.time, real(tenant.block->cells()) / all_cells);
  });
  if (add(tenants, Filling::spread)) {
    even_out(tenants);
    return true;
  }
  std::ranges::stable_sort(tenants, std::greater<>(), by_size);
  if (add(tenants, Filling::spread) || add(tenants, Filling::compact)) {
    even_out(tenants);
    return true;
  }
  // With no time to go by, each takes the first array that has room.
  std::vector<Tenant> timeless(tenants.begin(), tenants.end());
  for (Tenant& tenant : timeless) tenant.time = 0;
  if (!add(timeless, Filling::compact)) return false;
  for (std::size_t position = 0; position < tenants.size(); ++position) {
    Tenant& tenant = tenants[position];
    tenant.site = timeless[position].site;
    arrays_[tenant.site.slot].time[tenant.phase] += tenant.time;
  }
  even_out(tenants);
  return true;
}

bool TileArrays::exchange(std::span<Tenant> tenants, Tenant& goes, Tenant* comes, int slot) {
  const std::array slots{goes.site.slot, slot};
  std::array<std::vector<Tenant>, 2> moved;
  std::array<std::vector<Tenant*>, 2> originals;
  std::array<Array, 2> refilled;
  for (const int side : {1, 0}) {
    for (Tenant& tenant : tenants) {
      const int home = &tenant == &goes ? slot : &tenant == comes ? slots[0] : tenant.site.slot;
      if (home == slots[side]) originals[side].push_back(&tenant);
    }
    std::ranges::stable_sort(originals[side], std::greater<>(), [](const Tenant* tenant) {
      return std::pair(tenant->block->rows.size(), tenant->block->columns.size());
    });
    refilled[side] = empty_array();
    for (const Tenant* tenant : originals[side]) {
      if (refilled[side].snuggest(*tenant->block) == nullptr) return false;
      refilled[side].take(moved[side].emplace_back(*tenant), slots[side]);
    }
  }
  for (const int side : {0, 1}) {
    arrays_[slots[side]] = std::move(refilled[side]);
    for (std::size_t number = 0; number < moved[side].size(); ++number)
      *originals[side][number] = moved[side][number];
  }
  return true;
}

bool TileArrays::relieve(std::span<Tenant> tenants, int phase) {
  constexpr std::size_t kMostTried = 4;
  struct Exchange {
    double time = 0;  ///< of the busier of the two arrays afterwards
    Tenant* goes = nullptr;
    Tenant* comes = nullptr;
    int slot = 0;
  };
  const auto time_of = [&](int slot) { return arrays_[slot].time_in(phase); };
  const auto used = static_cast<int>(arrays_.size());
  int busiest = 0;
  for (int slot = 1; slot < used; ++slot)
    busiest = time_of(slot) > time_of(busiest) ? slot : busiest;
  const Index all_cells = Index{config_->rows} * config_->columns;
  std::vector<Exchange> found;
  const auto consider = [&](Tenant& goes, Tenant* comes, int slot) {
    const double moved = goes.time - (comes != nullptr ? comes->time : 0);
    const Index cells = goes.block->cells() - (comes != nullptr ? comes->block->cells() : 0);
    const double after = std::max(time_of(busiest) - moved, time_of(slot) + moved);
    const auto piles_up = [&](const Tenant& moving, int to) {
      return arrays_[to].blocks_of(moving.owner) >=
             arrays_[moving.site.slot].blocks_of(moving.owner);
    };
    const bool keeps_spread =
        comes == nullptr
            ? !piles_up(goes, slot)
            : comes->owner == goes.owner || (!piles_up(goes, slot) && !piles_up(*comes, busiest));
    if (after < 0.998 * time_of(busiest) && keeps_spread &&
        arrays_[slot].cells + cells <= all_cells && arrays_[busiest].cells - cells <= all_cells)
      found.push_back({after, &goes, comes, slot});
  };
  for (Tenant& goes : tenants) {
    if (goes.site.slot != busiest || goes.phase != phase) continue;
    for (int slot = 0; slot < used; ++slot) consider(goes, nullptr, slot);
    for (Tenant& comes : tenants) {
      if (comes.phase == phase) consider(goes, &comes, comes.site.slot);
    }
  }
  for (std::size_t tried = 0; tried < kMostTried && !found.empty(); ++tried) {
    const auto best = std::ranges::min_element(found, {}, &Exchange::time);
    if (exchange(tenants, *best->goes, best->comes, best->slot)) return true;
    found.erase(best);
  }
  return false;
}

void TileArrays::even_out(std::span<Tenant> tenants) {
  constexpr std::size_t kMostTenants = 256;  // more are small enough to come out even
  if (sharing_ != Sharing::any || tenants.empty() || tenants.size() > kMostTenants) return;
  for (int phase = 0; phase <= std::ranges::max(tenants, {}, &Tenant::phase).phase; ++phase) {
    for (int left = 2 * config_->count; left > 0 && relieve(tenants, phase);) --left;
  }
}

double TileArrays::busiest(int phase) const {
  double most = 0;
  for (const Array& array : arrays_) most = std::max(most, array.time_in(phase));
  return most;
}

std::optional<Cycle> step_cycles_alone(const config::ArrayConfig& config,
                                       std::span<const Block> blocks, Sharing sharing) {
  Cycle slowest = 0;
  Index cells = 0;
  for (const Block& block : blocks) {
    slowest = std::max(slowest, block.time.interval);
    cells += block.cells();
  }
  if (std::ssize(blocks) <= config.count) return slowest;
  if (cells > Index{config.rows} * config.columns * config.count) return std::nullopt;
  std::vector<Tenant> tenants;
  for (const Block& block : blocks) tenants.push_back({&block, real(block.time.interval)});
  TileArrays tile(config, sharing);
  if (!tile.arrange(tenants)) return std::nullopt;
  return static_cast<Cycle>(tile.busiest(0));
}

}  // namespace acim::compiler
