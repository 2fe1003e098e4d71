#include <algorithm>

#include "acim/analog/effects.hpp"
#include "acim/analog/timing.hpp"
#include "acim/base/error.hpp"
#include "analog/compensation.hpp"
#include "analog/faults.hpp"
#include "analog/state.hpp"

namespace acim::analog {
namespace {

using State = ProgrammedRegion::State;

void check_site(const Site& site, const config::AnalogConfig& first) {
  const config::AnalogConfig& config = site.config();
  const RegionLayout& layout = site.layout;
  check(config);
  require(config.array == first.array && config.wires == first.wires &&
              config.adc.count == first.adc.count,
          "layers that share an array share array.*, wires.* and adc.count; set those for the "
          "whole chip");
  require(layout.first_row >= 0 && layout.first_column >= 0 &&
              layout.first_row + layout.rows <= config.array.rows &&
              layout.first_column + layout.columns <= config.array.columns,
          "{} x {} weights at row {}, column {} do not fit an array of {} x {}; raise array.rows "
          "or array.columns",
          layout.rows, layout.columns, layout.first_row, layout.first_column, config.array.rows,
          config.array.columns);
  require(config.wires.circuit != config::WiresConfig::Circuit::gated_source_lines ||
              !has_signed_levels(layout),
          "with wires.circuit=gated_source_lines an input is only a switch, which cannot drive "
          "values below the zero point of {}; set input.sign to offset or two_pass",
          layout.input_zero_point);
}

std::vector<Site> place(int array, std::span<const RegionLayout> regions,
                        const Instance& instance) {
  std::vector<Site> sites;
  for (const RegionLayout& region : regions) {
    sites.emplace_back(region, RandomKey(instance.seed).with(array));
    check_site(sites.back(), sites.front().config());
  }
  if (!instance.ideal && !sites.empty()) remap_columns(sites);
  return sites;
}

int drives_of(const Site& site) { return firing_time(site.config(), site.layout.columns).drives; }

ProgrammedRegion program_exactly(const Site& site) {
  const Cells cells = nominal_cells(site);
  return ProgrammedRegion(
      std::make_shared<State>(State{ExactPath(site, cells), cells.cost, {}, drives_of(site)}));
}

/// Each region's wiring in the form that its sensor takes.
std::vector<std::optional<Wiring>> wire(std::span<const Site> sites, std::span<const Cells> cells) {
  if (!sites.front().config().wires.resistive())
    return std::vector<std::optional<Wiring>>(sites.size());
  std::vector<Wiring> wirings = Wiring::connect(sites, cells);
  const auto solved = [](const Site& site) { return solves_each_phase(site.config()); };
  if (!std::ranges::all_of(sites, solved)) Wiring::linearise(wirings);
  return {wirings.begin(), wirings.end()};
}

std::vector<ProgrammedRegion> program(std::span<const Site> sites, std::vector<Trim> trims,
                                      bool fresh) {
  std::vector<Cells> cells;
  for (const Site& site : sites)
    cells.push_back(write_cells(site, fresh ? when_fresh(site.config()) : site.config()));
  std::vector<std::optional<Wiring>> wirings = wire(sites, cells);
  std::vector<ProgrammedRegion> regions;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const ProgrammingCost cost = cells[i].cost;
    const Health health = cells[i].health;
    const std::shared_ptr<const CellModel> model = cells[i].model;
    trims[i].weight_errors = measure_weight_errors(sites[i], cells[i], trims[i].drift_gains);
    Sensor sensor(sites[i], std::move(cells[i]), std::move(wirings[i]));
    Digitiser digitiser(sites[i], *model, sensor.drivers().code(), trims[i]);
    regions.emplace_back(std::make_shared<State>(State{
        AnalogPath{std::move(sensor), std::move(digitiser)}, cost, health, drives_of(sites[i])}));
  }
  return regions;
}

std::vector<Trim> calibrate(std::span<const Site> sites) {
  std::vector<Trim> trims(sites.size());
  std::vector<ProgrammedRegion> fresh;
  if (std::ranges::any_of(sites,
                          [](const Site& site) { return site.config().compensation.columns; })) {
    fresh = program(sites, trims, true);
  }
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const config::CompensationConfig& compensation = sites[i].config().compensation;
    if (compensation.columns) fit_columns(sites[i], fresh[i], program_exactly(sites[i]), trims[i]);
    if (compensation.drift != config::CompensationConfig::Drift::none)
      trims[i].drift_gains = measure_drift(sites[i]);
  }
  return trims;
}

}  // namespace

std::vector<ProgrammedRegion> program_array(int array, std::span<const RegionLayout> regions,
                                            const Instance& instance) {
  const std::vector<Site> sites = place(array, regions, instance);
  if (!instance.ideal && !sites.empty()) return program(sites, calibrate(sites), false);
  std::vector<ProgrammedRegion> exact;
  exact.reserve(sites.size());
  for (const Site& site : sites) exact.push_back(program_exactly(site));
  return exact;
}

HealthMap map_health(int array, std::span<const RegionLayout> regions, std::uint64_t seed) {
  HealthMap map;
  for (const Site& site : place(array, regions, {seed})) list_faults(site, map);
  return map;
}

Netlist export_netlist(int array, std::span<const RegionLayout> regions, const Instance& instance,
                       int fired, std::span<const std::uint8_t> inputs, int phase) {
  const std::vector<Site> sites = place(array, regions, instance);
  require(fired >= 0 && fired < std::ssize(sites), "the array has {} regions, so none is number {}",
          sites.size(), fired);
  const Site& site = sites[fired];
  require(std::ssize(inputs) == site.layout.rows, "expected {} inputs, not {}", site.layout.rows,
          inputs.size());
  const Range held = input_codes(site.layout);
  require(std::ranges::all_of(inputs,
                              [&](Index code) {
                                return held.contains({code, code + 1});
                              }),
          "with input.bits={}, the region takes codes from {} to {}", site.config().input.bits,
          held.first, held.end - 1);
  require(phase >= 0 && phase < site.config().input.phases(), "a firing has phases 0 to {}, not {}",
          site.config().input.phases() - 1, phase);
  require(!instance.ideal && !site.config().device.nonlinear,
          "a netlist shows linear cells as programmed; leave out --ideal and device.nonlinear");
  std::vector<Cells> cells;
  cells.reserve(sites.size());
  for (const Site& each : sites) cells.push_back(write_cells(each, each.config()));
  const Wiring wiring = Wiring::connect(sites, cells)[fired];

  const Drivers drivers(site, cells[fired]);
  std::vector<std::int16_t> levels(drivers.phases() * drivers.pitch());
  std::vector<float> drive(levels.size());
  drivers.set_levels(drivers.pad(inputs.data()), levels.data());
  drivers.distort(0, 0, levels.data(), drive.data());
  const std::vector<double> volts = wiring.volts(
      &drive[phase * drivers.pitch()], cells[fired].model->volts / drivers.code().top_level());

  Netlist netlist{spice_netlist(wiring.circuits(), volts), {}};
  for (const Crossbar& circuit : wiring.circuits()) {
    const std::vector<double> currents = column_currents(circuit, volts);
    netlist.currents_a.insert(netlist.currents_a.end(), currents.begin(), currents.end());
  }
  return netlist;
}

}  // namespace acim::analog
