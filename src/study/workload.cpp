#include "study/workload.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "acim/analog/effects.hpp"
#include "acim/analog/timing.hpp"
#include "acim/artifact/check.hpp"
#include "acim/artifact/file.hpp"
#include "acim/artifact/geometry.hpp"
#include "acim/base/log.hpp"
#include "acim/base/text.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/config/io.hpp"
#include "acim/functional/engine.hpp"
#include "study/dimensions.hpp"
#include "study/file_digests.hpp"

namespace acim::study {
namespace {

constexpr Index kFallbackSamples = 64;

std::vector<artifact::Region*> regions_of(artifact::Program& program) {
  std::vector<artifact::Region*> regions;
  for (artifact::Task& task : program.tasks) {
    for (artifact::Region& region : task.regions) regions.push_back(&region);
  }
  return regions;
}

/// A chip file may describe parts that it leaves switched off; a request should not tune them.
void refuse_idle_settings(const config::Chip& chip, std::span<const config::Setting> settings) {
  struct Switch {
    std::string_view governs;
    std::string_view name;
    bool is_on;
  };
  const std::array<Switch, 6> switches{{
      {"digital.", "digital.tiles", chip.digital_tiles() > 0},
      {"dram.", "dram.attached", chip.memory.dram.attached},
      {"iommu.", "iommu.mode", chip.memory.iommu.mode != config::IommuConfig::Mode::off},
      {"system.", "system.chips", chip.noc.system.chips > 1},
      {"mapper.max_replicas", "mapper.replicate", chip.mapper.replicate},
      {"mapper.max_pixels", "mapper.pack_pixels", chip.mapper.pack_pixels},
  }};
  for (const config::Setting& setting : settings) {
    require(chip.analog_tiles() > 0 || !config::is_analog_key(setting.key),
            "{} would have no effect, because every tile is digital; see digital.tiles and "
            "digital.everywhere",
            setting.key);
    // A cache needs no digital tile.
    if (setting.key == "digital.kv_cache" || setting.key == "digital.everywhere") continue;
    for (const Switch& entry : switches) {
      require(entry.is_on || setting.key == entry.name || !setting.key.starts_with(entry.governs),
              "{} would have no effect, because {} leaves it unused; change that too", setting.key,
              entry.name);
    }
  }
}

/// An artifact of 0.1.0 names neither its model nor its batch, and its tasks do not tell.
void note_unknown_batch(const artifact::Program& program, Notes& notes) {
  if (program.inputs.empty()) return;
  const kernel::Declaration& input = program.tensors[program.inputs.front()];
  if (input.shape.size() < 2 || input.shape.front() == 1) return;
  const auto has_as_many_rows = [&](int output) {
    const Shape& shape = program.tensors[output].shape;
    return !shape.empty() && shape.front() == input.shape.front();
  };
  if (!std::ranges::all_of(program.outputs, has_as_many_rows)) return;
  notes.add(fmt::format(
      "the artifact gives no batch, so the {0} rows of its input '{1}' count as one inference; if "
      "they are {0} inferences, compile the model again, or add \"batch\": {0} to the artifact",
      input.shape.front(), input.name));
}

/// Of a stage that reads only the model and the data.
std::string no_inputs() { return ""; }

}  // namespace

void Notes::add(std::string note) {
  if (std::ranges::find(notes_, note) != notes_.end()) return;
  log_note(note);
  notes_.push_back(std::move(note));
}

bool is_artifact(const std::filesystem::path& model) {
  return lower_case(model.extension().string()) == ".json";
}

std::vector<std::string> analog_layers(const artifact::Program& program) {
  std::vector<bool> analog(program.layers.size());
  for (const artifact::Task& task : program.tasks) {
    if (!task.regions.empty()) analog[task.layer] = true;
  }
  std::vector<std::string> names;
  for (std::size_t layer = 0; layer < analog.size(); ++layer) {
    if (analog[layer]) names.push_back(program.layers[layer].name);
  }
  return names;
}

Index steps_in_sample(const artifact::Program& program) {
  Index steps = 1;
  for (const artifact::Task& task : program.tasks) steps += artifact::step_count(task);
  return steps;
}

bool timing_needs_values(const artifact::Program& program) {
  return std::ranges::any_of(analog_layers(program), [&](const std::string& layer) {
    return !analog::value_dependent_timing(program.chip.analog_for(layer)).empty();
  });
}

void check_chip_for(const artifact::Program& program, const config::Chip& chip) {
  std::vector<std::string> names;
  for (const artifact::Layer& layer : program.layers) names.push_back(layer.name);
  const std::vector<std::string> on_arrays = analog_layers(program);
  chip.check_layers(names, on_arrays);
  config::require_runnable_on(program.chip, chip, names);
  analog::check(chip.analog);
  for (const std::string& layer : on_arrays) {
    const config::AnalogConfig own = chip.analog_for(layer);
    if (own != chip.analog) within(fmt::format("layer '{}'", layer), [&] { analog::check(own); });
  }
}

void check_ranges_for(const artifact::Program& program, const config::Chip& calibrated,
                      const config::Chip& chip) {
  std::set<int> checked;
  for (const artifact::Task& task : program.tasks) {
    const auto has_range = [](const artifact::Region& region) {
      return region.adc_range.has_value();
    };
    if (std::ranges::none_of(task.regions, has_range) || !checked.insert(task.layer).second)
      continue;
    const std::string& layer = program.layers[task.layer].name;
    within(fmt::format("layer '{}'", layer), [&] {
      const config::AnalogConfig now = chip.analog_for(layer);
      analog::check_ranges(calibrated.analog_for(layer), now);
      if (const auto floor = program.layers[task.layer].adc_floor) analog::check_floor(*floor, now);
    });
  }
}

template <class Product>
Product Workload::once(Kept<Product> SharedWork::*stage, const std::function<std::string()>& inputs,
                       const std::function<Product()>& make) {
  if (shared_ == nullptr) return make();
  Kept<Product>& kept = shared_->*stage;
  if (std::string now = inputs(); !kept.product || kept.inputs != now) {
    kept.product.reset();
    const auto earlier_notes = std::ssize(notes_.all());
    kept.product = make();
    kept.inputs = std::move(now);
    kept.notes.assign(notes_.all().begin() + earlier_notes, notes_.all().end());
  }
  for (const std::string& note : kept.notes) notes_.add(note);
  return *kept.product;
}

Workload::Workload(const CompileRequest& request, Notes& notes, artifact::Weights weights,
                   SharedWork* shared)
    : notes_(notes), shared_(shared) {
  if (request.program || is_artifact(request.model)) {
    load_artifact(request, weights);
  } else {
    chip_ = config::load_chip(request.chip.empty() ? config::kDefaultChip : request.chip,
                              request.settings);
    refuse_idle_settings(chip_, request.settings);
    analog::check(chip_.analog);
    load_model(request);
    inputs_ = ports_of(model_->tensors, model_->inputs);
    outputs_ = ports_of(model_->tensors, model_->outputs);
  }
  require(request.dimensions.empty() || !is_artifact(request.model),
          "--dim needs the ONNX model; an artifact's sizes were fixed when it was compiled");
  if (!request.calib.empty()) calib_.emplace(request.calib, inputs_, "--calib");
}

void Workload::load_model(const CompileRequest& request) {
  model_ = request.imported;
  if (model_) return;
  const auto import = [&] {
    ImportedModel model;
    model.digest = digest_of_model(request.model, [&] {
      model.graph = std::make_shared<const graph::Graph>(import_sized(request, notes_));
    });
    return model;
  };
  ImportedModel model = once<ImportedModel>(&SharedWork::model, no_inputs, import);
  model_ = std::move(model.graph);
  model_digest_ = std::move(model.digest);
}

void Workload::load_artifact(const CompileRequest& request, artifact::Weights weights) {
  const auto load = [&] {
    // A later run may need the weights.
    artifact::Program loaded =
        artifact::load(request.model, shared_ == nullptr ? weights : artifact::Weights::read);
    if (!loaded.model_digest.empty()) return loaded;
    const JsonReader file = JsonReader::open(request.model);
    loaded.model_digest = digest_of(compact_json(file.json()));
    if (file.find("tensor_file") && !file.find("batch")) note_unknown_batch(loaded, notes_);
    return loaded;
  };
  artifact::Program& program = artifact_.emplace(
      request.program ? *request.program
                      : once<artifact::Program>(&SharedWork::artifact, no_inputs, load));
  model_digest_ = program.model_digest;
  inputs_ = ports_of(program.tensors, program.inputs);
  outputs_ = ports_of(program.tensors, program.outputs);
  compiled_for_ = program.chip;
  chip_ = request.chip.empty() ? program.chip : config::load_chip(request.chip);
  config::apply_settings(chip_, request.settings);
  refuse_idle_settings(chip_, request.settings);
  within(request.model.string(), [&] {
    check_chip_for(program, chip_);
    program.chip = chip_;
    // A program in memory has been checked, and may serve thousands of runs.
    if (!request.program && !(request.chip.empty() && request.settings.empty()))
      artifact::check(program);
  });
}

/// Beside other inputs, one that is zero in the run as well is a state or a mask, and needs none.
void Workload::require_ranges(const Dataset& data, Index samples) {
  std::vector<std::size_t> blank;
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    if (data.is_all_zero(input, samples)) blank.push_back(input);
  }
  for (const std::size_t input : blank) {
    const std::string finding =
        fmt::format("the input '{}' is 0 throughout the calibration samples", inputs_[input].name);
    require(blank.size() < inputs_.size() &&
                (fallback_ == nullptr || fallback_->is_all_zero(input, fallback_->samples())),
            "{}, which gives it no range; give --calib samples like those that the model will see",
            finding);
    notes_.add(finding + ", so the ranges suit no other value of it");
  }
}

