#include <map>

#include "acim/base/csv.hpp"
#include "acim/base/files.hpp"
#include "analog/device_file.hpp"
#include "analog/product.hpp"
#include "support/files.hpp"

namespace acim::analog {
namespace {

double shift_at(const Device& device, double age_s) {
  return device.shift_us(70, {.age_s = age_s});
}

Device shifting(const std::string& table) {
  return parse_device_json(
      R"({"g_min_us": 0, "g_max_us": 100, "valid_ages_s": [[0, 1e4]], "shift_us": )" + table + "}",
      "table.json");
}

TEST(AgeingTable, IsInterpolatedInLogTime) {
  const Device device = shifting(R"({"age_s": [0, 1, 1e4], "values": [0, -1, -5]})");
  EXPECT_EQ(shift_at(device, 1), -1);
  EXPECT_NEAR(shift_at(device, 10), -2, 1e-9);
  EXPECT_NEAR(shift_at(device, 1000), -4, 1e-9);
  EXPECT_EQ(shift_at(device, 1e4), -5);
}

TEST(AgeingTable, FromAgeZeroTheDecadesBeginAtASecond) {
  const Device device = shifting(R"({"age_s": [0, 1e4], "values": [0, -4]})");
  EXPECT_EQ(shift_at(device, 0), 0);
  EXPECT_NEAR(shift_at(device, 1e-6), 0, 1e-6);
  EXPECT_NEAR(shift_at(device, 99), -2, 1e-3);
}

TEST(AgeingTable, MayBeLinearButHasNoNegativeAge) {
  EXPECT_EQ(
      shift_at(shifting(R"({"age_s": [0, 1e4], "age_scale": "linear", "values": [0, -4]})"), 2500),
      -1);
  EXPECT_THAT([] { shifting(R"({"age_s": [-1, 1e4], "values": [0, -4]})"); }, refuses("negative"));
}

TEST(AgeingTable, ReadsAtASecondAndADayGiveThoseAtAnHour) {
  SKIP_WITHOUT_SHARED();
  std::map<double, std::vector<double>> shifts;  // by age
  const auto lines = split_csv(read_file(test::shared_file("cases/devices/cells.csv")), ',');
  for (const CsvLine& line : std::span(lines).subspan(1)) {
    if (line.cells.size() == 4 && std::stod(line.cells[1]) == 70)
      shifts[std::stod(line.cells[2])].push_back(std::stod(line.cells[3]) - 70);
  }
  const Device device =
      parse_device_csv(fmt::format("g_us,age_s,shift_us\n0,1,0\n70,1,{}\n0,86400,0\n70,86400,{}\n",
                                   Spread(shifts.at(1)).mean, Spread(shifts.at(86400)).mean),
                       "cells.csv");
  EXPECT_NEAR(shift_at(device, 3600), -4.7, 0.2);
}

}  // namespace
}  // namespace acim::analog
