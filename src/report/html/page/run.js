// The report of one run. A section whose data the engine lacks is left out.

const squareMillimetres = (area) => `${plain(area)} mm²`;
const namesOf = (records) => records.map((record) => record.name);
const having = (records, key) => (records ?? []).filter((record) => known(record[key]));
const bars = (label, records, key, backgroundColor) =>
  ({label, data: records.map((record) => record[key] ?? null), backgroundColor});

const sampleOf = ({generation}) =>
  (generation ? `${generation.decode ? "decode " : ""}step of a sequence` : "inference");

function runHeading({summary, chip, engine, seed, ideal, scenario, generation}) {
  const say = (key, format, words = "") =>
    (known(summary[key]) ? `${format(summary[key])} ${words}`.trim() : "");
  const ofWork = generation ? generationFigures(generation) : [
    ...(scenario ? scenarioFigures(scenario)
      : [[summary.samples > 1 ? "First sample's latency" : "Latency", say("latency_s", seconds),
          say("latency_cycles", plain, summary.samples > 1 ? "cycles, among others" : "cycles")]]),
    ["Inferences a second", say("inferences_per_s", plain), say("tops", plain, "TOPS")],
    ["Top-1 accuracy", say("top1", (top1) => `${plain(100 * top1)}%`),
     say("top1_float", (top1) => `${plain(100 * top1)}%`, "in float")],
    ["Perplexity", say("perplexity", plain), say("perplexity_float", plain, "in float")],
    ["Error against float", say("float_error", percent),
     say("float_error_samples", (count) => `RMS, on ${counted(count, "sample")}`)],
    ["Quantisation's error", say("quantisation_error", percent),
     say("top1_quantised", (top1) => `${plain(100 * top1)}%`, "top-1 with it alone")],
    ["Analog error", say("analog_error", percent), "against the ideal chip"],
    ["Energy an inference", say("energy_per_inference_j", joules),
     say("tops_per_w", plain, "TOPS/W")],
    ["Power", say("power_w", withUnit("W")), say("peak_power_w", withUnit("W"), "at the peak")],
  ];
  const area = ["Area", say("area_mm2", squareMillimetres), "the whole chip"];
  const inUse = [
    ["Arrays in use", summary.arrays > 0 && plain(summary.arrays), say("occupancy", percent, "full")],
    ["Digital tiles in use", say("digital_tiles", plain),
     say("digital_macs", (macs) => percent(macs / (summary.macs || 1)), "of the MACs")],
    ["Phases", say("phases", plain), say("phase_samples", (count) => counted(count, "sample"), "in a turn")],
  ];
  const work = generation ? generationCaption(generation)
    : `${counted(summary.samples, "sample")} of ${counted(summary.macs, "MAC")}` +
      (summary.batch ? `, each a batch of ${plain(summary.batch)} inferences` : "");
  // What is in use by a few of a model's layers would be taken for the whole model's.
  const isPart = generation?.simulated_layers < generation?.layers;
  heading(`acimsim ${generation ? "generate" : "run"} on ${chip.name}`,
          `${work}, ${engine} engine, ${ideal ? "ideal devices" : `seed ${seed}`}` +
          (scenario ? `, ${scenario.name} scenario` : ""),
          [...ofWork, ...(isPart ? [area] : [area, ...inUse])].filter(([, value]) => value));
}

function wordsSection(id, title, paragraphs) {
  if (paragraphs.length === 0) return;
  section(id, title, "", "wide").append(...paragraphs.map((words) => html("p", {}, words)));
}

function timelineSection(result) {
  const layers = having(result.layers, "start_cycle");
  if (layers.length === 0) return;
  const colours = placedLayers(result);
  const spans = {
    label: "cycles", minBarLength: 2,
    data: layers.map((layer) => [layer.start_cycle, layer.end_cycle]),
    backgroundColor: layers.map((layer) => colours.get(layer) ?? GREY),
  };
  barChart(section("timeline", "Pipeline",
                   "Each layer's work on the first sample, from its first step to its last."),
           namesOf(layers), [spans], {title: "Cycles from the launch", format: plain, stacked: false});
}

function boundsSection({bounds, summary}) {
  if (!bounds) return;
  const interval = known(summary.interval_cycles) ? ` The interval is ${plain(summary.interval_cycles)}.` : "";
  barChart(section("bounds", "Bounds", `One sample's time on the busiest resource of each kind.${interval}`),
           bounds.map(({resource, place}) => `${resource}, ${place}`),
           [bars("cycles", bounds, "cycles", colour(0))], {title: "Cycles a sample", format: plain});
}

function sramSection({sram}) {
  if (!sram) return;
  const nodes = sram.map((node) => ({...node, share: node.bytes / node.capacity_bytes}))
    .sort((a, b) => b.share - a.share);
  barChart(section("sram", "SRAM in use", "The share of each node's SRAM that the program needs."),
           namesOf(nodes), [bars("in use", nodes, "share", colour(2))], {format: percent});
}

function powerSection({power, chip}) {
  if (!power) return;
  const windowSeconds = power.window_cycles / chip.clock_hz;
  const series = ["total", "analog", "digital"].map((part, index) => line(part,
    power[`${part}_w`].map((y, at) => ({x: (at + 0.5) * windowSeconds, y})), colour(index),
    {borderWidth: 1.5})).filter(({data: points}) => points.some((point) => point.y > 0));
  scatterChart(section("power", "Power", `Means over ${counted(power.window_cycles, "cycle")}.`), 300,
               series, {x: axis("Time from reset", seconds),
                        y: axis("", withUnit("W"), {beginAtZero: true})});
}

