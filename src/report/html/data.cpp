#include "report/html/data.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "acim/analog/timing.hpp"
#include "acim/base/csv.hpp"
#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/json.hpp"
#include "acim/result/file.hpp"

namespace acim::report {
namespace {

using CsvRow = std::vector<std::string>;

/// A narrower firing can be the faster one, where a full one leaves its last ADC round part empty.
double most_macs_per_cycle(const config::AnalogConfig& settings) {
  double most = 0;
  for (int columns = 1; columns <= settings.array.columns; ++columns) {
    const auto interval = static_cast<double>(analog::firing_time(settings, columns).interval);
    most = std::max(most, static_cast<double>(settings.array.rows) * columns / interval);
  }
  return most * settings.array.count;
}

Json tile_roofs(const result::Result& result) {
  const config::Chip& chip = result.chip;
  double macs = most_macs_per_cycle(chip.analog);
  for (const result::Layer& layer : result.layers) {
    if (chip.layers.empty() || layer.arrays.empty()) continue;
    macs = std::max(macs, most_macs_per_cycle(chip.analog_for(layer.name)));
  }
  return {{"macs_per_cycle", macs}, {"bytes_per_cycle", chip.noc.flit_bytes}};
}

/// The roofs count a MAC as two operations. The DRAM's is null on a chip without one.
Json digital_tiles(const config::Chip& chip) {
  Json names = Json::array();
  for (const int node : chip.digital_nodes()) names.push_back(chip.noc.terminal_name(node));
  const config::DramConfig& dram = chip.memory.dram;
  return {{"tiles", names},
          {"tile_operations_per_s", 2 * chip.clock_hz * chip.digital.rows * chip.digital.columns},
          {"dram_bytes_per_s", dram.attached ? Json(dram.bytes_per_s) : Json()}};
}

std::vector<CsvRow> read_points(const std::filesystem::path& file) {
  const std::string text = read_file(file);
  return within(file.string(), [&] {
    std::vector<CsvRow> rows;
    for (CsvLine& line : split_csv(text)) rows.push_back(std::move(line.cells));
    require(!rows.empty() && std::ranges::count(rows.front(), "status") == 1,
            "its first row must name the columns, `status` among them, as `acimsim sweep` does");
    for (std::size_t i = 1; i < rows.size(); ++i) {
      require(rows[i].size() == rows.front().size(),
              "row {} has {} cells, but there are {} columns", i + 1, rows[i].size(),
              rows.front().size());
    }
    return rows;
  });
}

}  // namespace

std::string run_page_data(const std::filesystem::path& result_file) {
  const result::Result result = result::read_result(result_file);
  return fmt::format(R"({{"roofs": {}, "digital": {}, "result": {}}})",
                     compact_json(tile_roofs(result)), compact_json(digital_tiles(result.chip)),
                     result::format_result(result));
}

std::string sweep_page_data(const std::filesystem::path& sweep_file,
                            const std::filesystem::path& points_file) {
  const JsonReader sweep = JsonReader::open(sweep_file);
  Json data{{"varied", Json::array()}, {"objectives", Json::array()}};
  for (const JsonReader& key : sweep["varied"].items()) data["varied"].push_back(key.text());
  for (const JsonReader& objective : sweep["objectives"].items()) {
    const bool maximise = objective["goal"].choice<int>({"min", "max"}) == 1;
    data["objectives"].push_back({{"name", objective["name"].text()}, {"maximise", maximise}});
  }
  data["table"] = read_points(points_file);
  return compact_json(data);
}

}  // namespace acim::report
