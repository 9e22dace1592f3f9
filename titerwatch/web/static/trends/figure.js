// What a batch's trends show: a strip for each tag, on a shared axis of culture days.

import { DAY_MS, when, withUnit } from "../format.js";
import { COLOURS } from "../plots.js";

const FLARE_SHARE = 0.04;
const FEW_SAMPLES = 100;
const DASHES = ["9 9", "3 3", "9 3 3 3", "15 15"];

/** The values in view. Spikes, and the envelope's brief flares at transitions, would flatten the rest. */
function scale([first, last], traces, spikes) {
  let [low, high] = [Infinity, -Infinity];
  for (const { x, y, kind } of traces) {
    const inView = (value, row) => value !== null && x[row] >= first - 1e-8 && x[row] <= last + 1e-8 && !spikes.has(value);
    const sorted = new Float64Array(y.filter(inView)).sort();
    const flare = kind === "envelope" ? Math.floor(FLARE_SHARE * sorted.length) : 0;
    if (sorted.length) [low, high] = [Math.min(low, sorted[flare]), Math.max(high, sorted.at(-1 - flare))];
  }
  const margin = 0.08 * (high - low || Math.abs(high) / 10 || 1);
  return low > high ? [0, 1] : [low - margin, high + margin];
}

/** A closed shape for each stretch in which the band is known. A fill between two lines would cross the holes. */
function outline(day, { low, high }) {
  const stretches = [[]];
  day.forEach((_, row) => (low[row] === null || high[row] === null ? stretches.push([]) : stretches.at(-1).push(row)));
  const around = (lower, upper) => stretches.filter((rows) => rows.length).flatMap((rows) => [...rows.map((row) => lower[row]), ...rows.toReversed().map((row) => upper[row]), null]);
  return { x: around(day, day), y: around(low, high) };
}

const overlayLook = (other, index) => ({ name: other.batch, colour: COLOURS[index + 1], dash: DASHES[index] });

/** A trace's `tell` gives a point's text, and its `symbol` a point's mark. */
function strip({ tag, day, value }, { batch, analysis, range, wholeSpikes, band, scales }) {
  const { unit } = batch.tags.find(({ name }) => name === tag);
  const reading = (x, y) => `${+y.toPrecision(5)} ${unit}\nday ${x.toFixed(3)}`;
  const time = (x) => (batch.dated ? `\n${when(Date.parse(batch.day_zero) + x * DAY_MS, true)}` : "");
  const traces = [];

  if (band && analysis?.envelope && Object.hasOwn(analysis.envelope.bands, tag)) traces.push({ kind: "envelope", ...outline(analysis.envelope.day, analysis.envelope.bands[tag]) });
  analysis?.overlays.forEach((other, index) => {
    if (Object.hasOwn(other.values, tag)) traces.push({ kind: "overlay", ...overlayLook(other, index), x: other.day, y: other.values[tag], tell: (x, y) => `${other.batch}: ${reading(x, y)}` });
  });
  traces.push({ kind: "samples", x: day, y: value, symbol: day.length < FEW_SAMPLES && (() => "dot"), tell: (x, y) => reading(x, y) + time(x) });

  const replaced = analysis && Object.hasOwn(analysis.replaced, tag) ? analysis.replaced[tag] : { day: [], raw: [], value: [] };
  const automatic = scale(range, traces, new Set(wholeSpikes ? [] : replaced.raw));
  const chosen = automatic.map((limit, side) => scales.get(tag)?.[side] ?? limit);
  const was = (raw) => (raw === null ? "A short gap, filled with" : `A spike of ${+raw.toPrecision(5)}, replaced by`);
  traces.push({
    kind: "replaced", x: replaced.day, y: replaced.value,
    symbol: (row) => (replaced.raw[row] === null ? "ring" : "cross"), tell: (x, y, row) => `${was(replaced.raw[row])} ${reading(x, y)}`,
  });
  return { tag, title: withUnit(tag, unit), traces, limits: chosen[0] < chosen[1] ? chosen : automatic };
}

export function figure(view) {
  const { batch, samples, range, transitions, analysis, steps } = view;
  const inView = ({ start, end }) => end >= range[0] && start <= range[1];
  const gaps = (tag) => batch.gaps.filter((each) => inView(each) && [null, tag].includes(each.tag)).slice(0, 100);
  return {
    range,
    axis: batch.start_seen ? "Days since inoculation" : "Days since recording began",
    legend: analysis?.overlays.map(overlayLook) ?? [],
    strips: samples.map((trend) => ({ ...strip(trend, view), gaps: gaps(trend.tag) })),
    transitions: transitions.filter(inView),
    steps: steps.filter(inView),
    labDays: batch.lab_days.filter((day) => inView({ start: day, end: day })),
  };
}
