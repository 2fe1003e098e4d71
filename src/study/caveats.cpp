#include "study/caveats.hpp"

#include <algorithm>

#include "acim/analog/effects.hpp"
#include "acim/analog/precision.hpp"
#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "acim/perf/bounds.hpp"
#include "study/effects.hpp"

namespace acim::study {

void note_settings_left_out(std::string_view option, const config::Chip& chip, Notes& notes) {
  std::vector<std::string> settings;
  const auto add = [&](const std::string& key, const config::Parameter& parameter) {
    if (analog::sets_precision(parameter.key)) return;
    std::string value = config::spell(parameter.value);
    // A result must not depend on where its files lie.
    if (parameter.names_file) value = std::filesystem::path(value).filename().string();
    settings.push_back(fmt::format("{}={}", key, value));
  };
  for (const config::Parameter& changed : analog::value_changes(chip.analog, {}))
    add(changed.key, changed);
  for (const config::LayerSetting& setting : chip.layers) {
    for (const config::Parameter& changed :
         analog::value_changes(chip.analog_for(setting.pattern), chip.analog)) {
      if (changed.key == setting.parameter.key) add(setting.key(), changed);
    }
  }
  if (settings.empty()) return;
  notes.add(fmt::format("{} computes exact products, so its values leave out {}", option,
                        join(settings)));
}

void note_second_rounding(const artifact::Program& program, bool ideal, Notes& notes) {
  const Narrowing narrowing = narrowing_in(program.chip, analog_layers(program));
  if (program.levels_fit || !(narrowing.weights || narrowing.inputs)) return;
  notes.add(fmt::format(
      "the artifact holds 8-bit levels, which {}; compile the model again, to quantise it straight "
      "to input.bits and weights.bits",
      ideal ? "--ideal keeps as they are" : "its arrays round a second time"));
}

void note_digital_settings(const artifact::Program& program,
                           std::span<const config::Setting> settings, bool has_values,
                           Notes& notes) {
  using config::Format;
  const auto any_task = [&](auto&& has_format) {
    return std::ranges::any_of(program.tasks, [&](const artifact::Task& task) {
      return task.blocking && has_format(task.blocking->format);
    });
  };
  const bool on_integers = any_task([](Format format) { return !is_float(format); });
  const auto is_met = [&](std::string_view key) {
    if (key == "digital.kv_cache")
      return std::ranges::any_of(program.tensors, &kernel::Declaration::history);
    if (key == "digital.accumulator_bits") return on_integers;
    if (key == "digital.scale_block")
      return any_task([](Format format) { return format == Format::int4; });
    if (key == "digital.float_sum") return any_task([](Format format) { return is_float(format); });
    return key == "digital.tiles" || any_task([](Format) { return true; });
  };
  for (const config::Setting& setting : settings) {
    if (setting.key.starts_with("digital.") && !is_met(setting.key))
      notes.add(
          fmt::format("no layer runs in a way that uses {}, so it can change only the chip's area "
                      "and static power",
                      setting.key));
  }
  if (const int bits = program.chip.digital.accumulator_bits;
      !has_values && on_integers && bits < 32) {
    notes.add(fmt::format(
        "only a run with values shows whether the sums fit digital.accumulator_bits = {}", bits));
  }
}

void note_batch(Index batch, Notes& notes) {
  if (batch == 1) return;
  notes.add(
      fmt::format("a sample is one call of the model, a batch of {} inferences; rates and energies "
                  "are for each "
                  "inference, and latencies for the batch",
                  batch));
}

void note_reloads(const artifact::Program& program, Notes& notes) {
  Index stored = 0;
  Index fetched = 0;
  for (const artifact::Task& task : program.tasks) {
    if (!task.blocking || !task.blocking->dram_address) continue;
    const Index bytes = artifact::Product(program, task).image_bytes(task.blocking->format);
    if (task.first_step == 0) stored += bytes;
    fetched += bytes * artifact::step_count(task);
  }
  if (fetched <= stored + stored / 2) return;
  const std::vector<perf::Load> bounds = perf::bounds(program, program.chip);
  const auto dram = std::ranges::find(bounds, perf::Resource::dram, &perf::Load::resource);
  if (2 * dram->cycles < bounds.front().cycles) return;
  notes.add(fmt::format(
      "the weights in DRAM are fetched {:.1f} times a sample, once for each step of their layers",
      static_cast<double>(fetched) / static_cast<double>(stored)));
}

void note_unvalidated(const artifact::Program& program, const config::Chip& chip, Notes& notes) {
  for (const std::string& layer : analog_layers(program)) {
    for (const analog::Effect& effect : analog::active_effects(chip.analog_for(layer))) {
      if (effect.validated) continue;
      notes.add(fmt::format("the model of {} is not validated against measurements or another tool",
                            effect.name));
    }
  }
}

}  // namespace acim::study
