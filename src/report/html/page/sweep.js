// The report of a sweep.

const [columns, ...table] = data.table;
const asValue = (text) =>
  (text.trim() === "" ? null : Number.isFinite(Number(text)) ? Number(text) : text);
const points = table.map((cells) =>
  Object.fromEntries(columns.map((name, index) => [name, asValue(cells[index])])));

const valuesOf = (name, some = points) => some.map((point) => point[name]).filter(known);
const levelsOf = (name) => unique(valuesOf(name)).sort(compare);
const isNumeric = (name) =>
  valuesOf(name).length > 0 && valuesOf(name).every((value) => typeof value === "number");
const onFront = (point) => point.pareto === 1;

const RECORD_KEEPING = ["point", "status", "reason", "pareto", "model", "seed", "engine"];
const factors = unique([...data.varied, "model", "seed", "engine"])
  .filter((name) => levelsOf(name).length > 1);
const objectives = data.objectives.map((objective) => objective.name).filter(isNumeric);
const measures = unique([...objectives, ...columns])
  .filter((name) => isNumeric(name) && ![...RECORD_KEEPING, ...data.varied].includes(name));

function titleOf(name) {
  const objective = data.objectives.find((each) => each.name === name);
  return objective ? `${name} (${objective.maximise ? "higher" : "lower"} is better)` : name;
}

/** Logarithmic where the values span more than a factor of 50. */
function axisOf(name, some) {
  const values = valuesOf(name, some);
  const wide = smallest(values) > 0 && largest(values) > 50 * smallest(values);
  return wide ? logAxis(titleOf(name), plain, values) : axis(titleOf(name), plain, {grace: "4%"});
}

function plotted(point, x, y) {
  const note = unique(["point", ...factors, x, y]).filter((name) => known(point[name]))
    .map((name) => `${name}: ${plain(point[name])}`);
  return {x: point[x], y: point[y], note, front: onFront(point)};
}

/** Two series, so that the front lies on top of the rest. */
function dots(label, some, shade) {
  const size = points.length > 1000 ? 2 : 4;
  return [
    {label, data: some.filter((dot) => !dot.front), order: 2, pointRadius: size, borderWidth: 0,
     backgroundColor: Chart.helpers.color(shade).alpha(0.6).rgbString()},
    {data: some.filter((dot) => dot.front), order: -1, pointRadius: 5.5, borderWidth: 1.5,
     backgroundColor: shade, borderColor: "#1c2430"},
  ];
}

function sweepHeading() {
  const withStatus = (status) => points.filter((point) => point.status === status).length;
  heading("acimsim sweep", factors.length > 0 ? `Over ${factors.join(", ")}` : "", [
    ["Points", plain(points.length)],
    ...levelsOf("status").map((status) => [`With the status ${status}`, plain(withStatus(status))]),
    ["On the Pareto front", plain(points.filter(onFront).length)],
  ]);
}

function paretoSection() {
  const choices = [...measures, ...factors.filter(isNumeric)];
  if (measures.length === 0 || choices.length < 2) return;
  const plot = html("div", {});
  const draw = () => {
    const [x, y, key] = [across.value(), up.value(), shade.value()];
    const shown = points.filter((point) => known(point[x]) && known(point[y]));
    const where = (holds) => shown.filter(holds).map((point) => plotted(point, x, y));
    const coloured = factors.includes(key);
    const series = !coloured ? dots("points", where(() => true), colour(0)) :
      levelsOf(key).flatMap((level, index) =>
        dots(`${key} = ${plain(level)}`, where((point) => point[key] === level), colour(index)));
    // With more objectives than axes, the front is no curve in this plane.
    if (objectives.length === 2 && objectives.every((name) => name === x || name === y)) {
      const front = where(onFront).map((dot) => ({x: dot.x, y: dot.y})).sort((a, b) => a.x - b.x);
      series.push(line("Pareto front", front, "#1c2430", {borderWidth: 1}));
    }
    clearCharts(plot);
    scatterChart(plot, 420, series, {x: axisOf(x, shown), y: axisOf(y, shown)});
  };
  const keys = [...factors.filter((name) => levelsOf(name).length <= PALETTE.length), "nothing"];
  const across = menu("Across", choices, choices[Math.max(1, objectives.length - 1)], draw);
  const up = menu("Up", choices, choices[0], draw);
  const shade = menu("Colour by", keys, keys[0], draw);
  const caption = objectives.length === 0 ? "" :
    `Outlined points are the Pareto front over ${objectives.join(", ")}.`;
  section("pareto", "Trade-offs", caption, "wide")
    .append(html("div", {class: "controls"}, across, up, shade), plot);
  draw();
}

function median(values) {
  const sorted = [...values].sort(compare);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** A few values, or words, get a place each; many numbers get a scale. */
function parameterPlot(parent, key, measure) {
  const shown = points.filter((point) => known(point[key]) && known(point[measure]));
  const levels = levelsOf(key);
  const marks = shown.map((point) => plotted(point, key, measure));
  const scales = {x: axisOf(key, shown), y: axisOf(measure, shown)};
  const series = [];
  if (levels.length <= 12 || !isNumeric(key)) {
    for (const mark of marks) mark.x = levels.indexOf(mark.x);
    scales.x = axis(key, (place) => shortened(plain(levels[place])), {
      min: -0.5, max: levels.length - 0.5,
      afterBuildTicks: (scale) => { scale.ticks = levels.map((_, value) => ({value})); },
    });
    const medians = levels.map((_, x) =>
      ({x, y: median(marks.filter((mark) => mark.x === x).map((mark) => mark.y))}));
    series.push(line("median", medians, colour(1)));
  }
  scatterChart(parent, 260, [...dots(measure, marks, colour(0)), ...series], scales, false);
}

function parametersSection() {
  if (measures.length === 0 || factors.length === 0) return;
  const plots = html("div", {class: "plots"});
  const draw = () => {
    clearCharts(plots);
    const cells = factors.map(() => plots.appendChild(html("div", {})));
    factors.forEach((key, index) => parameterPlot(cells[index], key, measure.value()));
  };
  const measure = menu("Show", measures, measures[0], draw);
  section("parameters", "Each parameter", "A line joins the medians at each value.", "wide")
    .append(html("div", {class: "controls"}, measure), plots);
  draw();
}

function pointsSection() {
  const order = unique(["point", "status", "pareto", ...factors, ...objectives, "reason", ...columns]);
  const column = (name) => ({title: name, value: (point) => point[name],
                             format: [...factors, "point"].includes(name) ? String : plain});
  sortableTable(section("points", "Points", "The front is shaded. A heading sorts.", "wide"),
                order.map(column), [...points].sort((a, b) => onFront(b) - onFront(a)), onFront);
}

sweepHeading();
paretoSection();
parametersSection();
pointsSection();
