#include "acim/report/html.hpp"

#include <gmock/gmock.h>

#include "acim/analog/timing.hpp"
#include "acim/base/files.hpp"
#include "acim/base/json.hpp"
#include "acim/config/io.hpp"
#include "acim/result/file.hpp"
#include "support/files.hpp"
#include "support/refusal.hpp"

namespace acim::report {
namespace {

class Html : public testing::Test {
 protected:
  void save(const result::Result& result) const {
    write_file(folder_ / "result.json", result::format_result(result));
  }

  void save_sweep(std::string_view points) const {
    write_file(folder_ / "sweep.json", R"({"varied": ["adc.bits"], "objectives": []})");
    write_file(folder_ / "points.csv", points);
  }

  /// As a browser reads it: up to the first tag that ends a script.
  JsonReader page_data() const {
    const std::string page = read_file(write_html_report(folder_ / ""));
    const std::size_t start = page.find('{', page.find(R"(id="data")"));
    return JsonReader::parse(page.substr(start, page.find("</script", start) - start), "page");
  }

  test::ScratchFolder folder_;
};

TEST_F(Html, KeepsAnyLayerNameAsText) {
  result::Result result;
  result.layers.emplace_back().name = "</script><!--{script}";
  save(result);
  EXPECT_EQ(page_data()["result"]["layers"].items().at(0)["name"].text(), result.layers[0].name);
}

TEST_F(Html, PutsTheRoofAtTheFastestFiring) {
  result::Result result;
  config::AnalogConfig& settings = result.chip.analog;
  settings.array.columns = settings.adc.count + 1;  // the last column takes a round of its own
  save(result);
  const Cycle interval = analog::firing_time(settings, settings.adc.count).interval;
  EXPECT_DOUBLE_EQ(page_data()["roofs"]["macs_per_cycle"].number(),
                   1.0 * settings.array.rows * settings.adc.count / interval);
}

TEST_F(Html, KnowsTheDigitalRoofs) {
  result::Result result;
  result.chip = config::load_chip("machine-m");
  save(result);
  const JsonReader digital = page_data()["digital"];
  EXPECT_EQ(digital["tiles"].items().at(0).text(), "tile_0_0");
  EXPECT_EQ(digital["tile_operations_per_s"].number() / digital["dram_bytes_per_s"].number(), 40);
}

TEST_F(Html, ReplacesOnlyItsOwnFile) {
  save({});
  const std::string first = read_file(write_html_report(folder_ / ""));
  EXPECT_EQ(read_file(write_html_report(folder_ / "")), first);
  EXPECT_THAT(first, testing::HasSubstr("Released under the MIT License"));

  write_file(folder_ / "report.html", "mine");
  EXPECT_REFUSAL(write_html_report(folder_ / ""), "did not write it");
  EXPECT_EQ(read_file(folder_ / "report.html"), "mine");
}

TEST_F(Html, ReadsQuotedCells) {
  save_sweep("point,status,reason\r\n0,failed,\"a, \"\"b\"\"\nc\"\r\n1,ok,\"\"");
  const std::vector<JsonReader> rows = page_data()["table"].items();
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[1].items().at(2).text(), "a, \"b\"\nc");
  EXPECT_EQ(rows[2].items().at(2).text(), "");
}

TEST_F(Html, RefusesWhatIsNoRunOrSweep) {
  EXPECT_REFUSAL(write_html_report(folder_ / "absent"), "give the --out folder");
  save_sweep("");
  EXPECT_REFUSAL(page_data(), "points.csv: its first row must name the columns");
  save_sweep("point,status\n0\n");
  EXPECT_REFUSAL(page_data(), "row 2 has 1 cells");
  save_sweep("point,status\n0,\"ok\n");
  EXPECT_REFUSAL(page_data(), "never ends");
}

}  // namespace
}  // namespace acim::report
