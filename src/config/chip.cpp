#include "acim/config/chip.hpp"

namespace acim::config {

using enum Stage;

void Chip::describe(Fields& fields) {
  fields.number({"clock_hz", run, "Hz", "The clock of every block"}, &clock_hz, {1e3, 1e11});
  fields.section("noc", noc);
  fields.section("controller", controller);
  fields.section("sequencer", sequencer);
  analog.describe(fields);
  fields.section("simd", simd);
  fields.section("sram", sram);
  memory.describe(fields);
  fields.section("mapper", mapper);
  fields.section("stress", stress);
}

AnalogConfig Chip::analog_for(std::string_view /*layer*/) const { return analog; }

}  // namespace acim::config
