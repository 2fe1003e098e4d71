#include "acim/config/quantiser.hpp"

namespace acim::config {

using enum Stage;

void QuantiserConfig::describe(Fields& fields) {
  fields.choice({"activation_range", compile, "",
                 "What an activation's 256 levels span: all calibration values, or the range with "
                 "the least squared error of rounding and clipping"},
                activation_range, {"min_max", "least_error"});
  fields.flag({"balance_outliers", compile, "",
               "Even out the channels of a transformer's activations, undoing that in the weights, "
               "and scale a gated layer's product for each token"},
              balance_outliers);
  fields.choice({"output_format", compile, "",
                 "What a model's float outputs leave the chip as; the host turns uint8 back into "
                 "floats"},
                output_format, {"float32", "uint8"});
}

}  // namespace acim::config
