#include "acim/config/analog.hpp"

namespace acim::config {

using enum Stage;

void ArrayConfig::describe(Fields& fields) {
  fields.number({"rows", compile, "", "Inputs that an array takes in one firing"}, &rows,
                {1, 16384});
  fields.number({"columns", compile, "weights", "Weights in each row of an array"}, &columns,
                {1, 16384});
  fields.number({"count", compile, "", "Arrays in a tile, each with its own ADC bank"}, &count,
                {1, 1024});
}

void AnalogConfig::describe(Fields& fields) { fields.section("array", array); }

}  // namespace acim::config
