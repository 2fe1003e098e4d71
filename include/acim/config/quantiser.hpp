#pragma once

#include "acim/config/fields.hpp"

namespace acim::config {

enum class ActivationRange { min_max, least_error };
enum class OutputFormat { float32, uint8 };

struct QuantiserConfig {
  ActivationRange activation_range = ActivationRange::least_error;

  bool balance_outliers = true;
  OutputFormat output_format = OutputFormat::float32;

  void describe(Fields& fields);
};

}  // namespace acim::config
