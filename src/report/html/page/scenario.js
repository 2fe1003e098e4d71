// How the chip served a scenario's queries.

const PERCENTILES = [["p50_s", "median"], ["p90_s", "90th"], ["p99_s", "99th"], ["p99_9_s", "99.9th"]];

/** For the heading. A percentile that too few queries support is left out. */
function scenarioFigures({latency, verdict, latency_bound_s: bound, qps, search}) {
  if (!latency) return [];
  const tail = latency[`p${latency.tail_percentile}_s`];
  return [
    known(tail) ? [`Latency, p${latency.tail_percentile}`, seconds(tail), `mean ${seconds(latency.mean_s)}`]
                : ["Mean latency", seconds(latency.mean_s), "too few queries for the tail"],
    [search ? "Highest query rate" : "Queries a second", known(qps) && plain(qps),
     verdict && `${seconds(bound)} bound: ${verdict}`],
  ];
}

/** Ticks in one unit and with all their digits, since latencies can lie very close together. */
function latencyAxis(min, max) {
  const [number, unit] = seconds(max).split(" ");
  const scale = 1000 ** Math.round(Math.log10(max / number) / 3);
  return axis(`Latency, ${unit}`, (value) => Number((value / scale).toPrecision(8)),
              {suggestedMin: min, suggestedMax: max});
}

function latencySection({scenario}) {
  if (!scenario?.latency) return;
  const {latency, queries, latency_bound_s: bound} = scenario;
  const {histogram, least_s: least, bin_s: width} = latency;
  const edge = (bin) => least + bin * width;
  const outline = histogram.flatMap((y, bin) => {
    const note = [`${plain(y)} from ${seconds(edge(bin))}`];
    return [{x: edge(bin), y: 0}, {x: edge(bin), y, note}, {x: edge(bin + 1), y, note},
            {x: edge(bin + 1), y: 0}];
  });
  const end = edge(histogram.length);
  const top = 1.05 * largest(histogram);
  const mark = (name, x, shade, options) =>
    line(`${name} ${seconds(x)}`, [{x, y: 0}, {x, y: top}], shade, options);
  const marks = PERCENTILES.filter(([key]) => known(latency[key]))
    .map(([key, name], index) => mark(name, latency[key], colour(index + 1), DASHED));
  // A far bound would squeeze the distribution into a line.
  if (bound < 2 * end && bound > least / 2) marks.push(mark("bound", bound, "#1c2430"));
  const caption = `Of ${plain(queries)} queries, from when each was due. In the style of MLPerf ` +
    "Inference; not an MLPerf result.";
  scatterChart(section("latency", "Latency", caption, scenario.search ? "half" : "wide"), 280,
               [...marks, line("", outline, colour(0), {fill: true, backgroundColor: "#c5d8ee",
                                                        borderWidth: 1, pointHitRadius: 6})],
               {x: latencyAxis(least, end), y: axis("Queries", plain, {min: 0})});
}

function searchSection({scenario}) {
  if (!scenario?.search) return;
  const {search, latency_bound_s: bound, saturation_qps: saturation} = scenario;
  const trials = search.filter((trial) => known(trial.p99_s)).sort((a, b) => a.qps - b.qps)
    .map(({qps, p99_s: y, verdict}) =>
      ({x: qps, y, note: [`${plain(qps)} a second: ${seconds(y)}, ${verdict}`]}));
  const caption = "Each point is a simulation, judged by MLPerf's early-stopping rule, which allows " +
    `fewer than 1% to be late. The chip saturates at ${plain(saturation)} a second.`;
  scatterChart(section("search", "The search for the highest rate", caption), 280, [
    line("99th percentile", trials, colour(0), {pointRadius: 4}),
    line("bound", [{x: 0, y: bound}, {x: saturation, y: bound}], "#1c2430", DASHED),
  ], {x: axis("Queries a second", withUnit("")), y: axis("", seconds, {beginAtZero: true})});
}
