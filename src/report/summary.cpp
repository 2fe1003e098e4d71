#include "acim/report/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "acim/base/cycles.hpp"
#include "acim/base/text.hpp"
#include "acim/report/costs.hpp"
#include "acim/report/table.hpp"
#include "acim/result/statistics.hpp"
#include "report/sections.hpp"

namespace acim::report {
namespace {

using result::Layer;
using result::Result;
using enum Table::Align;

/// Empty for a chip with nothing wrong.
std::string health_sentence(const result::Summary& summary) {
  std::vector<std::string> parts;
  const auto add = [&](std::optional<Index> count, std::string_view what) {
    if (count > 0) parts.push_back(fmt::format("{} {}", grouped(count), what));
  };
  add(summary.stuck_cells, "stuck cells");
  add(summary.dead_rows, "dead rows");
  add(summary.dead_columns, "dead columns");
  add(summary.remapped_columns, "columns moved to spares");
  add(summary.unverified_cells, "cells beyond write.tolerance");
  return join(parts);
}

std::string mapping_line(const Result& result) {
  const result::Summary& summary = result.summary;
  if (!summary.tiles) return "";
  const config::Chip& chip = result.chip;
  const Index digital = summary.digital_tiles.value_or(0);
  std::vector<std::string> parts;
  if (chip.analog_tiles() > 0) {
    parts.push_back(fmt::format("{} of {} {}tiles, {} of {} arrays",
                                grouped(*summary.tiles - digital), grouped(chip.analog_tiles()),
                                summary.digital_tiles ? "analog " : "", grouped(summary.arrays),
                                grouped(Index{chip.analog_tiles()} * chip.analog.array.count)));
    if (summary.occupancy)
      parts.push_back(fmt::format("which are {} full", percent(summary.occupancy)));
  }
  if (summary.digital_tiles) {
    parts.push_back(fmt::format("{}{} of {} of {} x {} cells", parts.empty() ? "" : "and ",
                                grouped(digital), counted(chip.digital_tiles(), "digital tile"),
                                chip.digital.rows, chip.digital.columns));
  }
  std::string text = join(parts);
  if (const int chips = result.chip.noc.system.chips; chips > 1) {
    text += fmt::format(", on {} chips", chips);
  }
  if (summary.phases) {
    text += fmt::format(", in {} phases of {} each", grouped(summary.phases),
                        counted(summary.phase_samples.value_or(1), "sample"));
  }
  const auto on_host = std::ranges::count_if(
      result.layers, [](const Layer& layer) { return layer.kind.ends_with(" on host"); });
  if (on_host > 0) text += fmt::format("; {} on the host's processor", counted(on_host, "layer"));
  text += fmt::format("; {} a sample", counted(summary.macs, "MAC"));
  if (summary.batch) text += fmt::format(" of {} inferences", grouped(summary.batch));
  if (summary.digital_macs > 0 && summary.digital_macs < summary.macs) {
    text += fmt::format(", {} of them digital", percent(static_cast<double>(*summary.digital_macs) /
                                                        static_cast<double>(summary.macs)));
  }
  return line("Mapping", text);
}

std::string tops_text(const Result& result) {
  const result::Summary& summary = result.summary;
  std::string text = fmt::format("{:.3g} TOPS", summary.tops.value_or(0));
  if (summary.digital_macs.value_or(0) == 0) return text;
  const config::Chip& chip = result.chip;
  const double peak =
      chip.clock_hz * chip.digital_tiles() * chip.digital.rows * chip.digital.columns;
  const double rate = static_cast<double>(*summary.digital_macs) *
                      summary.inferences_per_s.value_or(0) / summary.inferences_in_sample();
  return fmt::format("{}, with the digital tiles at {} of their peak of {:.3g}", text,
                     percent(rate / peak), 2e-12 * peak);
}

std::string latency_text(const result::Summary& summary) {
  return fmt::format(
      "{} ({} cycles){}", with_prefix(summary.latency_s.value_or(0), "s"),
      grouped(summary.latency_cycles),
      summary.samples > 1 ? " for the first sample, among others; --samples 1 runs it alone" : "");
}

std::string throughput_text(const Result& result) {
  const result::Summary& summary = result.summary;
  if (result.scenario) {
    return fmt::format(
        "{} inferences/s over {}, {} included; {}", rate_text(summary.inferences_per_s.value_or(0)),
        with_prefix(result.scenario->duration_s, "s"),
        result.scenario->latency ? "idle time" : "fill and drain", tops_text(result));
  }
  if (!summary.interval_cycles) {
    return summary.samples < result::kLeastSamplesForInterval
               ? fmt::format("unknown: it takes at least {} samples",
                             result::kLeastSamplesForInterval)
               : "unknown: too few samples ran to reach a steady state; raise --samples";
  }
  return fmt::format("{} inferences/s, {} every {} cycles; {}",
                     rate_text(summary.inferences_per_s.value_or(0)),
                     summary.batch ? "a batch of " + grouped(summary.batch) : "one",
                     grouped(std::llround(*summary.interval_cycles)), tops_text(result));
}

/// Replicas and packed pixels have device errors of their own, so a mapping with them scores better
/// than one without.
std::string replicas_text(const Result& result) {
  const auto replicated = std::ranges::count_if(result.layers, [](const Layer& layer) {
    return (layer.replicas > 1 || layer.packed_pixels) && !layer.arrays.empty();
  });
  if (replicated == 0 || !result.summary.analog_error) return "";
  return fmt::format("; replicas of {} average the device errors", counted(replicated, "layer"));
}

std::string accuracy_text(const result::Summary& summary) {
  std::string text = percent(summary.top1) + " top-1";
  if (summary.top1_float) text += fmt::format(" (float model {})", percent(summary.top1_float));
  if (summary.top1_quantised)
    text += fmt::format("; {} with quantisation alone", percent(summary.top1_quantised));
  return text;
}

std::string perplexity_text(const result::Summary& summary) {
  std::string text = fmt::format("{:.4g}", summary.perplexity.value_or(0));
  if (summary.perplexity_float)
    text += fmt::format(" (float model {:.4g})", *summary.perplexity_float);
  if (summary.perplexity_quantised)
    text += fmt::format("; {:.4g} with quantisation alone", *summary.perplexity_quantised);
  return text;
}

std::string float_error_text(const result::Summary& summary) {
  if (!summary.float_error) return "";
  const Index compared = summary.float_error_samples.value_or(summary.samples);
  return fmt::format(
      "{} RMS against the float model, of its output's standard deviation{}",
      percent(summary.float_error),
      compared < summary.samples ? fmt::format(" (first {} samples)", compared) : "");
}

std::string error_text(const result::Summary& summary) {
  std::string text = float_error_text(summary);
  if (!summary.analog_error) return text;
  if (!summary.float_error || !summary.quantisation_error) {
    return fmt::format("{} RMS of analog error, against the ideal chip",
                       percent(summary.analog_error));
  }
  return fmt::format("{}; quantisation gives {}, and analog error {}", text,
                     percent(summary.quantisation_error), percent(summary.analog_error));
}

std::string accuracy_lines(const Result& result) {
  const result::Summary& summary = result.summary;
  std::string text;
  if (summary.top1) text += line("Accuracy", accuracy_text(summary) + replicas_text(result));
  if (summary.perplexity) text += line("Perplexity", perplexity_text(summary));
  return text + line("Error", error_text(summary) + (summary.top1 ? "" : replicas_text(result)));
}

std::string headline(const Result& result) {
  const result::Summary& summary = result.summary;
  std::string text = title(counted(summary.samples, "sample"), result);
  if (result.scenario) {
    text += scenario_lines(*result.scenario, summary.batch.value_or(1));
  } else if (summary.latency_s) {
    text += line("Latency", latency_text(summary));
  }
  if (summary.latency_s) text += line("Throughput", throughput_text(result));
  text += accuracy_lines(result);
  text += line("Energy", energy_sentence(result)) + line("Power", power_sentence(result)) +
          line("Area", area_sentence(result)) + line("Writing", programming_sentence(result)) +
          line("Health", health_sentence(result.summary));
  return text + mapping_line(result);
}

std::string adc_range_text(const Layer& layer) {
  if (!layer.adc_range_least || !layer.adc_range_most) return "";
  const std::string least = grouped(std::llround(*layer.adc_range_least));
  const std::string most = grouped(std::llround(*layer.adc_range_most));
  return least == most ? most : fmt::format("{}-{}", least, most);
}

/// In a folded table: the noisiest layers, or the busiest, or those with the most arithmetic.
std::vector<const Layer*> layers_to_show(std::vector<const Layer*> shown, Layers layers) {
  if (layers == Layers::all || shown.size() <= kMostRows) return shown;
  std::ranges::stable_sort(shown, std::greater<>(), [](const Layer* layer) {
    return std::tuple(layer->own_error, layer->busy, layer->macs);
  });
  shown.resize(kMostRows - 1);
  std::ranges::sort(shown);
  return shown;
}

std::string blocks_text(const Layer& layer) {
  if (!layer.block_rows || !layer.block_columns || !layer.block_depth) return "";
  return fmt::format("{}x{}x{}", *layer.block_rows, *layer.block_columns, *layer.block_depth);
}

/// Beside the other columns, these would be wider than a terminal.
std::string digital_table(const Result& result, Layers layers) {
  Table table({{"digital layer", left},
               {"format", left},
               {"stationary", left},
               {"blocks (MxNxK)"},
               {"utilisation"},
               {"DRAM a sample"}});
  std::vector<const Layer*> digital;
  for (const Layer& layer : result.layers) {
    if (layer.format) digital.push_back(&layer);
  }
  if (digital.empty()) return "";
  const std::vector<const Layer*> shown = layers_to_show(digital, layers);
  for (const Layer* layer : shown) {
    table.add({shown_name(layer->name, layers), layer->format.value_or(""),
               layer->dataflow.value_or(""), blocks_text(*layer), percent(layer->utilisation),
               layer->dram_bytes ? with_prefix(static_cast<double>(*layer->dram_bytes), "B") : ""});
  }
  return fmt::format("\n{}{}", table.text(), folded_line(shown.size(), digital.size()));
}

std::string layer_table(const Result& result, Layers layers) {
  if (result.layers.empty()) return "";
  Table table({{"layer", left},
               {"kind", left},
               {"unit", left},
               {"tiles"},
               {"arrays"},
               {"full"},
               {"replicas"},
               {"phase"},
               {"MACs"},
               {"busy"},
               {"energy"},
               {"ADC range"},
               {"used"},
               {"saturations"},
               {"SNR"},
               {"own SNR"}});
  std::vector<const Layer*> all;
  for (const Layer& layer : result.layers) all.push_back(&layer);
  const std::vector<const Layer*> shown = layers_to_show(all, layers);
  const bool timed = result.summary.run_cycles.has_value();
  for (const Layer* layer : shown) {
    const auto tiles = std::ranges::count_if(
        layer->nodes, [](const std::string& node) { return node.starts_with("tile"); });
    table.add({shown_name(layer->name, layers), layer->kind,
               result.summary.digital_tiles ? layer->unit.value_or("") : "",
               tiles == 0 ? "" : grouped(tiles),
               layer->arrays.empty() ? "" : grouped(std::ssize(layer->arrays)),
               percent(layer->occupancy), grouped(layer->replicas), grouped(layer->phase),
               result.summary.samples > 0 || layer->macs == 0 ? "" : grouped(layer->macs),
               percent(layer->busy, 0), layer->energy_j ? with_prefix(*layer->energy_j, "J") : "",
               timed && !layer->error ? "" : adc_range_text(*layer),
               timed && !layer->error ? "" : percent(layer->adc_range_used, 0),
               grouped(layer->saturations), decibels(layer->error), decibels(layer->own_error)});
  }
  return fmt::format("\n{}{}{}", table.text(), folded_line(shown.size(), all.size()),
                     digital_table(result, layers));
}

/// A program compiles even if no timed engine could count a sample's cycles.
std::string cycles_text(double cycles) {
  if (cycles > static_cast<double>(kMostCycles)) return fmt::format("{:.4g}", cycles);
  return grouped(std::llround(std::ceil(cycles)));
}

std::string bounds_table(const Result& result, Layers layers) {
  if (result.bounds.empty() || result.summary.run_cycles) return "";
  Table table({{"bound", left},
               {"busiest", left},
               {"cycles a sample"},
               {"most inferences/s"},
               {"heaviest layer", left}});
  for (const result::Bound& bound : result.bounds) {
    table.add(
        {bound.resource, bound.place, cycles_text(bound.cycles),
         rate_text(result.summary.inferences_in_sample() * result.chip.clock_hz / bound.cycles),
         shown_name(bound.layer, layers)});
  }
  return fmt::format("\n{}", table.text());
}

}  // namespace

std::string summary_text(const Result& result, Layers layers) {
  std::string text = headline(result) + layer_table(result, layers);
  if (result.summary.bottleneck)
    text.append("\n") += line("Bottleneck", *result.summary.bottleneck);
  if (result.scenario) text += search_table(*result.scenario);
  if (result.assignment) text += assignment_text(*result.assignment, layers);
  if (result.experiments) text += experiments_text(*result.experiments, result.summary, layers);
  return text;
}

std::string mapping_text(const Result& result, Layers layers) {
  return line("Chip", result.chip.name) + line("Area", area_sentence(result)) +
         mapping_line(result) + layer_table(result, layers) + bounds_table(result, layers) +
         (result.assignment ? assignment_text(*result.assignment, layers) : "");
}

}  // namespace acim::report
