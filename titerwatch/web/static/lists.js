// Alerts, reports and a batch's progress, as several pages show them.

import { acknowledge, liftShelf, shelve } from "./actions/alerts.js";
import { address, session } from "./api.js";
import { badge, batchLink, fact, h, note, warning } from "./dom.js";
import { alertText, capital, number, outcome, when } from "./format.js";
import { action } from "./forms.js";

const NEWS_IN_VIEW = 2;
const isShelved = (alert) => Date.parse(alert.shelved_until) > session.now;
export const isOpen = (alert) => alert.severity === "warning" && !alert.acknowledged && !isShelved(alert);
const signed = (text, why) => h("div.note.typed", why ? `${text}: ${why.trim()}` : text);

/** News of a warning, as [when, text] pairs. Of many, only the latest are in view. */
export function newsList(news) {
  const lines = news.map(([time, text]) => h("p.update", note(time), " ", text));
  const earlier = lines.length > NEWS_IN_VIEW + 1 ? lines.splice(0, lines.length - NEWS_IN_VIEW) : [];
  return [earlier.length > 0 && h("details.update", h("summary", `${earlier.length} earlier updates`), earlier), lines];
}

/** An update stands under its warning, and by itself only where that is not in the list. */
export function alertList(alerts, withPlace = true) {
  const listed = new Set(alerts.map(({ id }) => id));
  return h("ul.list.alerts", alerts.filter(({ follows }) => !listed.has(follows)).map((alert) => {
    const [shelved, open] = [isShelved(alert), isOpen(alert)];
    const states = [
      alert.acknowledged && signed(`Acknowledged by ${alert.acknowledged_by}, ${when(alert.acknowledged)}`, alert.acknowledged_why),
      shelved && signed(`Shelved by ${alert.shelved_by} until ${when(alert.shelved_until)}`, alert.shelved_why),
    ];
    const kind = open ? warning(capital(alert.kind)) : badge((alert.severity === "warning" ? "△ " : "") + capital(alert.kind));
    const place = withPlace && [alert.unit && h("b", alert.unit), alert.batch && batchLink(alert.batch)];
    const waits = !alert.acknowledged && (alert.severity === "warning" || alert.kind.includes("transition"));
    const ended = alert.updates.some((each) => each.kind === "ended");
    const news = newsList(alert.updates.map((each) => [when(each.time), each.text]));
    const buttons = [
      waits && action("Acknowledge", () => acknowledge(alert), { class: open ? null : "quiet" }),
      open && !alert.batch_ended && action("Shelve", () => shelve(alert)),
      shelved && action("Lift the shelf", () => liftShelf(alert)),
    ];
    return h("li", { key: alert.id },
      h("div", h("div.row", kind, ended && badge("Ended"), place, note(when(alert.time))), h("p", alertText(alert)), news, states),
      buttons.some(Boolean) && h("div.row", buttons));
  }));
}

export const reportLink = (report, text, selector = "a") => h(selector, { href: report.url, target: "_blank", rel: "noopener" }, text);

function groups({ first, second, standing }) {
  const again = h("a", { href: address("/history", { a: first, b: second }) }, "Pick these groups");
  return [h("p.note", h("b", "A: "), first.join(", "), h("b", " B: "), second.join(", "), " · ", again), standing && h("p.note", `▲ ${standing}`)];
}

export function reportList(reports) {
  return h("ul.list", reports.map((report) => {
    const title = report.batch == null ? `Comparison ${report.revision}` : `${report.batch}, revision ${report.revision}`;
    const files = report.files.filter((name) => name !== "report.html").map((name) => reportLink({ url: `/reports/${report.id}/${name}` }, name));
    const about = note([when(report.created), report.author && `by ${report.author}`, report.reason].filter(Boolean).join(" · "));
    return h("li", { key: report.id }, h("div", h("div.row", h("b", reportLink(report, title)), about), h("p", report.headline), report.first && groups(report), h("div.row.note", files)));
  }));
}

export function progressFacts({ stage, day, phase, phase_since: since, forecast, threshold }) {
  if (stage === "preparation") return fact("Stage", "Not inoculated");
  if (day == null) return fact("Day", "Unknown", "its start was not seen");
  const range = forecast && `${number(forecast.lower)} to ${number(forecast.upper)}, on day ${forecast.day}`;
  return [
    fact("Day", day.toFixed(1), stage === "harvested" && "harvested"),
    fact("Detected phase", phase, `since day ${since.toFixed(1)}`),
    fact(`Forecast ${session.outcome.name}`, forecast ? outcome(forecast.value, threshold) : "–", range || "none yet"),
  ];
}
