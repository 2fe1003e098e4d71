#include <algorithm>
#include <limits>

#include "acim/analog/health_map.hpp"
#include "acim/analog/netlist_file.hpp"
#include "acim/artifact/weights.hpp"
#include "acim/base/error.hpp"
#include "acim/base/npy.hpp"
#include "acim/base/random.hpp"
#include "acim/cli/common.hpp"
#include "acim/study/study.hpp"

namespace acim::cli {
namespace {

/// The regions of one array, each once however many tasks use it.
struct ArrayContents {
  ArrayContents(const artifact::Program& program, int array)
      : settings(artifact::layer_settings(program, program.chip)) {
    std::set<std::pair<int, int>> corners;
    for (const artifact::Task& task : program.tasks) {
      for (const artifact::Region& region : task.regions) {
        if (region.array != array || !corners.emplace(region.row, region.column).second) continue;
        const analog::RegionLayout& layout =
            layouts.emplace_back(artifact::layout_of(program, task, region, settings[task.layer]));
        regions.push_back({std::to_string(regions.size()),
                           std::vector<Finding>{{"layer", program.layers[task.layer].name},
                                                {"first_row", Index{layout.first_row}},
                                                {"first_column", Index{layout.first_column}},
                                                {"rows", Index{layout.rows}},
                                                {"columns", Index{layout.columns}}}});
      }
    }
  }

  std::vector<config::AnalogConfig> settings;
  std::vector<analog::RegionLayout> layouts;
  std::vector<Finding> regions;
};

std::vector<std::uint8_t> read_row_codes(const std::string& file) {
  const Tensor tensor = read_npy(file);
  require(tensor.type() == DType::u8, "--codes: '{}' must hold a uint8 for each row", file);
  const auto codes = tensor.values<std::uint8_t>();
  return {codes.begin(), codes.end()};
}

std::vector<std::uint8_t> draw_row_codes(const analog::RegionLayout& layout, std::uint64_t seed) {
  const Range held = analog::input_codes(layout);
  std::vector<std::uint8_t> codes(layout.rows);
  for (int row = 0; row < layout.rows; ++row) {
    const double above_first = static_cast<double>(held.size()) * RandomKey(seed).uniform(row);
    codes[row] = static_cast<std::uint8_t>(held.first + static_cast<Index>(above_first));
  }
  return codes;
}

std::vector<Finding> list_cells(const std::set<analog::HealthMap::Cell>& cells) {
  std::vector<Index> crossbars;
  std::vector<Index> rows;
  std::vector<Index> columns;
  for (const analog::HealthMap::Cell& cell : cells) {
    crossbars.push_back(cell.crossbar);
    rows.push_back(cell.row);
    columns.push_back(cell.column);
  }
  return {{"crossbar", crossbars}, {"row", rows}, {"column", columns}};
}

std::vector<Finding> list_health(const analog::HealthMap& map) {
  std::vector<Index> mapped;
  std::vector<Index> spares;
  for (const auto& move : map.remapped_columns) {
    mapped.push_back(move.first);
    spares.push_back(move.second);
  }
  return {{"stuck_off_cells", list_cells(map.stuck_off_cells)},
          {"stuck_on_cells", list_cells(map.stuck_on_cells)},
          {"dead_rows", std::vector<Index>(map.dead_rows.begin(), map.dead_rows.end())},
          {"dead_columns", std::vector<Index>(map.dead_columns.begin(), map.dead_columns.end())},
          {"remapped_columns", std::vector<Finding>{{"from", mapped}, {"to", spares}}}};
}

}  // namespace

Action probe_spice(Options& options) {
  constexpr Index kMost = std::numeric_limits<int>::max();
  const std::string& file = options.required("ARTIFACT", "ARTIFACT.json", "A compiled model");
  const std::string& output = options.required("-o,--output", "FILE", "Where to write the netlist");
  const ChipOptions chip(options);
  const Index& array = options.integer("--array", 0, 0, kMost, "In the artifact's list of arrays");
  const Index& region = options.integer("--region", 0, 0, kMost, "The array's region that fires");
  const Index& phase = options.integer("--phase", 0, 0, kMost, "The phase of that firing");
  const std::string& codes_file = options.text(
      "--codes", "X.npy", "A uint8 input for each of the region's rows; by default random ones");
  const Index& seed = seed_option(options);
  return [&, chip] {
    const artifact::Program program =
        study::open_artifact({file, chip.name(), chip.settings(), {}, {}});
    require(array < std::ssize(program.arrays),
            "--array is {}, but {} has {} arrays, counted from 0", array, file,
            program.arrays.size());
    const auto number = static_cast<int>(array);
    const ArrayContents contents(program, number);
    require(region < std::ssize(contents.layouts),
            "--region is {}, but array {} has {} regions, counted from 0", region, array,
            contents.layouts.size());
    const analog::Instance instance{static_cast<std::uint64_t>(seed)};
    const std::vector<std::uint8_t> codes =
        codes_file.empty() ? draw_row_codes(contents.layouts[region], instance.seed)
                           : read_row_codes(codes_file);
    const analog::Netlist netlist =
        analog::export_netlist(number, contents.layouts, instance, static_cast<int>(region), codes,
                               static_cast<int>(phase));
    analog::write_netlist(output, netlist.spice);
    return print_findings(
        {{"regions", contents.regions},
         {"health", list_health(analog::map_health(number, contents.layouts, instance.seed))},
         {"spice_currents_A", netlist.currents_a}});
  };
}

}  // namespace acim::cli
