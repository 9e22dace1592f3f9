import { get, mayAct, post, session } from "../api.js";
import { batchLink, button, code, empty, h, heading, note, panel, select, show, table, whole } from "../dom.js";
import { capital, contains, count, daysOf, outcomeOf, verdict, when } from "../format.js";
import { action, ask } from "../forms.js";
import { reportLink, reportList } from "../lists.js";
import { draw, expectPlots } from "../plots.js";
import { mapFigure, outcomeFigure } from "./charts.js";

const MOST_ROWS = 300;
const REPORTS_AT_A_TIME = 20;
const state = (batch) => (batch.excluded != null ? "excluded" : batch.end ? "finished" : "running");
const KINDS = { good: (batch) => batch.good === true, poor: (batch) => batch.good === false, running: (batch) => !batch.end, excluded: (batch) => batch.excluded != null };
let collator;
const inOrder = (a, b) => (collator ??= new Intl.Collator("en", { numeric: true })).compare(a, b);

/** Unknown values go last, in either direction. */
function order(name, direction) {
  const key = (batch) => (name === "start" ? Date.parse(batch.start) : name === "state" ? state(batch) : batch[name]);
  return (first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "number" && typeof b === "number" ? a - b : inOrder(a, b));
  };
}

export function historyPage({ root, query, signal, title, remember, keepFresh }) {
  expectPlots();
  title("History");
  const [top, filters, list, choice, bottom] = [h("div"), h("div.row.fields"), h("div"), h("div"), h("div")];
  const [outcomes, map] = ["Outcome of each batch over time", "ccPCA map of the batches"].map((label) => ({ plot: h("div", { role: "img", "aria-label": label }), text: h("div") }));
  const groups = new Map(["A", "B"].flatMap((group) => query.getAll(group.toLowerCase()).map((id) => [id, group])));
  let batches = [], compared, mostComparisons = REPORTS_AT_A_TIME;

  const filter = (name) => query.get(name) ?? "";
  function choose(changes) {
    for (const [name, values] of Object.entries(changes)) {
      query.delete(name);
      for (const value of [values].flat().filter(Boolean)) query.append(name, value);
    }
    remember(query);
    render();
    if ("product" in changes || "find" in changes) refresh();
  }

  const members = (name) => batches.filter(({ id }) => groups.get(id) === name).map(({ id }) => id);
  const keepGroups = () => choose({ a: members("A"), b: members("B") });

  function visible() {
    return batches.filter((batch) =>
      ["unit", "product"].every((name) => !filter(name) || batch[name] === filter(name)) &&
      (!Object.hasOwn(KINDS, filter("only")) || KINDS[filter("only")](batch)) &&
      [batch.id, batch.notes, ...Object.values(batch.lots)].some((each) => contains(each, filter("find"))));
  }

  async function plot({ plot: node }, figure) {
    node.hidden = !figure;
    const [content, fresh] = [JSON.stringify(figure), !node.data];
    if (!figure || node.content === content) return;
    node.content = content;
    await draw(node, figure[0], { height: 280, dragmode: false, ...figure[1] }, signal);
    if (fresh) node.on?.("plotly_click", (event) => root.appendChild(batchLink(event.points[0].customdata)).click());
  }

  function compare(first, second) {
    const about = `Group A: ${first.join(", ")}. Group B: ${second.join(", ")}. The report says how B differs from A.`;
    const fields = [{ name: "stated", label: "Margins (optional)", placeholder: `${session.outcome.name} = 10%; pH = 0.05`, hint: "The largest differences that do not matter. With these, it tests whether the groups agree." }];
    async function send({ stated, ...values }) {
      const margins = Object.fromEntries(stated.split(";").filter((each) => each.trim()).map((each) => `${each}=`.split("=", 2).map((side) => side.trim())));
      compared = await post("/api/compare", { first, second, margins, ...values });
    }
    ask({ title: "Compare the groups", verb: "Compare", about, fields, send });
  }

  function renderChoice(shown) {
    const [first, second] = ["A", "B"].map(members);
    const judged = shown.filter((batch) => batch.good != null && state(batch) === "finished");
    const pick = (picked) => {
      groups.clear();
      picked.forEach((batch) => groups.set(batch.id, batch.good ? "A" : "B"));
      keepGroups();
    };
    show(choice,
      mayAct() && h("p.row",
        action(`Compare ${first.length} in A with ${second.length} in B`, () => compare(first, second), { key: "compare", class: "primary", disabled: !first.length || !second.length }),
        action("Pick good against poor", () => pick(judged), { disabled: !judged.length }),
        action("Clear", () => pick([]), { disabled: !groups.size }),
        note("Put finished batches in groups A and B.")),
      compared && h("div.answer.row", { role: "status" }, h("b", compared.headline), reportLink(compared, "Open the comparison", "a.button.primary.push")));
  }

  function renderTable(shown) {
    const [sort, direction] = [filter("sort") || "start", filter("up") ? 1 : -1];
    const header = (name, text) => h("th", { scope: "col", "aria-sort": name === sort && (direction > 0 ? "ascending" : "descending") },
      button(text + (name !== sort ? "" : direction > 0 ? " ↑" : " ↓"), () => choose({ sort: name, up: name === sort && direction > 0 ? "" : "yes" })));
    const toggle = ({ id }, group) => button(group, () => {
      groups.get(id) === group ? groups.delete(id) : groups.set(id, group);
      keepGroups();
    }, { "aria-pressed": String(groups.get(id) === group), "aria-label": `${id} in group ${group}` });
    const products = batches.some((batch) => batch.product);
    const columns = [
      mayAct() && ["Group", (batch) => state(batch) === "finished" && whole(toggle(batch, "A"), " ", toggle(batch, "B"))],
      [header("id", "Batch"), (batch) => batchLink(batch.id)],
      [header("unit", "Unit"), (batch) => batch.unit],
      products && [header("product", "Product"), (batch) => batch.product],
      [header("start", "Start"), (batch) => (batch.dated ? whole(when(batch.start)) : "–")],
      [header("days", "Days"), (batch) => whole(daysOf(batch))],
      [header("outcome", capital(session.outcome.name)), (batch) => whole(outcomeOf(batch), " ", note(verdict(batch)))],
      [header("state", "State"), state],
      [header("revisions", "Reports"), (batch) => batch.revisions || "–"],
      ["Notes", (batch) => (batch.excluded ?? batch.notes).slice(0, 80)],
    ].filter(Boolean);
    const listed = [...shown].sort(order(sort, direction)).slice(0, MOST_ROWS);
    const rows = listed.map((batch) => columns.map(([, cell]) => cell(batch)));
    show(list,
      rows.length ? table("Batches", columns.map(([head]) => head), rows, listed.map(({ id }) => id)) : empty("No batch fits these filters."),
      shown.length > rows.length && empty(`The first ${rows.length} of ${shown.length}. Sort or filter to reach the others.`));
  }

  function render() {
    const shown = visible();
    const chooser = (name, label, values) => h("label", label, select([["", "All"], ...values.map((each) => [each, each])], filter(name), { onchange: ({ target }) => choose({ [name]: target.value }) }));
    const known = (name) => [...new Set([...batches.map((batch) => batch[name]), filter(name)].filter(Boolean))].sort(inOrder);
    show(top, heading(h("h1", "History"), note(`${shown.length} of ${count(batches.length, "batch", "batches")}`)));
    show(filters,
      h("label", "Find", h("input", { type: "search", placeholder: "Batch, lot or note", value: filter("find"), oninput: ({ target }) => choose({ find: target.value }) })),
      chooser("unit", "Unit", known("unit")), chooser("only", "Show", Object.keys(KINDS)), known("product").length > 0 && chooser("product", "Product", known("product")));
    renderTable(shown);
    renderChoice(shown);
    const measured = shown.filter((batch) => batch.outcome != null);
    show(outcomes.text, !measured.length && empty(`No batch here has a final ${session.outcome.name} yet. Add results on the `, h("a", { href: "/lab" }, "Lab"), " page."));
    return plot(outcomes, measured.length ? outcomeFigure(measured) : null);
  }

  function renderReports(comparisons, reports) {
    const older = button("Show older ones", () => {
      mostComparisons += REPORTS_AT_A_TIME;
      refresh();
    });
    const none = filter("find").trim() ? "None has such a batch, author or reason." : "None yet. Put batches in groups A and B above, and compare them.";
    show(bottom, h("div.pair.ragged",
      panel("Comparisons", null, comparisons.length ? reportList(comparisons) : empty(none), comparisons.length === mostComparisons && older),
      panel("Latest reports", note("A batch's page has all of its revisions."), reports.length ? reportList(reports) : empty("None yet. A report is written when a batch ends."))));
  }

  const refresh = keepFresh(async () => {
    batches = await get("/api/batches");
    if (!batches.length) {
      return show(root, heading(h("h1", "History")), h("div.panel", empty("No batches yet. Start one on the ", h("a", { href: "/" }, "Plant"), " page, or bring in past ones with ", code("titerwatch import"), ".")));
    }
    if (!top.isConnected) {
      const plots = h("div.pair", panel(`${capital(session.outcome.name)} over time`, null, outcomes.plot, outcomes.text), panel("ccPCA map", null, map.plot, map.text));
      root.replaceChildren(top, filters, plots, panel("Batches", null, choice, list), bottom);
    }
    const product = filter("product") || batches.findLast((batch) => batch.end)?.product;
    const [{ report, points: placed }, comparisons, reports] = await Promise.all([
      get("/api/map", { product }), get("/api/comparisons", { find: filter("find"), most: mostComparisons }), get("/api/reports", { most: REPORTS_AT_A_TIME }), render(),
    ]);
    renderReports(comparisons, reports.filter(({ batch }) => batch != null));
    show(map.text, report
      ? h("p.note", "From ", reportLink(report, report.batch == null ? `comparison ${report.revision}` : `the report on ${report.batch}`), ". Each batch is placed by a fit that did not see it.")
      : empty("No map yet. It comes with the first report that contrasts two groups; compare two below to get one now."));
    await plot(map, report && mapFigure(placed, report.batch));
  }, 15000);
}