compiler::CalibrationSet Workload::calibration() {
  const Dataset* data = calib_ ? &*calib_ : fallback_;
  if (data == nullptr) return {};
  const Index samples = calib_ ? data->samples() : std::min(data->samples(), kFallbackSamples);
  require_ranges(*data, samples);
  if (!calib_) {
    notes_.add(fmt::format(
        "with no --calib, ranges are calibrated on the first {} of the inputs, which flatters "
        "accuracy on them",
        samples));
  }
  return {samples, [data](Index sample) { return data->load(sample); }};
}

compiler::QuantisedGraph Workload::quantise() {
  ensure(model_ != nullptr, "an artifact has no graph to quantise");
  const compiler::CalibrationSet data = calibration();
  return once<compiler::QuantisedGraph>(
      &SharedWork::network, [&] { return network_inputs(chip_); },
      [&] { return compiler::quantise(*model_, chip_, data); });
}

artifact::Program Workload::map(const compiler::QuantisedGraph& network) const {
  artifact::Program program = compiler::compile(network, chip_);
  program.model_digest = model_digest_;
  program.batch = model_->batch;
  check_chip_for(program, chip_);
  return program;
}

artifact::Program Workload::build() {
  if (artifact_) return std::move(*artifact_);
  artifact::Program program = once<artifact::Program>(
      &SharedWork::mapping, [&] { return mapping_inputs(chip_); }, [&] { return map(quantise()); });
  program.chip = chip_;
  if (shared_ != nullptr) check_chip_for(program, chip_);
  return program;
}

artifact::Program Workload::build_for(const config::Chip& chip) {
  config::Chip own = std::exchange(chip_, chip);
  artifact::Program program = map(quantise());
  calibrate_converters(program);
  chip_ = std::move(own);
  return program;
}

void Workload::calibrate_converters(artifact::Program& program) {
  if (compiled_for_ && !calib_) check_ranges_for(program, *compiled_for_, chip_);
  const std::vector<artifact::Region*> regions = regions_of(program);
  std::vector<std::optional<double>> kept;
  kept.reserve(regions.size());
  for (const artifact::Region* region : regions) {
    kept.push_back(calib_ ? std::nullopt : region->adc_range);
  }
  if (std::ranges::count(kept, std::optional<double>()) == 0) return;
  const compiler::CalibrationSet data = calibration();
  if (data.samples == 0) return;
  if (artifact_ && calib_) notes_.add("--calib sets an artifact's ADC ranges, but not its scales");
  functional::calibrate(program, data.samples, data.load);
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (kept[i]) regions[i]->adc_range = kept[i];
  }
}

}  // namespace acim::study
