#include "analog/faults.hpp"

#include <algorithm>
#include <numeric>

namespace acim::analog {
namespace {

/// The defects of an array, which belong to its positions and not to what is stored there.
class FaultMap {
 public:
  enum class Cell { sound, stuck_off, stuck_on };

  explicit FaultMap(const Site& site)
      : rates_(site.config().faults),
        key_(site.array_key),
        cells_key_(key_.with(Source::stuck_cells)) {}

  bool dead_row(int row) const {
    return key_.with(Source::dead_rows).uniform(row) < rates_.dead_rows;
  }
  bool dead_column(int column) const {
    return key_.with(Source::dead_columns).uniform(column) < rates_.dead_columns;
  }

  Cell cell(int crossbar, int row, int column) const {
    if (rates_.stuck_off + rates_.stuck_on == 0) return Cell::sound;
    const double draw = cells_key_.uniform((Index{crossbar} << 32) + row, column);
    if (draw < rates_.stuck_off) return Cell::stuck_off;
    return 1 - draw < rates_.stuck_on ? Cell::stuck_on : Cell::sound;
  }

 private:
  const config::FaultsConfig& rates_;
  RandomKey key_;
  RandomKey cells_key_;
};

/// The squared error of a region's column of weights if it lay in column `physical` of the array.
double damage(const Site& site, int column, int physical) {
  const FaultMap faults(site);
  const WeightCode code(site.config().weights);
  const bool dead = faults.dead_column(physical);
  double squares = 0;
  for (int row = 0; row < site.layout.rows; ++row) {
    double error = 0;
    for (int crossbar = 0; crossbar < code.crossbars(); ++crossbar) {
      const auto cell = dead ? FaultMap::Cell::stuck_off
                             : faults.cell(crossbar, site.layout.first_row + row, physical);
      if (cell == FaultMap::Cell::sound) continue;
      const double level = cell == FaultMap::Cell::stuck_on ? code.top_level() : 0;
      error += (level - code.cell_level(site.weight(row, column), crossbar)) *
               code.crossbar_place(crossbar) * code.step();
    }
    squares += error * error;
  }
  return squares;
}

/// The same for all that the mapper put in one column of the array.
double damage(std::span<const Site> sites, int mapped, int physical) {
  double squares = 0;
  for (const Site& site : sites) {
    const int column = mapped - site.layout.first_column;
    if (column >= 0 && column < site.layout.columns) squares += damage(site, column, physical);
  }
  return squares;
}

void move_column(std::span<Site> sites, int mapped, int physical) {
  for (Site& site : sites) {
    const int column = mapped - site.layout.first_column;
    if (column >= 0 && column < site.layout.columns) site.physical_columns[column] = physical;
  }
}

void stick_cells(const Site& site, const FaultMap& faults, int row, std::span<const int> columns,
                 Cells& cells) {
  const CellModel& model = *cells.model;
  const auto off_us = static_cast<float>(model.floor_levels * model.level_us);
  const auto on_us =
      static_cast<float>(off_us + model.conditions.g_max_us - model.conditions.g_min_us);
  for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
    const std::span<float> us = cells.row(crossbar, row);
    for (const int column : columns) {
      const auto cell =
          faults.cell(crossbar, site.layout.first_row + row, site.physical_columns[column]);
      if (cell == FaultMap::Cell::stuck_on) {
        us[column] = on_us;
        ++cells.health.stuck_on_cells;
      } else if (cell == FaultMap::Cell::stuck_off && us[column] != Cells::kOpen) {
        us[column] = off_us;
        ++cells.health.stuck_off_cells;
      }
    }
  }
}

void list_stuck_cells(const Site& site, const FaultMap& faults, int column, HealthMap& map) {
  for (int row = 0; row < site.layout.rows; ++row) {
    HealthMap::Cell place{0, site.layout.first_row + row, site.physical_columns[column]};
    if (faults.dead_row(place.row)) continue;
    for (; place.crossbar < site.config().weights.cells_per_weight(); ++place.crossbar) {
      const auto cell = faults.cell(place.crossbar, place.row, place.column);
      if (cell == FaultMap::Cell::stuck_on) map.stuck_on_cells.insert(place);
      if (cell == FaultMap::Cell::stuck_off && site.written(row, column))
        map.stuck_off_cells.insert(place);
    }
  }
}

}  // namespace

void remap_columns(std::span<Site> sites) {
  const config::ArrayConfig& array = sites.front().config().array;
  const auto faulty = [](const Site& site) { return site.config().faults.any_defects(); };
  if (array.spare_columns == 0 || std::ranges::none_of(sites, faulty)) return;
  std::vector<double> harm(array.columns);
  for (int column = 0; column < array.columns; ++column)
    harm[column] = damage(sites, column, column);
  std::vector<int> spares(array.spare_columns);
  std::iota(spares.begin(), spares.end(), array.columns);
  // A few spares are tried for each column: all of them would take the square of their number.
  constexpr std::size_t kTried = 8;
  while (!spares.empty()) {
    const auto worst = static_cast<int>(std::ranges::max_element(harm) - harm.begin());
    if (harm[worst] == 0) return;
    std::vector<double> offers(std::min(kTried, spares.size()));
    for (std::size_t i = 0; i < offers.size(); ++i) offers[i] = damage(sites, worst, spares[i]);
    const auto best = std::ranges::min_element(offers);
    const auto chosen = spares.begin() + (best - offers.begin());
    if (*best < harm[worst]) {
      move_column(sites, worst, *chosen);
      spares.erase(chosen);
    }
    // Those that were passed over go to the back, so that bad spares cannot block the rest.
    std::rotate(spares.begin(), spares.begin() + std::ssize(offers) - 1, spares.end());
    harm[worst] = 0;
  }
}

void apply_faults(const Site& site, Cells& cells) {
  const FaultMap faults(site);
  std::vector<int> live_columns;
  std::vector<int> dead_columns;
  for (int column = 0; column < cells.columns; ++column) {
    const int physical = site.physical_columns[column];
    (faults.dead_column(physical) ? dead_columns : live_columns).push_back(column);
    if (column < site.layout.columns && physical != site.layout.first_column + column)
      ++cells.health.remapped_columns;
  }
  cells.health.dead_columns = std::ssize(dead_columns);
  for (int row = 0; row < cells.rows; ++row) {
    const bool dead = faults.dead_row(site.layout.first_row + row);
    cells.health.dead_rows += dead ? 1 : 0;
    if (!dead) stick_cells(site, faults, row, live_columns, cells);
    for (int crossbar = 0; crossbar < cells.crossbars; ++crossbar) {
      const std::span<float> us = cells.row(crossbar, row);
      if (dead) std::ranges::fill(us, Cells::kOpen);
      for (const int column : dead_columns) us[column] = Cells::kOpen;
    }
  }
}

void list_faults(const Site& site, HealthMap& map) {
  if (!site.config().faults.any_defects()) return;
  const FaultMap faults(site);
  for (int row = site.layout.first_row; row < site.layout.first_row + site.layout.rows; ++row) {
    if (faults.dead_row(row)) map.dead_rows.insert(row);
  }
  for (int column = 0; column < site.columns(); ++column) {
    const int mapped = site.layout.first_column + column;
    const int physical = site.physical_columns[column];
    if (column < site.layout.columns && physical != mapped) map.remapped_columns[mapped] = physical;
    if (faults.dead_column(physical)) {
      map.dead_columns.insert(physical);
    } else {
      list_stuck_cells(site, faults, column, map);
    }
  }
}

}  // namespace acim::analog
