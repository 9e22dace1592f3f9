// A batch's trends: fetching what is chosen, and keeping the drawing up to date.

import { get } from "../api.js";
import { empty, h, show } from "../dom.js";
import { Chart } from "./chart.js";
import { choicesFrom, firstTags, MOST_TAGS, queryOf } from "./choices.js";
import { controls, key } from "./controls.js";
import { figure } from "./figure.js";

const SHORTEST_DAYS = 1 / 86_400;
const FINEST_STEPS = 2000;
const RETRY_MS = 10_000;

export class Trends {
  constructor(root, batch, page, onAnalysis) {
    Object.assign(this, { batch, page, onAnalysis, others: [], search: "", absence: "Loading …" });
    if (!batch.tags.length) {
      show(root, h("h2", "Trends"), empty("This batch has no inline data."));
      return;
    }
    this.choices = choicesFrom(page.query, batch);
    this.usualTags = firstTags(batch);
    this.unknownTags = page.query.getAll("tag").filter((tag) => !this.has(tag));
    this.chart = new Chart(page.signal, (...zoom) => this.dragged(...zoom), () => this.showWhole());
    [this.controls, this.plot, this.key] = [h("div"), this.chart.node, h("div")];
    root.append(this.controls, this.plot, this.key);
    this.showControls();
    this.readSamples = page.keepFresh(() => this.fetchSamples());
    this.readAnalysis = page.keepFresh(() => this.fetchAnalysis(), RETRY_MS);
  }

  get tags() {
    return this.choices.tags ?? this.usualTags;
  }

  has(tag) {
    return this.batch.tags.some(({ name }) => name === tag);
  }

  /** Open on these tags, unless someone has chosen their own. */
  lead(tags) {
    this.usualTags = firstTags(this.batch, tags);
    this.showControls();
    this.fetchAll();
  }

  /** Put a tag on top, and zoom to a span with as much again around it. */
  bringUp(tag, first, last) {
    const margin = Math.max(((last ?? this.batch.last_day) - first) / 2, 1 / 24);
    this.choices.tags = [...new Set([tag, ...this.tags])].slice(0, MOST_TAGS);
    this.zoomTo(first - margin, Math.min((last ?? Infinity) + margin, this.batch.last_day));
    this.plot.scrollIntoView({ block: "nearest" });
  }

  /** Null until a finished batch's are known. */
  get transitions() {
    if (this.batch.progress || !this.plot) return this.batch.transitions;
    return this.analysis?.transitions ?? null;
  }

  /** All of the batch; for a running one, as much as the good batches usually take. */
  get whole() {
    const usual = this.batch.progress ? (this.analysis?.envelope?.day.at(-1) ?? 0) : 0;
    return [this.batch.first_day, Math.max(this.batch.last_day, usual, this.batch.first_day + 1 / 1440)];
  }

  follow(batch) {
    const news = ({ transitions, end, day_zero }) => JSON.stringify([transitions.length, end, day_zero]);
    const changed = news(batch) !== news(this.batch);
    this.batch = batch;
    if (changed && this.plot) this.fetchAll();
  }

  /** The answer to `query`, or null if neither it nor the batch's `state` has changed since last time. */
  async fetchNew(path, query, state) {
    const asked = JSON.stringify([query, state, this.batch.day_zero, this.batch.end]);
    if (this[path] === asked) return null;
    const answer = await get(path, { id: this.batch.id, ...query });
    this[path] = asked;
    return answer;
  }

  async fetchSamples() {
    const [range, { last_day: newest, gaps, lab_days: lab, transitions }] = [this.choices.range, this.batch];
    const query = { tag: this.tags, first: range?.[0], last: range?.[1] };
    // New samples are fetched once they would lengthen the line visibly, which spares the historian.
    const [first, last] = range ?? this.whole;
    if (Math.abs(Math.min(newest, last) - (this.reach ?? Infinity)) > (last - first) / FINEST_STEPS) this.reach = Math.min(newest, last);
    const answer = await this.fetchNew("/api/batch/trends", query, [this.reach, gaps, lab, transitions]);
    if (answer) [this.samples, this.steps] = [answer.trends, answer.steps ?? []];
    if (range === this.choices.range && (answer || !this.plot.figure)) this.redraw();
  }

  async fetchAnalysis() {
    const query = { tag: this.tags, overlay: this.choices.overlays, align: this.choices.align };
    // New replaced values are looked for each quarter of an hour.
    const state = [Math.floor(this.batch.last_day * 96), this.batch.transitions.length, this.batch.reports.length, this.batch.product];
    const answer = await this.fetchNew("/api/batch/analysis", query, state).catch((error) => {
      this.absence = "Not available now.";
      this.showAnalysis();
      throw error;
    });
    if (!answer) return;
    this.analysis = answer;
    this.showAnalysis();
  }

  showAnalysis() {
    this.onAnalysis();
    this.showControls();
    this.redraw();
  }

  /** Read when someone first reaches for the list, since most visits never do. */
  async listOthers() {
    if (this.others.length) return;
    const batches = await get("/api/batches");
    this.others = batches.filter((each) => each.end && each.id !== this.batch.id && each.product === this.batch.product).reverse();
    this.showControls();
  }

  choose(changes) {
    const inPlace = !("range" in changes || "tags" in changes);
    Object.assign(this.choices, changes);
    // A zoom or a scale is of the tags in view, so from then on the address names them.
    this.choices.tags = this.tags;
    this.unknownTags = [];
    this.page.remember(queryOf(this.batch.id, this.choices));
    this.showControls();
    this.fetchAll();
    if (inPlace) this.redraw();
  }

  /** `limits` are [tag, [low, high]] pairs. */
  scale(limits) {
    this.choose({ scales: new Map([...new Map([...this.choices.scales, ...limits])].filter(([, each]) => each.some((limit) => limit !== null))) });
  }

  showWhole() {
    this.choose({ range: null, scales: new Map() });
    this.redraw();
  }

  dragged(days, tag, limits) {
    if (limits) this.scale([[tag, limits]]);
    if (days) this.zoomTo(...days);
  }

  fetchAll() {
    this.readSamples();
    this.readAnalysis();
  }

  zoomTo(first, last) {
    const [start, end] = this.whole;
    const width = Math.max(last - first, SHORTEST_DAYS);
    first = Math.max(start, Math.min(first, end - width));
    this.choose({ range: width >= end - start ? null : [first, first + width] });
  }

  /** Scale the view by `factor`, and move it by `shift` of its width. Zooming in keeps recorded data in view. */
  move(factor, shift) {
    const [first, last] = this.choices.range ?? this.whole;
    const width = (last - first) * factor;
    const middle = (factor < 1 ? first + Math.min(last, this.batch.last_day) : first + last) / 2 + shift * width;
    this.zoomTo(middle - width / 2, middle + width / 2);
  }

  redraw() {
    if (!this.samples || this.page.signal.aborted) return;
    const range = this.choices.range ?? this.whole;
    this.chart.draw(figure({ ...this, ...this.choices, range, transitions: this.transitions ?? [] }));
    this.plot.ariaLabel = `Trends of ${this.samples.map(({ tag }) => tag).join(", ")}, from day ${range[0].toFixed(2)} to day ${range[1].toFixed(2)}`;
    show(this.key, key(this, range));
  }

  showControls() {
    show(this.controls, controls(this));
  }
}
