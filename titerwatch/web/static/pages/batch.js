import { annotate, correct, exclude, include, mark, writeReport } from "../actions/batches.js";
import { enterResult } from "../actions/lab.js";
import { get, mayAct, session } from "../api.js";
import { badge, empty, fact, h, heading, note, notice, panel, show, table, warning } from "../dom.js";
import { capital, DAY_MS, daysOf, outcome, outcomeOf, verdict, when } from "../format.js";
import { action } from "../forms.js";
import { alertList, isOpen, progressFacts, reportLink, reportList } from "../lists.js";
import { Trends } from "../trends/trends.js";
import { auditTrail } from "./audit.js";
import { Hindsight } from "./hindsight.js";
import { freshness } from "./plant.js";
import { resultTable } from "./results.js";

const RETRY_MS = 10_000;

function actions(batch) {
  const stage = batch.progress?.stage;
  return [
    stage === "preparation" && action("Mark inoculation", () => mark(batch, "inoculated", "Mark inoculation")),
    stage === "culture" && action("Mark harvest", () => mark(batch, "harvested", "Mark harvest")),
    stage && action("End batch", () => mark(batch, "end", "End batch")),
    action("Enter lab result", () => enterResult({ batch })),
    action("Notes", () => annotate(batch)),
    action("Correct", () => correct(batch)),
    batch.excluded == null ? action("Exclude", () => exclude(batch)) : action("Include", () => include(batch)),
  ];
}

function summary(batch, unit) {
  const small = (text) => h("span.small", text);
  const rule = batch.threshold != null && `threshold ${outcome(batch.threshold, batch.threshold, batch.outcome_unit || undefined)}`;
  const finished = [
    fact("Days", daysOf(batch)),
    fact(capital(session.outcome.name), outcomeOf(batch), batch.outcome == null ? "no final result yet" : [verdict(batch), rule].filter(Boolean).join(", ")),
  ];
  const live = batch.progress && unit;
  const marks = [badge(batch.progress ? "Running" : "Finished"), live && freshness(unit), batch.excluded != null && warning("Excluded")];
  const report = batch.reports.at(-1);
  return [
    heading(h("div.row", h("h1", `Batch ${batch.id}`), marks), actions(batch)),
    h("div",
      live?.stale && notice(`These data are stale. ${unit.stale}`),
      batch.excluded != null && h("p.notice", `Left out of comparisons: ${batch.excluded}`),
      !batch.start_seen && h("p.notice", 'Recording began after this batch had started, so its days are uncertain. Give its true start with "Correct".'),
      batch.report_standing && notice(batch.report_standing)),
    h(`dl.panel.facts${live?.stale ? ".stale" : ""}`,
      fact("Unit", batch.unit, batch.product),
      batch.progress ? progressFacts(batch.progress) : finished,
      batch.dated && ["start", "inoculated", "harvested", "end"].map((name) => batch[name] && fact(capital(name), small(when(batch[name])))),
      live && fact("Recorded up to", small(when(unit.complete_until, true) || "–")),
      Object.entries(batch.lots).map(([name, lot]) => fact(name, small(lot))),
      batch.notes && fact("Notes", h("span.small.typed", batch.notes))),
    report && h("div.answer.row", h("b", report.headline), reportLink(report, "Open the report", "a.button.primary.push")),
  ];
}

function side(batch, trends) {
  const dated = (day) => batch.dated && note(when(Date.parse(batch.day_zero) + day * DAY_MS));
  const items = trends.transitions?.map((each) => h("li", h("div", h("div.row", h("b", `${each.mark} · day ${each.start.toFixed(2)}`), dated(each.start)), h("p", each.text))));
  const alerts = [...batch.alerts].reverse().sort((a, b) => isOpen(b) - isOpen(a));
  return [
    panel("Detected transitions", null, items?.length ? h("ol.list.transitions", items) : empty(!items ? trends.absence : batch.progress ? "None so far." : "None.")),
    panel("Alerts", null, alerts.length ? h("div.scroll.tall", alertList(alerts, false)) : empty("None.")),
  ];
}

function records(batch) {
  const noReport = batch.progress ? "The first report is written when the batch ends." : batch.report_standing ?? 'None yet. "Write a report" compares this batch with its history.';
  const forecasts = batch.forecasts.filter((each) => each.value != null);
  return [
    panel("Lab results", [mayAct() && batch.lab.length > 0 && note("Press a value to correct or withdraw it."), h("a", { href: "/lab" }, "Upload a file")], batch.lab.length ? resultTable(batch) : empty("None yet. Enter one above, or upload a file.")),
    h("div.pair",
      panel("Reports", !batch.progress && action("Write a report", () => writeReport(batch)), batch.reports.length ? reportList([...batch.reports].reverse()) : empty(noReport)),
      panel(`Forecasts of ${session.outcome.name}`, null, forecasts.length
        ? table("Forecasts", ["Made on day", "Forecast", "Interval"], forecasts.map((each) => [each.day, outcome(each.value, batch.threshold), `${outcome(each.lower)} to ${outcome(each.upper)}`]))
        : empty("None. A running batch gets one each day, once earlier batches predict better than their mean."))),
    h("details.panel", h("summary", `Gaps (${batch.gaps.length})`), batch.gaps.length
      ? table("Gaps", ["From day", "To day", "Tag", "Cause"], batch.gaps.map((gap) => [gap.start.toFixed(3), gap.end.toFixed(3), gap.tag ?? "all", gap.cause]))
      : empty("No values were lost.")),
    auditTrail(batch),
  ];
}

export function batchPage(page) {
  const id = page.query.get("id")?.trim() ?? "";
  const [top, plots, replayed, aside, bottom] = [h("div"), h("section.panel"), h("div"), h("div"), h("div")];
  const hindsight = new Hindsight();
  let batch, trends, readHindsight, units = [];
  function render() {
    if (!batch) return;
    show(top, summary(batch, units.find(({ name }) => name === batch.unit)));
    show(aside, Hindsight.applies(batch) && hindsight.excursionPanel(trends), side(batch, trends));
    show(replayed, Hindsight.applies(batch) && hindsight.replayPanel(batch));
  }
  page.title(`Batch ${id}`);
  page.keepFresh(async () => {
    batch = await get("/api/batch", { id });
    if (!trends) page.root.append(top, h("div.beside", h("div", plots, replayed), aside), bottom);
    trends ? trends.follow(batch) : (trends = new Trends(plots, batch, page, render));
    render();
    show(bottom, records(batch));
    readHindsight ??= page.keepFresh(async () => {
      if (await hindsight.follow(batch).finally(render)) trends.lead(hindsight.answer.excursions.map(({ variable }) => variable));
    }, RETRY_MS);
  });
  page.onPlant((plant) => {
    units = plant.units;
    render();
  });
}
