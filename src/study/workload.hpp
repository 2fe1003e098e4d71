#pragma once

#include <optional>
#include <string>
#include <vector>

#include "acim/artifact/file.hpp"
#include "acim/compiler/quantise.hpp"
#include "acim/study/dataset.hpp"
#include "acim/study/study.hpp"
#include "study/shared_work.hpp"

namespace acim::study {

/// What was decided for the user: said at once, and kept for the result.
class Notes {
 public:
  void add(std::string note);
  const std::vector<std::string>& all() const { return notes_; }

 private:
  std::vector<std::string> notes_;
};

/// A model or an artifact on its way to an engine. The constructor only reads the files, so that
/// the data can be checked before the slow steps. With `shared`, it skips the steps that an earlier
/// workload took from the same inputs.
class Workload {
 public:
  Workload(const CompileRequest& request, Notes& notes,
           artifact::Weights weights = artifact::Weights::read, SharedWork* shared = nullptr);

  const config::Chip& chip() const { return chip_; }
  /// Null for an artifact.
  const graph::Graph* model() const { return model_.get(); }
  /// Of the ONNX files, or of an artifact that does not say what it was compiled from. Empty for a
  /// graph that was handed in.
  const std::string& model_digest() const { return model_digest_; }
  /// Null without calibration data.
  const Dataset* calib() const { return calib_ ? &*calib_ : nullptr; }
  const Ports& inputs() const { return inputs_; }
  const Ports& outputs() const { return outputs_; }

  /// Without calibration data, the first of `inputs` serve. They must outlive the workload.
  void fall_back_on(const Dataset& inputs) { fallback_ = &inputs; }

  /// Has the later steps compile the model for another chip.
  void change_chip(config::Chip chip) { chip_ = std::move(chip); }

  /// The samples that set ranges; none without data.
  compiler::CalibrationSet calibration();
  compiler::QuantisedGraph quantise();
  /// Maps a network that was quantised for this chip, or for one that quantises alike.
  artifact::Program map(const compiler::QuantisedGraph& network) const;
  /// Quantises and maps the model, or hands over the artifact, which it can do only once.
  artifact::Program build();
  /// The model's calibrated program for another chip. The workload keeps its own.
  artifact::Program build_for(const config::Chip& chip);
  /// Sets the ADC ranges that are missing or, with calibration data, all of them.
  void calibrate_converters(artifact::Program& program);

 private:
  template <class Product>
  Product once(Kept<Product> SharedWork::*stage, const std::function<std::string()>& inputs,
               const std::function<Product()>& make);
  void load_model(const CompileRequest& request);
  void load_artifact(const CompileRequest& request, artifact::Weights weights);
  void require_ranges(const Dataset& data, Index samples);

  Notes& notes_;
  SharedWork* shared_;
  config::Chip chip_;
  std::string model_digest_;
  std::shared_ptr<const graph::Graph> model_;
  std::optional<artifact::Program> artifact_;
  std::optional<config::Chip> compiled_for_;  ///< an artifact's own chip
  Ports inputs_;
  Ports outputs_;
  std::optional<Dataset> calib_;
  const Dataset* fallback_ = nullptr;
};

/// The names of the layers that use arrays.
std::vector<std::string> analog_layers(const artifact::Program& program);

/// What a sample costs to simulate: the steps of all tasks, and at least 1.
Index steps_in_sample(const artifact::Program& program);

/// Whether a setting, such as ADC retry, makes the program's time depend on its values.
bool timing_needs_values(const artifact::Program& program);

/// Refuses a chip whose settings contradict the program's, its layers or their devices' data.
void check_chip_for(const artifact::Program& program, const config::Chip& chip);

/// Refuses a chip whose sums do not fit the ADC ranges that the program got on `calibrated`.
void check_ranges_for(const artifact::Program& program, const config::Chip& calibrated,
                      const config::Chip& chip);

}  // namespace acim::study
