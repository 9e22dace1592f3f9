// The shell: moving between pages, following the log-in, and saying so when the daemon falls silent.

import { get, mayAct, repeat, session, Silence } from "./api.js";
import { button, empty, h, notice, show, toast, warning } from "./dom.js";
import { when } from "./format.js";
import { followLogOut, logOut, readSession } from "./login.js";
import { alertsPage } from "./pages/alerts.js";
import { batchPage } from "./pages/batch.js";
import { historyPage } from "./pages/history.js";
import { labPage } from "./pages/lab.js";
import { plantPage } from "./pages/plant.js";
import { reviewPage } from "./pages/review.js";

const PAGES = { "/": plantPage, "/batch": batchPage, "/history": historyPage, "/review": reviewPage, "/alerts": alertsPage, "/lab": labPage };
const PATIENCE_SECONDS = 8;
const part = (id) => document.getElementById(id);

let visit, plant, here, onPlant, userInDoubt = true;

function showState(error) {
  const since = plant ? ` What you see is from ${when(plant.time, true)}, and may be out of date.` : "";
  document.body.classList.toggle("silent", Boolean(error));
  show(part("silence"), error && `▲ ${error.message}${since} Trying again …`);
  if (!plant) return;
  const flow = error ? warning("No answer") : plant.flowing ? h("span", plant.units.length ? "● Data flowing" : "No units") : warning("Data not flowing");
  const user = session.user ? [h("span", `${session.user.name} (${session.user.role})`), button("Log out", logOut)] : h("span", "No log-in");
  show(part("state"), flow, h("span", when(plant.time, true)), user);
  show(part("warnings"), plant.open_warnings > 0 && warning(plant.open_warnings));
}

async function followUser() {
  const [{ user, locked }, acted] = [session, mayAct()];
  await readSession(PATIENCE_SECONDS);
  userInDoubt = false;
  if (session.locked) return;
  // The shell stood in for a file that needed log-in.
  if (locked && !(location.pathname in PAGES)) return location.reload();
  if (!locked && user && session.user && user.name !== session.user.name) toast(`This browser is now logged in as ${session.user.name}.`);
  if (!visit || acted !== mayAct()) open();
  else if (locked) dispatchEvent(new Event("changed"));
}

async function readPlant() {
  followLogOut();
  if (userInDoubt || session.locked) await followUser();
  if (session.locked) return;
  plant = await get("/api/plant", {}, PATIENCE_SECONDS);
  if (JSON.stringify(plant.user) !== JSON.stringify(session.user)) await followUser();
  session.now = Date.parse(plant.time);
  onPlant?.(plant);
}

function unknownPage({ root, title }) {
  title("Not found");
  show(root, h("div.panel", h("h1", "Not found"), empty(`There is nothing at ${location.pathname}. Check the address, or go to the `, h("a", { href: "/" }, "Plant"), " page.")));
}

/** A page gets its own root, so that a late answer for a page that was left changes nothing. */
function open() {
  visit?.abort();
  visit = new AbortController();
  onPlant = null;
  here = location.pathname + location.search;
  const { signal } = visit;
  const [root, problems] = [h("div"), h("div", { role: "alert" })];
  const errors = new Map();
  part("page").replaceChildren(problems, root);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
  (PAGES[location.pathname] ?? unknownPage)({
    root,
    signal,
    query: new URLSearchParams(location.search),
    title: (text) => signal.aborted || (document.title = `${text} · titerwatch`),
    /** Keep the page's choices in its address, so that it can be bookmarked. */
    remember(query) {
      if (signal.aborted) return;
      history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
      here = location.pathname + location.search;
    },
    onPlant(listener) {
      onPlant = listener;
      if (plant) listener(plant);
    },
    keepFresh: (work, rest) => repeat(async () => session.locked || work(), signal, (error) => {
      errors.set(work, error instanceof Silence ? "This page could not be brought up to date." : error?.status !== 401 && error?.message);
      show(problems, [...new Set(errors.values())].map((text) => text && notice(text)));
    }, rest),
  });
}

function follow(event) {
  const link = event.target.closest("a[href]");
  if (!link || link.hash || !(link.pathname in PAGES) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  open();
  part("page").focus();
  scrollTo(0, 0);
}

session.now = Date.now();
const readNow = repeat(readPlant, new AbortController().signal, showState);
addEventListener("user-in-doubt", () => {
  userInDoubt = true;
  readNow();
});
addEventListener("popstate", () => !visit || here === location.pathname + location.search || open());
document.addEventListener("click", follow);
