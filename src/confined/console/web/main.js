import { getOverview, getWaiting, messageOf } from "./api.js";
import { Approvals } from "./approvals.js";
import { byId, fill, html, prose } from "./dom.js";
import { showCrossings, showFlows } from "./flows.js";
import { Journal } from "./journal.js";
import { Servers } from "./servers.js";

const VIEWS = ["servers", "approvals", "journal", "flows"];

/** @type {Map<string, string[]>} */
const problems = new Map();
const servers = new Servers(byId("servers"));
const journal = new Journal((message) => report("journal", message ? [message] : []));
const approvals = new Approvals((waiting) => {
  Object.assign(byId("waiting-count"), { textContent: waiting.length, hidden: waiting.length === 0 });
  document.title = waiting.length ? `(${waiting.length}) bulkhead` : "bulkhead";
  servers.showWaiting(waiting);
});

/** @type {(source: string, messages: string[]) => void} */
function report(source, messages) {
  if (String(problems.get(source) ?? []) === String(messages)) return;
  problems.set(source, messages);
  const distinct = [...new Set([...problems.values()].flat())];
  fill(byId("problems"), ...distinct.map((message) => html("p", { class: "problem" }, ...prose(message))));
}

/**
 * Shows what `get` answers whenever that changes, while the page is in sight.
 * @template T
 * @param {() => Promise<T>} get
 * @param {number} seconds
 * @param {(answer: T) => void} show
 */
function keepShowing(get, seconds, show) {
  let shown = "";
  const refresh = async () => {
    if (document.hidden && shown) return;
    try {
      const answer = await get();
      if (shown !== (shown = JSON.stringify(answer))) show(answer);
      report(get.name, []);
    } catch (error) {
      report(get.name, [messageOf(error)]);
    }
  };
  setInterval(refresh, seconds * 1000);
  document.addEventListener("visibilitychange", refresh);
  return refresh();
}

function route() {
  const view = VIEWS.find((name) => location.hash === `#${name}`) ?? VIEWS[0];
  for (const name of VIEWS) byId(name).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === `#${view}` ? "page" : "false");
  }
  window.scrollTo(0, 0);
  journal.setActive(view === "journal");
  if (view === "flows") showCrossings();
}

/** @param {KeyboardEvent} event */
function onShortcut(event) {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  const view = event.key === "/" ? "journal" : VIEWS[Number(event.key) - 1];
  if (!view || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", `#${view}`);
  route();
  if (event.key === "/") journal.focusSearch();
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (sessionStorage.theme ?? (system.matches ? "dark" : "light")) === "dark";
  const apply = () => {
    document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
    byId("theme").textContent = isDark() ? "Light" : "Dark";
  };
  byId("theme").addEventListener("click", () => {
    sessionStorage.theme = isDark() ? "light" : "dark";
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

setUpTheme();
addEventListener("hashchange", route);
addEventListener("keydown", onShortcut);
route();
await keepShowing(getOverview, 10, (overview) => {
  byId("policy-file").textContent = overview.policy;
  report("files", overview.problems);
  servers.show(overview);
  showFlows(byId("flows"), overview.flows);
  journal.offerServers(overview.flows.nodes.map(({ name }) => name));
});
await keepShowing(getWaiting, 2, (list) => approvals.show(list));