function blockSections(result) {
  const ranked = (key) =>
    having(result.blocks, key).filter((block) => block[key] > 0).sort((a, b) => b[key] - a[key]);
  const energies = ranked("energy_j")
    .map((block) => ({...block, static_j: block.energy_j - block.dynamic_j}));
  if (energies.length > 0) {
    barChart(section("energy", "Energy by block", `Of one ${sampleOf(result)}.`),
             namesOf(energies),
             [bars("dynamic", energies, "dynamic_j", colour(0)),
              bars("static", energies, "static_j", GREY)], {format: joules});
  }
  const areas = ranked("area_mm2");
  if (areas.length > 0) {
    barChart(section("area", "Area by block", "Of the whole chip, unused tiles too."),
             namesOf(areas), [bars("area", areas, "area_mm2", colour(0))],
             {format: squareMillimetres});
  }
}

function layerEnergySection(result) {
  const {layers: all, summary} = result;
  const layers = all.filter((layer) => (layer.energy_j ?? layer.analog_energy_j) > 0);
  const parts = [["analog", colour(1)], ["digital", colour(2)], ["static", GREY]]
    .filter(([part]) => layers.some((layer) => layer[`${part}_energy_j`] > 0));
  if (parts.length === 0) return;
  const caption = `Of one ${sampleOf(result)}.` +
    (known(summary.run_cycles) ? "" : " This engine knows only the analog part.") +
    (known(summary.unassigned_energy_j)
      ? ` A further ${joules(summary.unassigned_energy_j)} belongs to no layer.` : "");
  barChart(section("layer-energy", "Energy by layer", caption), namesOf(layers),
           parts.map(([part, shade]) => bars(part, layers, `${part}_energy_j`, shade)),
           {format: joules});
}

function errorSections({layers: all, experiments}) {
  const layers = having(all, "error");
  if (layers.length > 0) {
    barChart(section("error", "Error by layer", "RMS difference from the ideal chip's results."),
             namesOf(layers), [bars("with earlier layers'", layers, "error", colour(3)),
                               bars("its own", layers, "own_error", colour(1))],
             {format: percent, stacked: false});
  }
  const titles = {effects: "Each effect alone", layers: "Each layer alone",
                  quantisation: "Quantisation alone, against the float model",
                  over: `Error against ${experiments?.over_key}`};
  for (const [key, title] of Object.entries(titles)) {
    const outcomes = (experiments?.[key] ?? [])
      .map(({name, output_error: error}) => ({name, mean: error.mean}));
    if (outcomes.length === 0) continue;
    barChart(section(`error-${key}`, title, "Output error, over the exact outputs' deviation."),
             namesOf(outcomes), [bars("output error", outcomes, "mean", colour(3))],
             {format: percent});
  }
}

function assignmentSection({assignment}) {
  if (!assignment) return;
  const {measure, target, met, before, after, samples, chosen_on: chosenOn, layers} = assignment;
  const figure = measure === "perplexity" ? plain : percent;
  const name = {top1: "top-1", float_error: "the error"}[measure] ?? measure;
  const moved = layers.filter((layer) => layer.moved).length;
  const caption = `On ${plain(samples)} of the ${chosenOn === "calib" ? "calibration samples" : "inputs"}, ` +
    (moved === 0 ? `${name} is ${figure(after)} with no layer moved`
      : `moving ${counted(moved, "layer")} takes ${name} from ${figure(before)} to ${figure(after)}`) +
    `, which ${met ? "meets" : "misses"} the target of ${figure(target)}.`;
  const parent = section("assignment", "Layers moved to digital tiles", caption);
  if (layers.length === 0) return;
  const those = (label, moved, backgroundColor) => ({label, backgroundColor,
    data: layers.map((layer) => (layer.moved === moved ? layer.output_error : null))});
  barChart(parent, namesOf(layers), [those("moved", true, colour(0)), those("analog", false, colour(1))],
           {title: "Output error with analog error in this layer alone", format: percent});
}

function tableSections({layers, chip}) {
  const column = (title, key, format) => ({title, value: (row) => row[key], format});
  const blocks = (layer) =>
    layer.block_rows && [layer.block_rows, layer.block_columns, layer.block_depth].join("×");
  sortableTable(section("layers", "Layers", "", "wide"), [
    column("Layer", "name"), column("Kind", "kind"), column("Unit", "unit"), column("MACs", "macs"),
    {title: "Arrays", value: (layer) => layer.arrays.length || null},
    column("Full", "occupancy", percent), column("Replicas", "replicas"), column("Phase", "phase"),
    column("Format", "format"), column("Stationary", "dataflow"), {title: "Blocks", value: blocks},
    column("Utilisation", "utilisation", percent), column("DRAM", "dram_bytes", withUnit("B")),
    column("Busy", "busy", percent), column("Energy", "energy_j", joules),
    {title: "Area", value: (layer) => layer.area_mm2 || null, format: squareMillimetres},
    column("Saturations", "saturations"), column("SNR, dB", "snr_db"),
  ], layers);
  const details = html("details", {}, html("summary", {}, "Every parameter"));
  section("chip", "Chip", "", "wide").append(details);
  sortableTable(details, [column("Parameter", 0), column("Value", 1)],
                Object.entries(chip).map(([key, value]) => [key, String(value ?? "none")]));
}

const {result} = data;
runHeading(result);
wordsSection("bottleneck", "Bottleneck", [result.summary.bottleneck].filter(known));
generationSections(result);
latencySection(result);
searchSection(result);
meshSection(result, data.digital.tiles);
enginesSection(result);
timelineSection(result);
boundsSection(result);
sramSection(result);
rooflineSection(result, data.roofs);
digitalRooflineSection(result, data.digital);
powerSection(result);
blockSections(result);
layerEnergySection(result);
errorSections(result);
assignmentSection(result);
wordsSection("notes", "Notes", result.notes);
tableSections(result);
