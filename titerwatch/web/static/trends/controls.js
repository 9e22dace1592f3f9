// The controls above a batch's trends, and the key below them.

import { button, check, empty, h, heading, note, notice, select } from "../dom.js";
import { contains, count, DAY_MS, verdict, when } from "../format.js";
import { MOST_OVERLAYS, MOST_TAGS, numberOrNull } from "./choices.js";

const toggled = (list, item) => (list.includes(item) ? list.filter((each) => each !== item) : [...list, item]);

function tagChooser(trends) {
  const { batch, tags } = trends;
  const box = ({ name }) => check(name, tags.includes(name), () => trends.choose({ tags: toggled(tags, name) }), tags.length === (tags.includes(name) ? 1 : MOST_TAGS));
  const search = ({ target }) => {
    trends.search = target.value;
    trends.showControls();
  };
  return h("details", h("summary", `Tags (${tags.length} of ${batch.tags.length})`),
    h("input", { type: "search", "aria-label": "Find a tag", placeholder: "Find a tag", oninput: search }),
    h("div.tags", batch.tags.filter(({ name }) => contains(name, trends.search)).map(box)));
}

function overlayChooser(trends) {
  const { overlays, align } = trends.choices;
  // One that the address names stays in the list, so that it can be taken off.
  const others = [...overlays.filter((id) => !trends.others.some((each) => each.id === id)).map((id) => ({ id })), ...trends.others];
  const box = ({ id, good }) => check([id, note(verdict({ good }))], overlays.includes(id), () => trends.choose({ overlays: toggled(overlays, id) }), overlays.length === MOST_OVERLAYS && !overlays.includes(id));
  const alignment = select([["time", "By time since inoculation"], ["phase", "By detected phase"]], align, { "aria-label": "Line batches up", onchange: ({ target }) => trends.choose({ align: target.value }) });
  return h("details", h("summary", { onclick: () => trends.listOthers() }, `Overlay other batches (${overlays.length})`),
    alignment, others.length ? h("div.tags", others.map(box)) : empty("No other batch of this product has finished."));
}

function scaleChooser(trends) {
  const { scales } = trends.choices;
  const limit = (tag, side) => {
    const limits = scales.get(tag) ?? [null, null];
    const onchange = ({ target }) => trends.scale([[tag, limits.with(side, numberOrNull(target.value))]]);
    return h("input", { type: "number", step: "any", value: limits[side], placeholder: "auto", "aria-label": `${tag}, ${side ? "highest" : "lowest"}`, onchange });
  };
  return h("details", h("summary", `Scales (${trends.tags.filter((tag) => scales.has(tag)).length} fixed)`),
    h("div.scales", trends.tags.map((tag) => h("div", { key: tag }, h("div", tag), limit(tag, 0), " to ", limit(tag, 1)))),
    h("p", button("Automatic scales", () => trends.choose({ scales: new Map() }))));
}

export function controls(trends) {
  const { batch, choices, analysis } = trends;
  const problems = [
    ...trends.unknownTags.map((tag) => `Batch ${batch.id} has no tag "${tag}".`),
    ...choices.overlays.map((id) => analysis && Object.hasOwn(analysis.not_overlaid, id) && analysis.not_overlaid[id]),
  ];
  return [
    heading(h("h2", "Trends"),
      check("Envelope", choices.band, ({ target }) => trends.choose({ band: target.checked })),
      check("Scale to spikes", choices.wholeSpikes, ({ target }) => trends.choose({ wholeSpikes: target.checked })),
      button("←", () => trends.move(1, -0.5), { "aria-label": "Earlier" }),
      button("→", () => trends.move(1, 0.5), { "aria-label": "Later" }),
      button("−", () => trends.move(3, 0), { "aria-label": "Zoom out" }),
      button("+", () => trends.move(1 / 3, 0), { "aria-label": "Zoom in" }),
      button("Last 6 h", () => trends.zoomTo(batch.last_day - 0.25, batch.last_day + 0.05)),
      button("Whole batch", () => trends.showWhole())),
    h("div", { key: "problems" }, problems.map((text) => text && notice(text))),
    h("div.choosers", { key: "choosers" }, tagChooser(trends), overlayChooser(trends), scaleChooser(trends)),
  ];
}

function envelopeText({ analysis, absence }) {
  if (!analysis) return `Envelope: ${absence}`;
  if (!analysis.envelope) return "No envelope: it needs five earlier good batches of this product, and a known inoculation.";
  const { batches, false_alarm_rate: rate, unusual } = analysis.envelope;
  const odd = unusual.length ? ` Unlike the other good batches: ${unusual.join(", ")}.` : "";
  return `Envelope of ${count(batches, "good batch", "good batches")}. A good batch's chance of a false warning is ${(100 * rate).toPrecision(2)}%, start to end.${odd}`;
}

export function key(trends, [first, last]) {
  const { batch, samples } = trends;
  const time = (day) => when(Date.parse(batch.day_zero) + day * DAY_MS, true);
  const total = count(samples.reduce((sum, each) => sum + each.samples, 0), "sample");
  const shown = samples.every((each) => each.raw) ? `All ${total} are drawn, raw.` : `${total}, drawn with the lowest and highest of each interval.`;
  return [
    trends.choices.band && h("p.note.key", h("span", h("i.swatch"), " ", envelopeText(trends))),
    h("p.note.key", h("span", h("b", "┆ T1"), " transition"), h("span", h("b", "┆ C1"), " change of slope or scatter"), h("span", h("b", "×"), " spike, replaced"), h("span", h("b", "○"), " short gap, filled"), h("span", h("i.swatch.gap"), " lost data"), h("span", h("b", "◆"), " lab sample")),
    h("p.note.span", batch.dated && `${time(first)} to ${time(last)}. `, shown, matchMedia("(pointer: fine)").matches && " Drag sideways to zoom in time, or drag a box to zoom the scale too."),
  ];
}
