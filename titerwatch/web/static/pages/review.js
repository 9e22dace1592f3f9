// The Review page: a product's control charts, what shifted, and its limits.

import { address, get, post } from "../api.js";
import { batchLink, button, empty, h, heading, note, notice, panel, select, show, table } from "../dom.js";
import { count, number } from "../format.js";
import { action, ask, field, sending } from "../forms.js";
import { reportLink } from "../lists.js";
import { AXIS, draw, expectPlots } from "../plots.js";

const REST = 15000;
const MOST_LINKS = 5;

const links = (ids) => (ids.length ? [ids.length > MOST_LINKS && "… ", ids.slice(-MOST_LINKS).map((id, at) => [at > 0 && ", ", batchLink(id)])] : "–");
const index = (value, interval) => (value == null ? "–" : [value.toFixed(2), " ", note(`(${interval.map((each) => each.toFixed(2)).join(" to ")})`)]);
/** With the digits that it takes to tell the limits from the centre. */
const level = (chart, key) => number(chart[key], Math.min(8, 2 + Math.max(1, Math.ceil(Math.log10(Math.abs(chart[key]) / chart.sigma) || 0))));

export function reviewPage({ root, signal, query, title, remember, keepFresh }) {
  expectPlots();
  title("Review");
  const [top, answer, shifts, choice, list] = [h("div"), h("div"), h("div"), h("div.row.fields"), h("div")];
  const plots = ["outcome", "chosen measure"].map((what) => h("div", { role: "img", "aria-label": `Control chart of the ${what}` }));
  const [outcomeTitle, body] = [h("h2"), h("div")];
  const others = h("section.panel", heading(h("h2", "Other charts")), choice, plots[1], list);
  const legend = h("p.note", "The baseline is shaded. ◆ is a signal, and a green line a lasting shift. The lower panel is the moving range.");
  body.append(answer, h("section.panel", heading(outcomeTitle), plots[0], legend), shifts, others);
  show(top, heading(h("h1", "Review"), note("Working it out …")));
  root.append(top);
  const written = new Map();
  let review, drawn;

  function choose(name, value) {
    query.set(name, value);
    if (name === "product") query.delete("chart");
    remember(query);
    refresh();
  }

  function freeze() {
    const options = review.batches.map(({ batch }) => [batch, batch]);
    ask({
      title: "Freeze the limits", verb: "Freeze", needsReason: true,
      about: "Choose a stable run of batches, 20 or more if you can. Every chart's limits then stay as they are, and new outcomes are judged by them.",
      fields: [{ name: "first", label: "First batch", options, value: review.baseline[0] }, { name: "last", label: "Last batch", options, value: review.baseline.at(-1) }],
      send: sending("/api/review/freeze", { product: review.product ?? "" }, "The limits are frozen."),
    });
  }

  function shiftPanel(shift) {
    const { batches_before: first, batches_after: second } = shift;
    const key = JSON.stringify([first, second]);
    const compare = () => ask({
      title: "Compare before and after", verb: "Write the report",
      about: `Group A is ${first[0]} to ${first.at(-1)}, before the shift. Group B is ${second[0]} to ${second.at(-1)}.`,
      send: async (values) => void written.set(key, await post("/api/compare", { first, second, ...values, why: values.why || shift.text })),
    });
    const leads = [...shift.labels, ...shift.features];
    const step = written.has(key) ? reportLink(written.get(key), "Open the before-and-after report", "a.button.primary") : action("Compare before and after", compare, { class: "primary" });
    return panel(`The shift at batch ${shift.batch}`, step,
      h("p", shift.text, shift.earliest !== shift.latest && ` Any date from ${shift.earliest} to ${shift.latest} would fit.`),
      leads.length ? [note("These changed at about the same time. Each may be a cause, an effect or a coincidence."), h("ul", leads.map(({ text }) => h("li", text)))] : empty("No lot, reactor or other chart changed with it."));
  }

  function renderCharts() {
    const listed = review.charts.filter((chart, at) => at === 0 || chart.specification || review.moved.includes(chart.name));
    const specified = listed.some((chart) => chart.specification);
    const options = review.charts.slice(1).map(({ name }) => [name, name]).sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    show(choice, field({ label: `One of ${count(options.length, "chart")}`, options: [["", "Choose …"], ...options], value: review.figures[1]?.[0] ?? "", onchange: ({ target }) => choose("chart", target.value) }));
    show(list, h("p.note", "The outcome, the charts with a specification, and those that shifted, clearest first."), table("Charts",
      ["Chart", "Control limits", "Shifted at", "Signals", ...(specified ? ["Cpk", "Ppk", "Out of specification"] : [])],
      listed.map((chart, at) => [
        at ? button(chart.name, () => choose("chart", chart.name), { class: "quiet", style: "padding: 0; text-align: left" }) : h("b", chart.name),
        `${level(chart, "lower")} to ${level(chart, "upper")} ${chart.unit}`, links(chart.shifted_at), links([...new Set(chart.signals.map(({ batch }) => batch))]),
        ...(specified ? [index(chart.cpk, chart.cpk_interval), index(chart.ppk, chart.ppk_interval), links(chart.out_of_specification)] : []),
      ]), listed.map(({ name }) => name)));
  }

  async function renderPlots() {
    const wanted = JSON.stringify(review.figures);
    plots[1].hidden = !review.figures[1];
    if (wanted === drawn) return;
    await Promise.all(review.figures.map(([, [traces, { margin, ...layout }]], at) => {
      for (const axis of ["xaxis", "yaxis", "yaxis2"]) layout[axis] = { ...AXIS, automargin: true, ...layout[axis] };
      return draw(plots[at], traces, { ...layout, height: 340 }, signal);
    }));
    drawn = wanted;
  }

  const refresh = keepFresh(async () => {
    const [{ products }, found] = await Promise.all([
      get("/api/names"),
      get("/api/review", { product: query.get("product"), chart: query.get("chart") }, 600).catch((error) => (error.status === 400 ? { refused: error.message } : Promise.reject(error))),
    ]);
    const product = found.refused ? query.get("product") : found.product ?? "";
    const choices = [...products.map((each) => [each, each]), ["", "no product"]];
    show(top,
      heading(h("h1", "Review"),
        products.length > 0 && select(choices, product, { "aria-label": "Product", onchange: ({ target }) => choose("product", target.value) }),
        !found.refused && [action("Freeze the limits", freeze), reportLink({ url: address("/review/report.html", { product }) }, "Printable review", "a.button")]),
      found.refused && h("div.panel", empty(found.refused)));
    if (found.refused) return body.remove();
    review = found;
    if (!body.isConnected) root.append(body);
    show(outcomeTitle, `Control chart of ${review.outcome}`);
    show(answer, h("div.answer", h("p", h("b", review.headline)), review.summary.slice(1).map((line) => h("p", line)), h("p.note.typed", review.standing)), review.warnings.map((text) => notice(text)));
    show(shifts, review.shifts.filter(({ name }) => name === review.outcome).reverse().map(shiftPanel));
    renderCharts();
    await renderPlots();
  }, REST);
}
