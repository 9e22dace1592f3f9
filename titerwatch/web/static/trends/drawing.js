// The trends' figure as SVG. Plotly would take longer to load and lay out than all the rest of the page.

import { svg } from "../dom.js";

const [LEFT, RIGHT, MARKS, RIBBON, BOTTOM] = [56, 10, 20, 22, 42];
const [TITLE, AREA] = [26, 124];
const [TICK_PIXELS, LETTER_PIXELS, FAR_PIXELS] = [80, 9, 1e6];
const SYMBOLS = {
  dot: "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
  ring: "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  cross: "m-4-4l8 8m0-8l-8 8",
  diamond: "m-5 0l5-5l5 5l-5 5z",
};

/** From values to pixels; `back` goes the other way. */
function linear([low, high], [from, to]) {
  const factor = (to - from) / (high - low);
  return Object.assign((value) => from + (value - low) * factor, { back: (pixel) => low + (pixel - from) / factor });
}

/** At most about `count` round values. */
function ticks([low, high], count) {
  const rough = (high - low) / count;
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => +((first + at) * step).toPrecision(12));
}

const tickText = (value) => (value && (Math.abs(value) >= 1e6 || Math.abs(value) < 1e-4) ? value.toExponential() : String(value)).replace(/^-/, "−");
const rounded = (pixel) => Math.round(Math.max(-FAR_PIXELS, Math.min(pixel, FAR_PIXELS)) * 100) / 100;

/** Where a figure's parts lie, at this width. Each area is a strip with its place. */
export function frame(figure, outer) {
  const [top, width] = [MARKS + (figure.steps.length ? RIBBON : 0), Math.max(outer - LEFT - RIGHT, 1)];
  const areas = figure.strips.map((strip, index) => {
    const upper = top + index * (TITLE + AREA) + TITLE;
    return { ...strip, top: upper, bottom: upper + AREA, toY: linear(strip.limits, [upper + AREA, upper]) };
  });
  const [toX, bottom] = [linear(figure.range, [LEFT, LEFT + width]), top + areas.length * (TITLE + AREA)];
  const within = (day) => Math.max(LEFT, Math.min(toX(day), LEFT + width));
  return { ...figure, outer, left: LEFT, right: LEFT + width, width, top, bottom, areas, toX, within, labLevel: bottom - 0.03 * AREA };
}

/** A null breaks the line. Samples hold their value up to the next. What lies well out of view is left out. */
function path({ kind, x, y }, { toX, range: [first, last] }, toY) {
  const side = (row) => (y[row] == null ? NaN : (x[row] > last) - (x[row] < first));
  let data = "";
  for (let row = 0; row < x.length; row++) {
    if (y[row] === null || (side(row) && side(row - 1) === side(row) && side(row + 1) === side(row))) continue;
    const [across, up] = [rounded(toX(x[row])), rounded(toY(y[row]))];
    data += y[row - 1] == null ? `M${across} ${up}` : kind === "samples" ? `H${across}V${up}` : `L${across} ${up}`;
  }
  return data;
}

/** The line up to the view's edges. A browser works out every dash of one, also far out of view. */
function inView({ x, y }, [first, last]) {
  const side = (row) => (x[row] > last) - (x[row] < first);
  const days = x.map((day) => Math.max(first, Math.min(day, last)));
  const level = (row, inner) => (y[row] === null || y[inner] == null || side(inner) === side(row) ? null : y[row] + ((y[inner] - y[row]) * (days[row] - x[row])) / (x[inner] - x[row]));
  return { x: days, y: y.map((value, row) => (side(row) ? level(row, row - side(row)) : value)) };
}

function traceOf(trace, frame, toY) {
  const { kind, x, y, symbol, colour, dash } = trace;
  const mark = (day, row) => (y[row] === null ? "" : `M${rounded(frame.toX(day))} ${rounded(toY(y[row]))}${SYMBOLS[symbol(row)]}`);
  return [
    kind !== "replaced" && svg(`path.${kind}`, { d: path(dash ? inView(trace, frame.range) : trace, frame, toY), stroke: colour, "stroke-dasharray": dash }),
    symbol && svg(`path.${kind}.marks`, { d: x.map(mark).join("") }),
  ];
}

const span = (kind, { start, end }, { within }, top, bottom, more) => svg(`rect.${kind}`, { x: within(start), width: within(end) - within(start), y: top, height: bottom - top, ...more });
const upright = (kind, x, top, bottom) => svg(`path.${kind}`, { d: `M${x} ${top}V${bottom}` });

function areaOf(area, frame, days) {
  const [{ title, top, bottom, limits, toY, traces, gaps }, { left, right, width, toX }] = [area, frame];
  const levels = ticks(limits, 5);
  const grid = [...levels.map((level) => `M${left} ${toY(level)}H${right}`), ...days.map((day) => `M${toX(day)} ${top}V${bottom}`)];
  return svg("g",
    gaps.map((gap) => span("gap", gap, frame, top, bottom)),
    svg("path.grid", { d: grid.join("") }), upright("axis", left, top, bottom),
    levels.map((level) => svg("text", { x: left - 6, y: toY(level) + 4, "text-anchor": "end" }, tickText(level))),
    svg("svg", { x: left, y: top, width, height: AREA, viewBox: `${left} ${top} ${width} ${AREA}` }, traces.map((trace) => traceOf(trace, frame, toY))),
    svg("rect.area", { x: left, y: top, width, height: AREA }),
    svg("text.label.title", { x: left + 2, y: top - 5 }, title));
}

/** An element's `data-tell` is shown on hovering, as is the name of a step too narrow for it. */
export function drawing(frame) {
  const { outer, left, right, width, top, bottom, range, toX, within, transitions, steps } = frame;
  const days = ticks(range, Math.max(4, Math.min(width / TICK_PIXELS, 9)) + 1);
  const centred = (kind, x, y, text, tell) => svg(kind, { x, y, "text-anchor": "middle", "data-tell": tell }, text);
  const starts = (kind, spans) => spans.map(({ start }) => start >= range[0] && upright(kind, toX(start), top, bottom));
  const stepName = ({ name, start, end }) => centred("text.label", (within(start) + within(end)) / 2, top - MARKS - 5, within(end) - within(start) > LETTER_PIXELS * name.length ? name : "…", name);
  return svg("svg", { width: outer, height: bottom + BOTTOM },
    transitions.map((each) => span("transition", each, frame, top, bottom)), starts("onset", transitions),
    steps.map((each, index) => span(index % 2 ? "step.odd" : "step", each, frame, top - MARKS - 18, top - MARKS, { "data-tell": each.name })), starts("boundary", steps),
    frame.areas.map((area) => areaOf(area, frame, days)),
    svg("path.axis", { d: `M${left} ${bottom}H${right}` }),
    days.map((day) => centred("text", toX(day), bottom + 18, tickText(day))), centred("text.name", left + width / 2, bottom + 37, frame.axis),
    svg("path.lab", { d: frame.labDays.map((day) => `M${toX(day)} ${frame.labLevel}${SYMBOLS.diamond}`).join("") }),
    transitions.map(({ start, mark, text }) => centred("text.label", within(start), top - 5, mark, text)), steps.map(stepName));
}
