#pragma once

#include <span>

#include "acim/artifact/program.hpp"
#include "acim/functional/engine.hpp"
#include "acim/result/measurement.hpp"
#include "acim/result/result.hpp"
#include "study/bottleneck.hpp"

/// From tasks to the layers and the summary of a result.
namespace acim::study {

/// Where each layer lies, and how full the chip is.
void add_mapping(result::Result& result, const artifact::Program& program);

/// The limit that each kind of resource puts on throughput, for a result with no measurement.
void add_bounds(result::Result& result, const artifact::Program& program);

/// The time whose static energy a sample bears.
enum class Period {
  steady,    ///< the interval of the full pipeline, however few samples ran
  measured,  ///< its share of the run, for samples that did not all come at once
};

/// What an engine measured, after add_mapping. The result has its samples, and its scenario if any.
/// `longer_run` is as for `expected_interval`. Only a timed run has a bottleneck.
std::optional<Bottleneck> add_measurement(result::Result& result, const artifact::Program& program,
                                          const result::Measurement& measurement,
                                          Period period = Period::steady,
                                          std::span<const Cycle> longer_run = {});

void add_layer_errors(result::Result& result, std::span<const functional::LayerError> errors);

}  // namespace acim::study
