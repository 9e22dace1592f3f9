// The trends' drawing on the page: it follows its width, tells of the point under the pointer, and zooms by dragging.

import { h, show, svg } from "../dom.js";
import { drawing, frame } from "./drawing.js";

// In pixels: how near a point must be, and how far a drag must go each way to zoom that way.
const [NEAR, LEAST_DRAG] = [20, 12];
const clamped = (value, low, high) => Math.max(low, Math.min(value, high));
const pixels = (places) => Object.entries(places).map(([name, value]) => `${name}: ${value}px`).join("; ");

function legendItem({ name, colour, dash }) {
  return h("span", svg("svg", { width: 30, height: 8 }, svg("path.overlay", { d: "M0 4H30", stroke: colour, "stroke-dasharray": dash })), " ", name);
}

/** The nearest point's place and text. A mark counts before the line that it stands on. */
function nearest({ areas, toX, left, right, labDays, labLevel }, across, up) {
  let [found, least] = [null, NEAR];
  function consider({ x, y, tell, kind }, toY) {
    x.forEach((day, row) => {
      if (y[row] === null || toX(day) < left - 1 || toX(day) > right + 1) return;
      const distance = Math.hypot(toX(day) - across, toY(y[row]) - up) - (kind === "replaced" || kind === "lab" ? 5 : 0);
      if (distance < least) [found, least] = [{ x: toX(day), y: toY(y[row]), text: tell(day, y[row], row) }, distance];
    });
  }
  const area = areas.find(({ top, bottom }) => top <= up && up <= bottom);
  for (const trace of area?.traces ?? []) if (trace.tell) consider(trace, area.toY);
  consider({ kind: "lab", x: labDays, y: labDays, tell: (day) => `Lab sample, day ${day.toFixed(2)}` }, () => labLevel);
  return found;
}

export class Chart {
  /** `onZoom` gets the dragged days, the strip's tag and its dragged limits. Either pair may be null. */
  constructor(signal, onZoom, onReset) {
    [this.legend, this.picture, this.pointed] = [h("div.key"), h("div"), h("div")];
    this.canvas = h("div.canvas", {
      onpointerdown: (event) => this.press(event),
      onpointermove: (event) => this.follow(event),
      onpointerup: () => this.release(onZoom),
      onpointercancel: () => this.release(() => null),
      onpointerleave: (event) => event.pointerType === "touch" || show(this.pointed),
      ondblclick: onReset,
    }, this.picture, this.pointed);
    this.node = h("div.trends", { role: "img" }, this.legend, this.canvas);
    const observer = new ResizeObserver(() => this.frame && this.frame.outer !== this.node.clientWidth && requestAnimationFrame(() => this.draw(this.node.figure)));
    observer.observe(this.node);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  draw(figure) {
    this.node.figure = figure;
    this.frame = frame(figure, this.node.clientWidth);
    show(this.legend, figure.legend.map(legendItem));
    show(this.picture, drawing(this.frame));
  }

  place({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** A finger scrolls the page, so it only points. */
  press(event) {
    this.follow(event);
    if (event.pointerType === "touch" || event.button || !event.target.matches(".area")) return;
    const [x, y] = this.place(event);
    this.drag = { x, y, frame: this.frame, area: this.frame.areas.findLast(({ top }) => top <= y + 1) };
    this.canvas.setPointerCapture(event.pointerId);
  }

  follow(event) {
    const [x, y] = this.place(event);
    if (this.drag) return this.stretch(x, y);
    const { tell } = event.target.dataset;
    const point = tell ? { x, y, text: tell } : this.frame && nearest(this.frame, x, y);
    const beside = point && (point.x < this.frame.outer / 2 ? { left: point.x + 10 } : { right: this.frame.outer - point.x + 10 });
    show(this.pointed, point && [!tell && h("i.spot", { style: pixels({ left: point.x, top: point.y }) }), h("div.tip", { style: pixels({ ...beside, top: point.y }) }, point.text)]);
  }

  /** A drag that is nearly level zooms in time alone, and one nearly upright in the scale alone. */
  stretch(x, y) {
    const { drag, drag: { frame: { left, right }, area: { top, bottom } } } = this;
    const ends = (from, to, low, high) => (Math.abs(to - from) < LEAST_DRAG ? null : [from, clamped(to, low, high)].sort((a, b) => a - b));
    [drag.across, drag.up] = [ends(drag.x, x, left, right), ends(drag.y, y, top, bottom)];
    const [[x0, x1], [y0, y1]] = [drag.across ?? [left, right], drag.up ?? [top, bottom]];
    show(this.pointed, (drag.across || drag.up) && h("div.box", { style: pixels({ left: x0, width: x1 - x0, top: y0, height: y1 - y0 }) }));
  }

  release(onZoom) {
    const { across, up, frame, area } = this.drag ?? {};
    this.drag = null;
    if (!across && !up) return;
    show(this.pointed);
    onZoom(across?.map(frame.toX.back), area.tag, up?.map((y) => +area.toY.back(y).toPrecision(7)).reverse());
  }
}
