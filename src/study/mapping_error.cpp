#include "study/mapping_error.hpp"

#include <algorithm>
#include <set>

#include "acim/artifact/usage.hpp"
#include "acim/compiler/caution.hpp"

namespace acim::study {
namespace {

std::set<std::string> layers_with_empty_cells(const artifact::Program& program) {
  std::set<std::string> layers;
  for (const artifact::Task& task : program.tasks) {
    for (const artifact::Region& region : task.regions) {
      if (region.used) layers.insert(program.layers[task.layer].name);
    }
  }
  return layers;
}

bool shares_arrays(const artifact::Program& program) {
  std::set<int> taken;
  for (const artifact::Task& task : program.tasks) {
    for (const artifact::Region& region : task.regions) {
      if (!taken.insert(region.array).second) return true;
    }
  }
  return false;
}

}  // namespace

bool copies_weights(const artifact::Program& program) {
  return std::ranges::any_of(program.tasks, [](const artifact::Task& task) {
    return !task.regions.empty() &&
           (task.step_stride > task.step_run || artifact::packed_pixels(task) > 1);
  });
}

config::Chip without_copies(config::Chip chip) {
  chip.mapper.replicate = false;
  chip.mapper.pack_pixels = false;
  std::erase_if(chip.layers, [](const config::LayerSetting& setting) {
    return setting.parameter.key == "mapping.replicas" || setting.parameter.key == "mapping.pixels";
  });
  return chip;
}

bool need_same_caution(const artifact::Program& program, const config::Chip& one,
                       const config::Chip& other) {
  return std::ranges::all_of(analog_layers(program), [&](const std::string& layer) {
    return compiler::caution_for(one.analog_for(layer)) ==
           compiler::caution_for(other.analog_for(layer));
  });
}

void note_mapping_error(const artifact::Program& program, const config::Chip& chip, Notes& notes) {
  const auto suffers = [&](const std::string& layer) {
    return compiler::caution_for(chip.analog_for(layer)).avoids_empty_cells;
  };
  if (std::ranges::any_of(layers_with_empty_cells(program), suffers)) {
    notes.add(
        "the artifact's mapping leaves cells empty, which adds error where they are programmed, "
        "stuck on or on resistive wires; give the ONNX model, to have it mapped for such cells");
  } else if (compiler::caution_for(chip.analog).avoids_sharing && shares_arrays(program)) {
    notes.add(
        "the artifact's mapping shares arrays, which adds error on resistive wires; given the ONNX "
        "model, the mapper shares only if the chip is too small");
  }
}

}  // namespace acim::study
