#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acim/artifact/program.hpp"
#include "acim/compiler/quantise.hpp"
#include "acim/config/chip.hpp"

namespace acim::study {

struct ReferenceOutputs;

/// The latest product of one stage of a run.
template <class Product>
struct Kept {
  std::string inputs;  ///< all that the stage read, other than the model and the data
  std::optional<Product> product;
  std::vector<std::string> notes;  ///< what it told the user
};

struct ImportedModel {
  std::shared_ptr<const graph::Graph> graph;
  std::string digest;
};

/// What a run leaves for the next run of the same model, at the same sizes, on the same samples. A
/// stage is skipped only where its inputs are equal, so a run gives what it would alone.
struct SharedWork {
  Kept<ImportedModel> model;
  Kept<artifact::Program> artifact;
  Kept<compiler::QuantisedGraph> network;
  Kept<artifact::Program> mapping;
  std::shared_ptr<const ReferenceOutputs> float_outputs;
};

/// What a parameter's declaration says that it affects, or else the safe default.
config::Affects affected_by(const config::Field& field);

/// Equal for two chips that the quantiser cannot tell apart.
std::string network_inputs(const config::Chip& chip);
/// Equal for two chips that neither the quantiser nor the mapper can.
std::string mapping_inputs(const config::Chip& chip);

}  // namespace acim::study
